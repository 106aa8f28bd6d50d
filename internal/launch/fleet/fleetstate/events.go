package fleetstate

import (
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file lists the events that a driver gives to a StateMachine. The events of timers stand where they are set.

// Start is the first event.
type Start struct{ step.IsEvent }

// FromHost is a message from a host's guard or agent. Host is msg.Root for the reports of the launcher's own hub.
type FromHost struct {
	step.IsEvent
	Host    int
	Message msg.Message
}

// Signal is a signal that the launcher has received.
type Signal struct {
	step.IsEvent
	Signal syscall.Signal
}

// TickInterval is how often a driver delivers Tick.
const TickInterval = time.Second

// Tick comes every TickInterval, except while the launcher is suspended.
type Tick struct {
	step.IsEvent
	OutputBlocked time.Duration // how long the console has now waited for a reader or a file system
	IsSuspended   bool          // a scheduler has stopped the job's processes, but for the launcher
}

// OutputFailed says that output cannot be written.
type OutputFailed struct {
	step.IsEvent
	Cause *exit.Error
}

// Ask puts a Query to the hosts for a goroutine of the driver's. Answered follows, with the same Asker.
type Ask struct {
	step.IsEvent
	Asker int
	Query Query
}

// LocalAgentStarted answers StartLocalAgent.
type LocalAgentStarted struct {
	step.IsEvent
	Host  int
	Hello *msg.Hello
	Err   error
}

// LaunchMethodFound answers FindLaunchMethod.
type LaunchMethodFound struct {
	step.IsEvent
	Method msg.LaunchMethod
	Err    error
}

// OutputFlushed answers FlushOutput.
type OutputFlushed struct {
	step.IsEvent
	ID int
}

// BlockedPathsFound answers FindBlockedPaths.
type BlockedPathsFound struct {
	step.IsEvent
	Paths []string
}

// ConsoleBypassed answers BypassConsole.
type ConsoleBypassed struct{ step.IsEvent }

// Released answers Release.
type Released struct{ step.IsEvent }
