package proc

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file makes the pipes and sockets that join this process to its children.

// A Channel joins this process to a child that is about to start.
type Channel struct {
	Ours   *os.File // takes deadlines, and waits without a thread
	Theirs uintptr  // blocks, as programs expect
}

// CloseTheirs closes this process's copy of the child's end.
func (c Channel) CloseTheirs() { _ = syscall.Close(int(c.Theirs)) }

// Pollable wraps fd, which nothing else may share, so that it takes deadlines and waits without a thread.
func Pollable(fd int) *os.File {
	_ = syscall.SetNonblock(fd, true) // It fails only for a closed fd, which the first use reports.
	return os.NewFile(uintptr(fd), "link")
}

// Inherited returns a list of files in which each of the first n descriptors is
// as this process was given it, and closed if it was not.
func Inherited(n int) []uintptr {
	files := make([]uintptr, n)
	for fd := range files {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
			files[fd] = Closed
		} else {
			files[fd] = uintptr(fd)
		}
	}
	return files
}

// PipeFrom returns a pipe that the child writes.
func PipeFrom() (Channel, error) { return pipe(readEnd) }

// PipeTo returns a pipe that the child reads.
func PipeTo() (Channel, error) { return pipe(writeEnd) }

// These are the indexes of a pipe's two descriptors.
const readEnd, writeEnd = 0, 1

func pipe(ours int) (Channel, error) {
	var fds [2]int
	if err := syscall.Pipe2(fds[:], syscall.O_CLOEXEC); err != nil {
		return Channel{}, err
	}
	return Channel{Pollable(fds[ours]), uintptr(fds[1-ours])}, nil
}

// SocketPair returns a two-way channel, whose messages from the child's end name their sender.
func SocketPair() (Channel, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return Channel{}, err
	}
	_ = syscall.SetsockoptInt(fds[0], syscall.SOL_SOCKET, syscall.SO_PASSCRED, 1) // Failure only hides the sender.
	return Channel{Pollable(fds[0]), uintptr(fds[1])}, nil
}

// UsualPipe is how much a new pipe holds.
const UsualPipe = 64 << 10

// WidenPipe lets a pipe hold size bytes, so that its ends wake each other less often. It does nothing if fd is not a
// pipe, or if the user has reached the kernel's limit on pipe memory.
func WidenPipe(fd, size int) {
	if now, err := unix.FcntlInt(uintptr(fd), unix.F_GETPIPE_SZ, 0); err == nil && now < size {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size)
	}
}
