package fleetstate

import (
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/ending"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
)

// This file holds the launcher's last steps: flushing the output, the last message, and the exit.

// An exitSequence is what the launcher does after its hosts have ended. It goes through the phases below in order, and
// skips those that do not apply. Once the job has a deadline, each phase ends in bounded time.
type exitSequence struct {
	*Fleet
	work   Work
	giveUp *giveUp

	phase         exitPhase
	flushHasLimit bool   // a timer will end the present flush
	lastMessage   string // as it was given to the console
	exitHasLimit  bool   // a timer will end the release
}

type exitPhase int

const (
	awaitingHosts       exitPhase = iota // and the work's reports
	flushingOutput                       // so that the last message comes after all output of the ranks
	findingPaths                         // for the last message, if the job has a deadline
	flushingLastMessage                  // which a job that has not failed lacks
	findingPathsAgain                    // if the console is blocked, since its own file may be the one that hangs
	bypassingConsole                     // with the last message, in that case
	releasing                            // the processes that the launcher has started
	exited
)

// flushTimedOut ends the short wait that a flush is given after the deadline.
type flushTimedOut struct {
	step.IsEvent
	phase exitPhase
}

// releaseTimedOut ends the wait for Released.
type releaseTimedOut struct{ step.IsEvent }

// handle takes an event that concerns the sequence, and reports whether e was one. From the release on, the outcome is
// fixed, so it takes all events.
func (x *exitSequence) handle(e step.Event) bool {
	if x.phase >= releasing {
		x.handleDuringRelease(e)
		return true
	}
	switch e := e.(type) {
	case OutputFlushed:
		if exitPhase(e.ID) == x.phase {
			x.flushEnded()
		}
	case flushTimedOut:
		if e.phase == x.phase {
			x.Output.drop()
		}
	case BlockedPathsFound:
		if x.phase == findingPaths {
			x.printLastMessage(e.Paths)
		} else {
			x.bypassConsole(e.Paths)
		}
	case ConsoleBypassed:
		x.release()
	default:
		return false
	}
	return true
}

// advance runs after every event. It leaves each phase whose wait is over for a reason other than an event of its own.
func (x *exitSequence) advance() {
	if x.phase == awaitingHosts && x.Roster.active == 0 && (!x.work.IsBusy() || x.giveUp.isOverdue) {
		x.flush(flushingOutput)
	}
	for x.isFlushing() && x.Output.IsDropped() {
		x.flushEnded()
	}
	if x.isFlushing() && x.giveUp.isOverdue && !x.flushHasLimit {
		x.flushHasLimit = true
		x.Queue.After(ending.ExitTimeout/8, flushTimedOut{phase: x.phase})
	}
}

func (x *exitSequence) isFlushing() bool {
	return x.phase == flushingOutput || x.phase == flushingLastMessage
}

func (x *exitSequence) flush(next exitPhase) {
	x.phase = next
	x.flushHasLimit = false
	x.Queue.Add(FlushOutput{ID: int(next)})
}

// flushEnded goes on after a flush that has succeeded or has been given up on.
func (x *exitSequence) flushEnded() {
	if x.phase == flushingOutput {
		x.work.BeforeLastMessage()
	}
	switch {
	case x.phase == flushingOutput && x.Ending.HasDeadline():
		x.findPaths(findingPaths)
	case x.phase == flushingOutput:
		x.printLastMessage(nil)
	case x.Output.IsDropped() && x.Ending.HasFailed():
		x.findPaths(findingPathsAgain)
	default:
		x.release()
	}
}

func (x *exitSequence) findPaths(next exitPhase) {
	x.phase = next
	x.Queue.Add(FindBlockedPaths{})
}

func (x *exitSequence) printLastMessage(blockedPaths []string) {
	if x.Ending.HasFailed() {
		x.lastMessage = words.Message(x.Ending.Message() + x.giveUp.summary(blockedPaths))
		x.Queue.Add(step.Print{Text: x.lastMessage})
	}
	x.flush(flushingLastMessage)
}

// bypassConsole replaces the last message, which waits behind blocked output, by one that says what is known now.
func (x *exitSequence) bypassConsole(blockedPaths []string) {
	lost := "\nSome output is lost, because nothing was reading it."
	if len(blockedPaths) > 0 {
		lost = "\nSome output is lost."
	}
	x.phase = bypassingConsole
	x.Queue.Add(BypassConsole{
		Text:     words.Message(x.Ending.Message() + x.giveUp.summary(blockedPaths) + lost),
		Replaces: x.lastMessage,
		Timeout:  ending.ExitTimeout / 4,
	})
}

// release waits a while for the processes that the launcher has started, so that none outlives it.
func (x *exitSequence) release() {
	const usualTimeout, timeoutForTasks = 2 * time.Second, 15 * time.Second
	timeout := usualTimeout
	// A scheduler may end the whole batch job when one of its tasks is killed, so healthy tasks get longer.
	if x.Options.Starter != nil && !x.Ending.HasLostHost() && x.Roster.awaited == 0 {
		timeout = timeoutForTasks
	}
	if x.Ending.HasDeadline() {
		left := max(x.Ending.ExitBy().Sub(x.Queue.Now), ending.ExitTimeout/2)
		left = min(left, timeout+2*ending.ExitTimeout)
		timeout = min(timeout, left/2) // the other half is for the kills to take effect
		x.exitWithin(left)
	}
	x.phase = releasing
	x.Queue.Add(Release{Timeout: timeout})
}

func (x *exitSequence) exitWithin(d time.Duration) {
	x.exitHasLimit = true
	x.Queue.After(d, releaseTimedOut{})
}

func (x *exitSequence) handleDuringRelease(e step.Event) {
	if x.phase == exited {
		return
	}
	switch e := e.(type) {
	case Released, releaseTimedOut:
		x.phase = exited
		x.Queue.Add(Exit{Status: x.Ending.Status()})
	case Signal:
		if !x.exitHasLimit && (e.Signal == syscall.SIGINT || e.Signal == syscall.SIGTERM) {
			x.exitWithin(ending.LookTimeout)
		}
	}
}
