package hung

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file finds the files on which threads are blocked, from their system calls as /proc shows them.

// pathsTimeout bounds a look at /proc, which can itself wait for a lock that a blocked process holds.
const pathsTimeout = 700 * time.Millisecond

// Paths returns the files that threads of this process are blocked on.
// It returns none where the kernel does not tell.
func Paths() []string {
	return pathsOf(func() []int { return []int{os.Getpid()} })
}

// PathsBelow is Paths for the descendants of this process.
func PathsBelow() []string {
	return pathsOf(func() (pids []int) {
		for _, p := range proc.Descendants() {
			pids = append(pids, p.Pid)
		}
		return pids
	})
}

// PathOf returns the file that one thread of any process is blocked on, or "".
func PathOf(pid, tid int) string { return readCall(pid, strconv.Itoa(tid)).path }

func pathsOf(processes func() []int) []string {
	const recheckDelay = 100 * time.Millisecond
	paths, _ := Within(pathsTimeout, "/proc", func() ([]string, error) { // After a timeout no path is known.
		var calls []blockedCall
		for _, pid := range processes() {
			calls = append(calls, fileCalls(pid)...)
		}
		// A call counts only if it is still the same after a delay, since a healthy one may just have been under way.
		if calls != nil {
			time.Sleep(recheckDelay)
		}
		var paths []string
		for _, c := range calls {
			if c == readCall(c.pid, c.thread) {
				paths = append(paths, c.path)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(paths))), nil
	})
	return paths
}

// A blockedCall is a system call in which a thread sleeps.
type blockedCall struct {
	pid    int
	thread string
	line   string // from /proc: the call's number, and its arguments in hexadecimal
	path   string // empty if the call is not about a file
}

// fileCalls returns a process's system calls on files. It leaves out terminals and /proc, which belong to no file
// system that could hang.
func fileCalls(pid int) (calls []blockedCall) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // A process that has ended has none.
	for _, thread := range threads {
		c := readCall(pid, thread.Name())
		if filepath.IsAbs(c.path) && !words.HasPrefix(c.path, "/proc/", "/dev/pts/", "/dev/tty", "/dev/ptmx") {
			calls = append(calls, c)
		}
	}
	return calls
}

func readCall(pid int, thread string) blockedCall {
	c := blockedCall{pid: pid, thread: thread, line: string(proc.Read(pid, "task/"+thread+"/syscall"))}
	var number int
	var first, second uint64
	if _, err := fmt.Sscanf(c.line, "%d %v %v", &number, &first, &second); err != nil {
		return c
	}
	switch fd := int(int32(first)); number {
	case unix.SYS_EXECVE, unix.SYS_CHDIR, unix.SYS_STATFS:
		c.path = resolvePath(pid, unix.AT_FDCWD, readString(pid, first))
	case unix.SYS_OPENAT, unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2,
		unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_READLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2:
		c.path = resolvePath(pid, fd, readString(pid, second))
	case unix.SYS_READ, unix.SYS_PREAD64, unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_WRITEV,
		unix.SYS_FSTAT, unix.SYS_GETDENTS64, unix.SYS_FLOCK, unix.SYS_FSYNC:
		if fd != 0 { // A wait for stdin is normal, so it is not reported.
			c.path = resolvePath(pid, fd, "")
		}
	}
	return c
}

// resolvePath returns the path that name has when it is relative to a descriptor of a process.
func resolvePath(pid, fd int, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	link := "fd/" + strconv.Itoa(fd)
	if fd == unix.AT_FDCWD {
		link = "cwd"
	}
	dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/%s", pid, link)) // The kernel answers without the file system.
	return filepath.Join(dir, name)
}

// readString returns a C string from the memory of a process, or "".
func readString(pid int, address uint64) string {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return ""
	}
	defer memory.Close()
	buffer := make([]byte, unix.PathMax)
	n, _ := memory.ReadAt(buffer, int64(address)) // A short read means that the mapping ends sooner.
	text, _, _ := bytes.Cut(buffer[:n], []byte{0})
	return string(text)
}
