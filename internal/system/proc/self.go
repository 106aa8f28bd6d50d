package proc

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Self is this program, even after its file was replaced or removed.
const Self = "/proc/self/exe"

// Rename sets the name that ps shows, which is "exe" after a start through Self.
func Rename(name string) {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0) // only for looks
}

// Describe says how a process ended, as the rest of a sentence about it.
func Describe(status syscall.WaitStatus) string {
	if !status.Signaled() {
		return fmt.Sprintf("exited with status %d", status.ExitStatus())
	}
	text := "was killed by " + SignalName(status.Signal())
	if status.Signal() != syscall.SIGKILL && status.Signal() != syscall.SIGTERM && unix.SignalName(status.Signal()) != "" {
		text += " (" + status.Signal().String() + ")"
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
