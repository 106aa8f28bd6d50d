package monitor

import (
	"slices"
	"syscall"

	"github.com/rankrun/rankrun/internal/inspect/probe"
)

// This file interprets a rank's exit status.

// diedOf reports whether one of the signals has killed a rank, or the program behind its shell wrapper.
func diedOf(status syscall.WaitStatus, signals ...syscall.Signal) bool {
	return slices.ContainsFunc(signals, func(sig syscall.Signal) bool {
		return status.Signal() == sig || status.ExitStatus() == 128+int(sig)
	})
}

// IsShmLow reports whether a rank's failure may come from a lack of shared memory. Libraries free some of it as they
// die, so after SIGBUS, which a full /dev/shm causes, it is enough that little is free.
func IsShmLow(status syscall.WaitStatus) bool {
	const little = 128 << 20
	if status == 0 {
		return false
	}
	shm := probe.RoomIn("/dev/shm")
	return shm.IsFull() || shm.Size > 0 && shm.Free < little && diedOf(status, syscall.SIGBUS)
}
