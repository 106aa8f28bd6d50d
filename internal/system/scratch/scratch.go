// Package scratch owns a job's temporary directories on one host, and removes what dead jobs have left.
//
// An agent calls Host.Create when it starts, and Space.Remove when it ends. In between it holds a lock on each of its
// directories, which the kernel drops however the agent dies. A directory that can be locked therefore belongs to a
// dead job, and the next Host.Sweep on that host kills the job's processes and removes its files (sweep.go).
//
// The package makes and removes files in /dev/shm and the temp directory, reads /proc, and kills processes. It touches
// only those of this user. A directory that does not answer is given up on, but one that is merely slow is waited for.
package scratch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/system/hung"
)

// Marker is the variable by which the processes of a dead job are found.
const Marker = "RANKRUN_JOB"

// tempLink is a symbolic link from an agent's directory in shared memory to its temp directory. A sweep needs it,
// because the job that sweeps may have another TMPDIR.
const tempLink = ".temp"

// A Host is where one user's jobs keep their directories on one host.
type Host struct {
	Shm, Temp string
	Hostname  string // keeps hosts apart that share a temp directory
}

// ThisHost returns the Host of this process. temp may be empty.
func ThisHost(temp string) Host {
	if temp == "" {
		temp = os.TempDir()
	}
	if abs, err := filepath.Abs(temp); err == nil {
		temp = abs
	}
	hostname, _ := os.Hostname() // an empty name serves too
	return Host{Shm: "/dev/shm", Temp: temp, Hostname: hostname}
}

func (h Host) prefix() string { return fmt.Sprintf("rankrun.%d.%s.", os.Getuid(), h.Hostname) }

// NewJobID names a job by the time of its start and a random text.
func NewJobID(now time.Time, random string) string {
	return strconv.FormatInt(now.Unix(), 36) + "-" + random
}

// AgentID names a job's part on one host.
func AgentID(job string, host int) string { return job + "-" + strconv.Itoa(host) }

// answerTimeout is how long a temp directory gets to answer one request, before it is taken to hang.
const answerTimeout = 2 * time.Second

// A Space is the directories of one agent. It is safe for concurrent use.
type Space struct {
	Shm string // in the temp directory if there is no shared memory; empty if nothing can be written

	host Host
	id   string

	making  sync.Once // of the temp directory; it guards the next three
	temp    string
	errTemp error
	locks   []*os.File

	mu         sync.Mutex
	registered []string
}

// Create makes the first directory of the agent id. The Space is usable in spite
// of an error, which says what it lacks.
func (h Host) Create(id string) (s *Space, err error) {
	s = &Space{host: h, id: id}
	if s.Shm, err = s.claim(h.Shm); err != nil {
		var errTemp error
		s.Shm, errTemp = s.claim(h.Temp)
		s.temp, err = s.Shm, errors.Join(err, errTemp)
	}
	return s, err
}

// Temp returns the directory for files that are not shared memory. It is made on
// first use, since it may be on a slow disk. With an error, it is Shm.
func (s *Space) Temp() (path string, err error) {
	s.making.Do(s.makeTemp)
	return s.temp, s.errTemp
}

func (s *Space) makeTemp() {
	if s.temp != "" || s.Shm == "" {
		return
	}
	s.temp = s.Shm
	if filepath.Clean(s.host.Temp) == s.host.Shm {
		return
	}
	path, err := s.claim(s.host.Temp)
	if err != nil {
		s.errTemp = err
		return
	}
	s.temp = path
	_ = os.Symlink(path, filepath.Join(s.Shm, tempLink)) // without it a sweep still finds the usual directory
}

// claim makes a directory in parent, and keeps it locked.
func (s *Space) claim(parent string) (string, error) {
	path := filepath.Join(parent, s.host.prefix()+s.id)
	// Before it is locked, another job's sweep may take the directory for a dead job's, and remove it.
	const maxAttempts = 500
	for range maxAttempts {
		err := hung.Do(2*answerTimeout, parent, func() error { return syscall.Mkdir(path, 0o700) })
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return "", fmt.Errorf("cannot make a directory in %s: %w", parent, err)
		}
		switch dir, err := hung.Within(2*answerTimeout, path, func() (*os.File, error) { return lock(path) }); {
		case err == nil:
			s.locks = append(s.locks, dir)
			return path, nil
		case errors.Is(err, errNoLocks): // then no sweep can lock it either
			return path, nil
		case hung.Is(err):
			return "", err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return "", fmt.Errorf("cannot lock %s", path)
}

var (
	errNoLocks = errors.New("the file system has no locks")
	errNotOurs = errors.New("another user's directory, or a removed one")
)

// lock takes the lock of a directory of this user's, without waiting.
func lock(path string) (*os.File, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), path)
	err = syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB)
	var held, named syscall.Stat_t
	isStillThere := syscall.Fstat(fd, &held) == nil && syscall.Lstat(path, &named) == nil && held.Ino == named.Ino
	switch {
	case !isStillThere || int(held.Uid) != os.Geteuid():
		err = errNotOurs
	case err != nil && !errors.Is(err, syscall.EWOULDBLOCK):
		err = errNoLocks
	}
	if err != nil {
		_ = dir.Close()
		return nil, err
	}
	return dir, nil
}

// RemoveAtEnd notes a file that a rank wants removed with the job. Only shared memory is removed in this way, and only
// if it is this user's and newer than the job. Files in the job's own directories are removed in any case.
func (s *Space) RemoveAtEnd(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	inside := strings.Contains(path, "/"+s.host.prefix()+s.id+"/")
	isSharedMemory := filepath.Dir(path) == s.host.Shm || isSegment(filepath.Base(path))
	if !inside && filepath.IsAbs(path) && isSharedMemory && !slices.Contains(s.registered, path) {
		s.registered = append(s.registered, path)
	}
}

// Remove deletes the directories. After a job that did not finish, it also deletes
// the segments that MPI libraries keep outside them. An error names a directory that hangs.
func (s *Space) Remove(finished bool) error {
	s.making.Do(func() {}) // no temp directory is made from now on
	s.mu.Lock()
	registered := slices.Clone(s.registered)
	s.mu.Unlock()
	for _, path := range registered {
		if isNewFile(path, s.id) {
			_ = os.Remove(path) // the library may have removed it
		}
	}
	if !finished {
		s.host.removeSegments(s.id)
	}
	err := removeBoth(s.temp, s.Shm)
	for _, dir := range s.locks {
		_ = dir.Close()
	}
	return err
}

// removeBoth removes an agent's two directories. The one in shared memory goes last, since a sweep finds the other
// through it. It waits only briefly for the other, so that a slow or hung disk does not keep memory in use.
func removeBoth(temp, shm string) error {
	if temp == "" || temp == shm {
		return removeAll(shm)
	}
	removed := make(chan error, 1)
	hung.Finishes(answerTimeout/4, func() { removed <- removeAll(temp) })
	return errors.Join(removeAll(shm), <-removed)
}

// removeAll gives up on a directory that does not answer at all, and waits for one that is only large or slow.
func removeAll(path string) error {
	if path == "" {
		return nil
	}
	err := hung.Do(answerTimeout, path, func() error { return syscall.Rmdir(path) })
	if hung.Is(err) {
		return err
	}
	if err != nil {
		_ = os.RemoveAll(path) // the next sweep tries again
	}
	return nil
}
