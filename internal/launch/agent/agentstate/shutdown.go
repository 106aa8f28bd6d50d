package agentstate

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file holds what each phase of the shutdown does, in the order of the table in phases.go.

const (
	// launchTimeout is how long the shutdown waits for a launch, which a hung file system may block for good.
	// It is counted in steps, so that time in which the agent is stopped uses up only one of them.
	launchTimeout      = 2 * time.Second
	launchTimeoutSteps = 10

	surveyTimeout          = 3 * time.Second
	cancelledSurveyTimeout = 500 * time.Millisecond

	// maxHelperOutput bounds the output for which the delay after a finished job is repeated.
	maxHelperOutput = 64 << 20

	firstCheckpointPause = 10 * time.Millisecond
	maxCheckpointPause   = 500 * time.Millisecond

	// killTimeout equals proc.KillTimeout, for which the driver's KillAll waits for a process that is stuck in the
	// kernel.
	killTimeout = 10 * time.Second

	// orphanGrace bounds the grace period once the link is lost, since nobody is left to wait for the ranks.
	orphanGrace = 3 * time.Second
	// orphanLifetime bounds the agent's own life from then on, since nobody else would end it if a file system hung.
	orphanLifetime = orphanGrace + killTimeout + time.Minute
)

// apply takes the result of an effect of the shutdown, or one of its timers.
func (l *lifecycle) apply(e Event) {
	switch e := e.(type) {
	case Swept:
		l.swept = true
		l.sweptJobs = e.Jobs
	case phaseTimer:
		if e.Phase == l.phase {
			l.timerFired()
		}
	case HungPathsFound:
		l.giveUpLaunches(e.Description)
	case ChildrenAwaited:
		l.childrenAwaited(e)
	case ProcessesListed:
		l.processesListed(e.Processes)
	case Killed:
		l.killed(e.Survivors)
	case ScratchRemoved:
		l.filesRemoved(e.Failure)
	case ClaimsListed:
		l.claimed = e.Cores
		l.phaseState.done = true
	case Detached, OutputFinished, LinkFlushed:
		l.phaseState.done = true
	case orphanGraceOver:
		l.stop.urgency = killNow
	case orphanLifetimeOver:
		l.phase = exited
		l.out.add(Exit{Status: exit.Failure})
	}
}

// loseLink ends the ranks of a job that can no longer be reached.
func (l *lifecycle) loseLink() {
	l.orphaned = true
	l.stop.add(&msg.Stop{})
	if l.phase == awaitingWelcome || l.hasFailed() {
		return
	}
	// The scheduler may kill the agent at any moment now, and it would miss what has left the session.
	if l.welcome.Batch {
		l.out.add(KillOutsideSession{})
	}
	l.out.add(DiscardOutput{})
	l.out.after(orphanGrace, orphanGraceOver{})
	l.out.after(orphanLifetime, orphanLifetimeOver{})
}

func (l *lifecycle) setTimer(delay time.Duration) { l.out.after(delay, phaseTimer{Phase: l.phase}) }

func (l *lifecycle) timerFired() {
	l.phaseState.timerSteps++
	switch {
	case l.phase == awaitingLaunches && l.phaseState.timerSteps < launchTimeoutSteps:
		l.setTimer(launchTimeout / launchTimeoutSteps)
	case l.phase == awaitingCheckpoint:
		l.pollCheckpoint()
	default:
		l.phaseState.timedOut = true
	}
}

func (l *lifecycle) cancelLaunches() {
	if !l.launches.noneStarting() {
		l.out.add(CancelLaunches{})
		l.setTimer(launchTimeout / launchTimeoutSteps)
	}
}

func (l *lifecycle) giveUpLaunches(hungPaths string) {
	if hungPaths != "" {
		l.out.notice("gave up starting ranks on %s, while waiting for %s", l.hostname, hungPaths)
	} else {
		l.out.notice("gave up starting ranks on %s; a file system may hang there", l.hostname)
	}
	l.phaseState.done = true
}

func (l *lifecycle) awaitSurveys() {
	if !l.questions.noSurveys() {
		l.setTimer(cmp.Or(l.stop.first.SurveyTimeout, surveyTimeout))
	}
}

// cancelSurveys kills the unwinders of the surveys, which then send what they have.
func (l *lifecycle) cancelSurveys() {
	l.out.add(CancelSurveys{})
	l.setTimer(cancelledSurveyTimeout)
}

// delay gives the processes time to end by themselves.
func (l *lifecycle) delay() {
	if l.stop.first.Finished {
		l.signals.stopCanary()
	}
	l.awaitChildren(l.stop.first.Delay)
}

// skipsWait reports whether the Stop is too urgent for the current phase's wait for the children.
func (l *lifecycle) skipsWait() bool {
	return l.phase == delaying && l.stop.urgency >= termNow || l.phase == gracePeriod && l.stop.killsNow()
}

// awaitChildren begins the current phase's wait. A wait that is skipped still looks once for children.
func (l *lifecycle) awaitChildren(timeout time.Duration) {
	if l.skipsWait() {
		timeout = 0
		l.phaseState.cancelled = true
	}
	l.out.add(AwaitChildren{Timeout: timeout})
}

