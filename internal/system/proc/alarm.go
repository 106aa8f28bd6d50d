package proc

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file holds a timer for a goroutine that wakes very often.

// An Alarm wakes one thread when it rings. A timer of Go's also wakes the runtime's monitor, as does any system call
// that is not raw, and that makes it cost three times as much. An Alarm is never closed.
type Alarm struct {
	fd   int
	conn syscall.RawConn
}

// NewAlarm returns one that is not set.
func NewAlarm() (*Alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	conn, err := os.NewFile(uintptr(fd), "alarm").SyscallConn()
	return &Alarm{fd: fd, conn: conn}, err
}

// Set replaces the time at which it rings. Any goroutine may call it.
func (a *Alarm) Set(after time.Duration) {
	setting := unix.ItimerSpec{Value: unix.NsecToTimespec(max(int64(after), 1))}
	// This cannot fail with a valid descriptor and time.
	_, _, _ = unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(a.fd), 0, uintptr(unsafe.Pointer(&setting)), 0, 0, 0)
}

// Wait calls set, which must call Set, and returns once the alarm has rung after that. It may return early.
func (a *Alarm) Wait(set func()) {
	isSet := false
	_ = a.conn.Read(func(uintptr) bool { // This fails only for a closed file.
		wasSet := isSet
		isSet = true
		if !wasSet {
			set()
		}
		return wasSet
	})
}
