package proc

import (
	"syscall"
	"testing"
)

func TestTraceStopsAreToldFromOthers(t *testing.T) {
	const stopped, eventStop = 0x7f, 128 << 16
	for status, want := range map[syscall.WaitStatus]bool{
		stopped | syscall.WaitStatus(syscall.SIGTTIN)<<8:             false,
		stopped | syscall.WaitStatus(syscall.SIGTTIN)<<8 | eventStop: true,
		stopped | syscall.WaitStatus(syscall.SIGTRAP)<<8 | eventStop: true,
		stopped | syscall.WaitStatus(syscall.SIGTRAP|0x80)<<8:        true,
		syscall.WaitStatus(syscall.SIGTRAP | 0x80):                   false, // killed, with a core
		0x85 << 8: false, // exited
	} {
		if got := isTraceStop(status); got != want {
			t.Errorf("status %#x: got %v", uint32(status), got)
		}
	}
}