// cancelSkippedWait cuts short a wait that began before the Stop became too urgent for it.
func (l *lifecycle) cancelSkippedWait() {
	if l.skipsWait() && !l.phaseState.cancelled {
		l.phaseState.cancelled = true
		l.out.add(CancelAwaitChildren{})
	}
}

func (l *lifecycle) childrenAwaited(e ChildrenAwaited) {
	if l.phase == delaying && l.stop.first.Finished {
		l.finished = e.NoneLeft
		l.phaseState.output += e.OutputBytes
		// After a finished job, a helper such as tee also gets the time that a slow reader has cost it.
		heldUp := e.OutputBlocked && l.phaseState.output <= maxHelperOutput
		if heldUp && !e.NoneLeft && !l.skipsWait() {
			l.awaitChildren(l.stop.first.Delay)
			return
		}
	}
	l.phaseState.childless = e.NoneLeft
	l.phaseState.done = true
}

func (l *lifecycle) askCanary() {
	if !l.knowsWhoSendsTERM() {
		l.setTimer(canaryWait)
	}
}

// knowsWhoSendsTERM reports whether it is clear if the agent must send TERM. That is in doubt only while a scheduler
// is ending the job and its TERM has not reached the canary.
func (l *lifecycle) knowsWhoSendsTERM() bool { return !l.stop.byScheduler() || l.schedulerSentTERM() }

func (l *lifecycle) schedulerSentTERM() bool {
	return l.stop.byScheduler() && l.signals.wasDelivered(l.now, syscall.SIGTERM)
}

func (l *lifecycle) listForTERM() {
	// The listing may take a while, so the canary's answer is kept from now.
	l.phaseState.skipTERM = l.schedulerSentTERM()
	l.signals.stopCanary()
	l.out.add(ListProcesses{})
}

// processesListed ignores a listing that was asked for in a phase which is over.
func (l *lifecycle) processesListed(left []Process) {
	switch l.phase {
	case terminating:
		l.terminate(left)
	case awaitingCheckpoint:
		l.checkpointPolled(left)
	}
}

// terminate sends CONT first, since a stopped process cannot act on TERM.
func (l *lifecycle) terminate(left []Process) {
	l.phaseState.done = true
	if len(left) == 0 {
		return
	}
	if l.stop.first.Finished {
		l.out.notice("ending what the ranks left running on %s: %s", l.hostname, nameProcesses(left))
	}
	pids := make([]int, len(left))
	for i, p := range left {
		pids[i] = p.Pid
	}
	l.out.add(SignalProcesses{Signal: syscall.SIGCONT, Pids: pids})
	if !l.phaseState.skipTERM {
		l.out.add(SignalProcesses{Signal: syscall.SIGTERM, Pids: pids})
	}
}

// pollCheckpoint checks, less and less often, whether the ranks and their descendants have ended.
func (l *lifecycle) pollCheckpoint() {
	if l.ranks.noneRunning() {
		l.out.add(ListProcesses{})
	} else {
		l.pauseCheckpointPoll()
	}
}

// checkpointPolled does not wait for what has left the session, since that would escape a scheduler which then
// killed the agent.
func (l *lifecycle) checkpointPolled(left []Process) {
	if slices.ContainsFunc(left, func(p Process) bool { return p.InSession }) {
		l.pauseCheckpointPoll()
	} else {
		l.phaseState.done = true
	}
}

func (l *lifecycle) pauseCheckpointPoll() {
	l.phaseState.pollPause = min(max(2*l.phaseState.pollPause, firstCheckpointPause), maxCheckpointPause)
	l.setTimer(l.phaseState.pollPause)
}

func (l *lifecycle) awaitGrace() { l.awaitChildren(l.welcome.Grace) }

func (l *lifecycle) killed(survivors []Process) {
	if len(survivors) > 0 {
		l.out.notice("on %s, SIGKILL does not end %s\n"+
			"Such a process waits inside the kernel, most often for a file system or a driver, "+
			"or belongs to another user.", l.hostname, nameProcesses(survivors))
	}
	l.phaseState.done = true
}

// removeFiles first tells the launcher that the checkpoint is over, so that it can set its deadline.
func (l *lifecycle) removeFiles() {
	if l.stop.byScheduler() {
		l.out.send(&msg.NoProcessesLeft{})
	}
	l.out.add(RemoveScratch{Finished: l.finished})
}

func (l *lifecycle) filesRemoved(failure string) {
	if failure != "" {
		l.out.notice("gave up removing the job's files on %s: %s", l.hostname, failure)
	}
	l.phaseState.done = true
}

func (l *lifecycle) listClaims() {
	if l.stop.first.ListClaims {
		l.out.add(ListClaims{})
	} else {
		l.phaseState.done = true
	}
}

func (l *lifecycle) sendLast() {
	if l.hasFailed() {
		l.out.sendLast(&msg.AgentStopping{Reason: l.failure})
	} else {
		l.out.sendLast(&msg.Done{Cleaned: l.sweptJobs, Claimed: l.claimed})
	}
	l.out.add(FlushLink{})
}

// nameProcesses returns a phrase such as "tee (pid 7) and sleep (pid 9)".
func nameProcesses(processes []Process) string {
	names := make([]string, len(processes))
	for i, p := range processes {
		names[i] = fmt.Sprintf("%s (pid %d)", p.Name, p.Pid)
	}
	return words.List(names)
}
