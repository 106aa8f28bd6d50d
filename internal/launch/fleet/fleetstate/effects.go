package fleetstate

import (
	"time"

	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file lists the effects that a StateMachine returns, besides those of package step.

// StartLocalAgent starts the agent of the launcher's host as a child, and describes that host.
type StartLocalAgent struct {
	step.IsEffect
	Host       int
	AmongHosts bool // the fleet has other hosts too
}

// FindLaunchMethod looks for the remote shell, and for what else is needed to start other hosts. It has no timeout of
// its own: a long wait is mentioned, and a signal or the time limit ends it.
type FindLaunchMethod struct{ step.IsEffect }

// OrderStarter gives a Start, an Invite or a Drop to the launcher's own tree.Starter.
type OrderStarter struct {
	step.IsEffect
	Order msg.Message
}

// ShowStatus shows a line on stderr until the next output, if stderr is a terminal. An empty Line removes it.
type ShowStatus struct {
	step.IsEffect
	Line string
}

// Answered delivers the result of an Ask.
type Answered struct {
	step.IsEffect
	Asker   int
	Answers []Answer
}

// Suspend stops the launcher, once the hosts have been sent all that is queued for them. If it does not stop after
// all, the driver delivers SIGCONT.
type Suspend struct{ step.IsEffect }

// KillLocalAgent finds out which files the launcher's descendants are blocked on, delivers them as the host's
// msg.GaveUp, and kills its agent.
type KillLocalAgent struct {
	step.IsEffect
	Host int
}

// FlushOutput writes all that the console holds. The StateMachine bounds the wait, if the job has a deadline.
type FlushOutput struct {
	step.IsEffect
	ID int
}

// FindBlockedPaths finds out which files the launcher's own threads are blocked on. It takes under a second.
type FindBlockedPaths struct{ step.IsEffect }

// BypassConsole writes straight to stderr, and gives up after Timeout. It writes rankrun's messages that wait in the
// console's queue, except for the one that equals Replaces, and then Text.
type BypassConsole struct {
	step.IsEffect
	Text     string
	Replaces string
	Timeout  time.Duration
}

// Release closes the links, and waits for the agents, remote shells and scheduler's tasks to exit. It kills those that
// are left after Timeout.
type Release struct {
	step.IsEffect
	Timeout time.Duration
}

// Exit is the last effect.
type Exit struct {
	step.IsEffect
	Status int
}
