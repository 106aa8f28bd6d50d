package agentstate

import (
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file holds the agent's life cycle: its phases, and the table of transitions between them.

// A phase is a step in the agent's life.
type phase string

// The phases, in their order. All that follow serving are the shutdown.
const (
	awaitingWelcome phase = "awaiting Welcome"
	preparing       phase = "preparing"
	serving         phase = "serving"

	awaitingLaunches   phase = "awaiting launches"   // ranks that are being started must not escape the signals
	findingHungPaths   phase = "finding hung paths"  // a launch is blocked, and the user is told on what
	awaitingSurveys    phase = "awaiting surveys"    // a last look may end before its ranks are killed
	cancellingSurveys  phase = "cancelling surveys"  // a slow survey sends what it has
	delaying           phase = "delaying"            // processes may end by themselves
	askingCanary       phase = "asking the canary"   // the scheduler may have sent TERM already
	terminating        phase = "terminating"         // CONT and TERM go to all descendants
	awaitingCheckpoint phase = "awaiting checkpoint" // the ranks have as long as the scheduler gives them
	gracePeriod        phase = "grace period"
	killing            phase = "killing"

	detaching        phase = "detaching"
	removingFiles    phase = "removing files"
	awaitingSweep    phase = "awaiting the sweep" // Done counts the dead jobs that it has found
	listingClaims    phase = "listing claims"
	checkingChildren phase = "checking children" // a rank that is stuck in the kernel will never be reported
	awaitingExits    phase = "awaiting exits"
	finishingOutput  phase = "finishing output"
	flushingLink     phase = "flushing the link" // the last message has been queued
	exited           phase = "exited"
)

// A phaseRule is one row of the table: what happens on entering a phase, and the ways out of it.
type phaseRule struct {
	enter func() // may be nil
	next  []transition
}

// A transition leads to another phase as soon as its condition holds. A condition changes nothing.
type transition struct {
	when func() bool
	to   phase
}

// phaseState is what has happened within the current phase.
type phaseState struct {
	done      bool // the effect that the phase began with has reported
	timedOut  bool
	childless bool // AwaitChildren has found no child
	cancelled bool // CancelAwaitChildren has been emitted

	timerSteps int           // see launchTimeoutSteps
	pollPause  time.Duration // see pollCheckpoint
	skipTERM   bool          // see listForTERM
	output     int           // the bytes sent; see maxHelperOutput
}

// A lifecycle moves the agent through its phases.
type lifecycle struct {
	out       *queue
	hostname  string
	launches  *launches
	ranks     *rankTable
	signals   *signals
	questions *questions

	rules      map[phase]phaseRule
	phase      phase
	phaseState phaseState
	now        time.Time // of the current event

	welcome  *msg.Welcome
	failure  string // why the host could not be prepared
	stop     stopRequest
	orphaned bool // the link is lost
	finished bool // all processes have ended by themselves, after a job that finished

	swept     bool
	sweptJobs int
	claimed   idset.Set
}

func newLifecycle(out *queue, hostname string, l *launches, r *rankTable, s *signals, q *questions) *lifecycle {
	life := &lifecycle{out: out, hostname: hostname, launches: l, ranks: r, signals: s, questions: q}
	life.rules = life.table()
	life.phase = awaitingWelcome
	return life
}

// table returns the rules of all phases. Of a phase's transitions, the first whose condition holds is taken.
// Since conditions are about the state and not about events, it makes no difference whether, say, a second Stop
// comes before a phase or during it.
func (l *lifecycle) table() map[phase]phaseRule {
	type next = []transition
	return map[phase]phaseRule{
		awaitingWelcome: {nil, next{{l.isWelcomed, preparing}, {l.stop.exists, exited}}},
		preparing:       {l.prepare, next{{l.hasFailed, flushingLink}, {l.isDone, serving}}},
		serving:         {nil, next{{l.stop.exists, awaitingLaunches}}},

		awaitingLaunches: {l.cancelLaunches, next{
			{l.launches.noneStarting, awaitingSurveys},
			{l.hasTimedOut, findingHungPaths},
		}},
		findingHungPaths: {l.emit(FindHungPaths{}), next{{l.isDone, awaitingSurveys}}},
		awaitingSurveys: {l.awaitSurveys, next{
			{l.questions.noSurveys, delaying},
			{l.stop.skipsSurveys, cancellingSurveys},
			{l.stop.killsNow, cancellingSurveys},
			{l.hasTimedOut, cancellingSurveys},
		}},
		cancellingSurveys: {l.cancelSurveys, next{
			{l.questions.noSurveys, delaying},
			{l.stop.skipsSurveys, delaying},
			{l.hasTimedOut, delaying},
		}},
		delaying:     {l.delay, next{{l.isChildless, detaching}, {l.isDone, askingCanary}}},
		askingCanary: {l.askCanary, next{{l.knowsWhoSendsTERM, terminating}, {l.hasTimedOut, terminating}}},
		terminating: {l.listForTERM, next{
			{both(l.isDone, l.stop.allowsCheckpoint), awaitingCheckpoint},
			{l.isDone, gracePeriod},
		}},
		awaitingCheckpoint: {l.pollCheckpoint, next{
			{l.isDone, gracePeriod},
			{not(l.stop.allowsCheckpoint), gracePeriod},
		}},
		gracePeriod: {l.awaitGrace, next{{l.isDone, killing}}},
		killing:     {l.emit(KillAll{}), next{{l.isDone, detaching}}},

		detaching:     {l.emit(Detach{}), next{{l.isDone, removingFiles}}},
		removingFiles: {l.removeFiles, next{{l.isDone, awaitingSweep}}},
		awaitingSweep: {nil, next{{l.isSwept, listingClaims}}},
		listingClaims: {l.listClaims, next{{l.isOrphaned, exited}, {l.isDone, checkingChildren}}},
		checkingChildren: {l.emit(AwaitChildren{}), next{
			{l.isChildless, awaitingExits},
			{l.isDone, finishingOutput},
		}},
		awaitingExits:   {nil, next{{l.isOrphaned, exited}, {l.ranks.allExitsSent, finishingOutput}}},
		finishingOutput: {l.emit(FinishOutput{}), next{{l.isOrphaned, exited}, {l.isDone, flushingLink}}},
		flushingLink:    {l.sendLast, next{{l.isOrphaned, exited}, {l.isDone, exited}}},
		exited:          {l.emit(Exit{}), nil},
	}
}

// advance takes transitions until none applies. It is called after every event.
func (l *lifecycle) advance(now time.Time) {
	l.now = now
	for {
		next, ok := l.nextPhase()
		if !ok {
			break
		}
		l.phase = next
		l.phaseState = phaseState{}
		if enter := l.rules[next].enter; enter != nil {
			enter()
		}
	}
	l.cancelSkippedWait()
}

func (l *lifecycle) nextPhase() (next phase, ok bool) {
	for _, t := range l.rules[l.phase].next {
		if t.when() {
			return t.to, true
		}
	}
	return "", false
}

// emit returns the action of a phase that begins with one fixed effect.
func (l *lifecycle) emit(e Effect) func() { return func() { l.out.add(e) } }

func (l *lifecycle) isStopping() bool { return l.phase != serving }

func (l *lifecycle) isWelcomed() bool  { return l.welcome != nil }
func (l *lifecycle) hasFailed() bool   { return l.failure != "" }
func (l *lifecycle) isOrphaned() bool  { return l.orphaned }
func (l *lifecycle) isSwept() bool     { return l.swept }
func (l *lifecycle) isDone() bool      { return l.phaseState.done }
func (l *lifecycle) hasTimedOut() bool { return l.phaseState.timedOut }
func (l *lifecycle) isChildless() bool { return l.phaseState.childless }

func both(a, b func() bool) func() bool { return func() bool { return a() && b() } }

func not(condition func() bool) func() bool { return func() bool { return !condition() } }

func (l *lifecycle) prepare() { l.out.add(Prepare{Welcome: l.welcome}) }

func (l *lifecycle) prepared(failure string) {
	l.failure = failure
	l.phaseState.done = true
}
