package exit

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file puts signals and wait statuses into words.

// Describe says how a process ended, as the rest of a sentence about it.
func Describe(status syscall.WaitStatus) string {
	if !status.Signaled() {
		return fmt.Sprintf("exited with status %d", status.ExitStatus())
	}
	sig := status.Signal()
	text := "was killed by " + SignalName(sig)
	isFamiliar := sig == syscall.SIGKILL || sig == syscall.SIGTERM
	if !isFamiliar && unix.SignalName(sig) != "" {
		text += " (" + sig.String() + ")"
	}
	if status.CoreDump() {
		text += " and dumped core"
	}
	return text
}

// SignalName returns "SIGTERM", or "signal 40" for one that has no name.
func SignalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", sig)
}
