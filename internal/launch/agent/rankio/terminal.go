package rankio

import (
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file opens pseudo-terminals.

// terminalOrPipe returns a rank's stdout for a job that a person watches. A terminal makes any program print line by
// line. A host has only so many terminals, so the result is a pipe if none can be had.
func terminalOrPipe(size jobinfo.Terminal) (proc.Channel, error) {
	const flags = syscall.O_RDWR | syscall.O_NOCTTY | syscall.O_CLOEXEC
	master, err := syscall.Open("/dev/ptmx", flags, 0)
	if err != nil {
		return proc.PipeFrom()
	}
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		raw := &unix.Termios{Cflag: unix.CS8 | unix.CREAD | unix.B38400} // In this mode bytes pass unchanged.
		err = unix.IoctlSetTermios(master, unix.TCSETS, raw)
	}
	if err == nil {
		err = unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	}
	var slave int
	if err == nil {
		slave, err = syscall.Open("/dev/pts/"+strconv.Itoa(int(number)), flags, 0)
	}
	if err != nil {
		_ = syscall.Close(master)
		return proc.PipeFrom()
	}
	return proc.Channel{Ours: proc.Pollable(master), Theirs: uintptr(slave)}, nil
}
