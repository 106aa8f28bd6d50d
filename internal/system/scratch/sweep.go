package scratch

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file removes the processes and files of dead jobs.

// Sweep ends the processes and removes the files of this user's dead jobs. It
// returns how many such jobs it found. An error names a directory that hangs.
func (h Host) Sweep() (jobs int, err error) {
	dead, prefix := map[string]bool{}, h.prefix()
	for _, parent := range []string{h.Shm, h.Temp} {
		names, errList := hung.Within(answerTimeout, parent, func() ([]string, error) { return list(parent), nil })
		err = errors.Join(err, errList)
		for _, name := range names {
			id, ok := strings.CutPrefix(name, prefix)
			if ok && !strings.Contains(id, ".") && h.removeIfDead(filepath.Join(parent, name), id) {
				dead[id] = true
			}
		}
	}
	return len(dead), err
}

func list(path string) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // what was read is still there
	return names
}

// removeIfDead kills the processes and removes the files of the agent id, if its directory is not locked.
func (h Host) removeIfDead(path, id string) bool {
	dir, err := lock(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	proc.KillAll(func() proc.Table { return marked(id) })
	h.removeSegments(id)
	temp, err := os.Readlink(filepath.Join(path, tempLink))
	if err != nil || filepath.Base(temp) != filepath.Base(path) {
		temp = ""
	}
	_ = removeBoth(temp, path) // a dead job's directory that hangs is no concern of this job's
	return true
}

// marked returns the processes that the agent id started, and all below them.
func marked(id string) proc.Table {
	mark := []byte("\x00" + Marker + "=" + id + "\x00")
	table := proc.ReadTable()
	var found proc.Table
	for _, p := range table {
		if p.Pid != os.Getpid() && bytes.Contains(append([]byte{0}, proc.Read(p.Pid, "environ")...), mark) {
			found = append(append(found, p), table.Below(p.Pid, os.Getpid())...)
		}
	}
	return found
}

// isSegment reports whether name is one that an MPI library gives to its shared memory.
func isSegment(name string) bool {
	return slices.ContainsFunc([]string{
		"mpich_shar_tmp", "mpich_shm_", "mpich_vci_", "ucx_shm_posix_", "Intel_MPI_", "psm2_shm.", "psm3_shm.",
		"vader_segment.", "sm_segment.", "osc_sm.", "osc_rdma.", "open_mpi.",
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// removeSegments removes the segments that have appeared since the agent id
// started and that no process has open or mapped.
func (h Host) removeSegments(id string) {
	var used []string
	for _, name := range list(h.Shm) {
		if path := filepath.Join(h.Shm, name); isSegment(name) && isNewFile(path, id) && !removeUnused(path) {
			used = append(used, path)
		}
	}
	// A process that reads a dead rank's /proc keeps that rank's mappings for a moment, so try once more.
	if len(used) > 0 {
		time.Sleep(50 * time.Millisecond)
	}
	for _, path := range used {
		removeUnused(path)
	}
}

// isNewFile reports whether path is a plain file of this user's, changed since the job of id started.
func isNewFile(path, id string) bool {
	const clockSkew = time.Minute // the id holds the launcher's time
	stamp, _, _ := strings.Cut(id, "-")
	start, errStamp := strconv.ParseInt(stamp, 36, 64)
	info, err := os.Lstat(path)
	if errStamp != nil || err != nil {
		return false
	}
	isOurs := info.Mode().IsRegular() && proc.Owner(info) == os.Geteuid()
	return isOurs && info.ModTime().After(time.Unix(start, 0).Add(-clockSkew))
}

// removeUnused removes a file that no process has open or mapped. The kernel grants a write lease only on such a file.
func removeUnused(path string) bool {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK)
	return err == nil && os.Remove(path) == nil
}
