package ending

import "slices"

// This file holds the phases of a job, and the table of transitions between them.

// A Phase is how far the end of a job has come.
type Phase string

// The phases.
const (
	// Running lasts from the start until something ends the job.
	Running Phase = "running"
	// LastLook follows the time limit. The ranks are left alone until their stacks have been taken for the report.
	LastLook Phase = "last look"
	// Finishing means that all work is done, and that the hosts are cleaning up.
	Finishing Phase = "finishing"
	// Failing means that the hosts are ending the ranks because of a failure. It has no deadline of its own.
	Failing Phase = "failing"
	// AwaitingScheduler follows SIGTERM in a batch job. Ranks may write a checkpoint until the scheduler kills them.
	AwaitingScheduler Phase = "awaiting the scheduler"
	// Interrupted follows a signal, the time limit or --kill-on. It has a deadline, whatever hangs.
	Interrupted Phase = "interrupted"
	// Killing follows a second SIGINT. The ranks get no grace period, and the deadline is brought forward.
	Killing Phase = "killing"
)

// IsStopping reports whether the hosts have been told to stop.
func (p Phase) IsStopping() bool { return p != Running && p != LastLook }

// IsInterrupted reports whether the user wants the job gone, so that slow hosts and readers are not waited for.
func (p Phase) IsInterrupted() bool { return p == Interrupted || p == Killing }

// A trigger is a reason to change the phase.
type trigger string

const (
	timeLimit       trigger = "time limit" // of a job that is to be looked at first
	workDone        trigger = "work done"
	failure         trigger = "failure"
	lostHost        trigger = "lost host"
	schedulerTerm   trigger = "scheduler's SIGTERM"
	interrupt       trigger = "interrupt"
	secondInterrupt trigger = "second SIGINT"
)

// An order is what the hosts are told at a transition.
type order int

const (
	noOrder        order = iota
	terminate            // SIGTERM, and SIGKILL after the grace period
	awaitScheduler       // SIGTERM, and no SIGKILL until a further order
	killNow
)

type transition struct {
	on    trigger
	from  []Phase
	to    Phase
	order order
}

// transitions is the whole table. A trigger that it does not list for a phase leaves that phase as it is.
func transitions() []transition {
	return []transition{
		{timeLimit, []Phase{Running}, LastLook, noOrder},
		{workDone, []Phase{Running, LastLook}, Finishing, terminate}, // for what the ranks have left in the background
		{failure, []Phase{Running, LastLook}, Failing, terminate},
		{lostHost, []Phase{Running, LastLook}, Failing, terminate},
		// The scheduler has begun to kill, and the other hosts must clean up before it reaches them.
		{lostHost, []Phase{AwaitingScheduler}, Failing, killNow},
		{schedulerTerm, []Phase{Running, LastLook, Failing}, AwaitingScheduler, awaitScheduler},
		{interrupt, []Phase{Running, LastLook, AwaitingScheduler}, Interrupted, terminate},
		{interrupt, []Phase{Finishing, Failing}, Interrupted, noOrder},
		{secondInterrupt, []Phase{Interrupted, Killing}, Killing, killNow},
	}
}

func findTransition(from Phase, on trigger) (transition, bool) {
	for _, t := range transitions() {
		if t.on == on && slices.Contains(t.from, from) {
			return t, true
		}
	}
	return transition{}, false
}
