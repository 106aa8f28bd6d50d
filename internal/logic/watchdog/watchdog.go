// Package watchdog decides when to look at a job, how closely, and what to do about what is seen. It reads no clock and
// does no I/O: its caller calls Tick at fixed intervals, and it acts only through the Job interface.
//
// It has three duties.
//
// It looks for a proof of a deadlock soon after a rank has become blocked, and then at intervals that double. Such a
// look reads only the ranks' records. Taking stacks stops the ranks for a moment, so it does that only if the stacks
// are all that a proof still lacks.
//
// It reports a deadlock or a mismatch that it cannot prove, as likely, once no rank has made progress for LikelyAfter.
// That never ends the job.
//
// It reports a stall once no rank has made progress for Policy.StallAfter, whether or not anything is proven, and says
// so when the job resumes.
//
// Time is counted in ticks, so neither the time for which a job is suspended nor that of a look counts as a stall.
package watchdog

import (
	"fmt"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// TickEvery is how often Tick must be called.
const TickEvery = evidence.BlockedAfter / 8

// LikelyAfter is how long a job must have stood still before a deadlock that is not proven is reported.
const LikelyAfter = 15 * evidence.BlockedAfter

const (
	minProofInterval = evidence.BlockedAfter
	maxProofInterval = 32 * evidence.BlockedAfter

	// After a look at a job of more than largeJobSize ranks, the watchdog rests restFactor times as long as that took.
	largeJobSize = 1024
	restFactor   = 10
)

// WarningPrefix begins the message about a mismatch that the job has survived, and no other.
const WarningPrefix = "WARNING: "

// A KillOn says which reports end the job.
type KillOn string

// The choices of --kill-on.
const (
	Default  KillOn = "" // only a job that is proven to wait for a rank with an uncaught exception
	Never    KillOn = "never"
	Deadlock KillOn = "deadlock" // any verdict that is proven
	Stall    KillOn = "stall"    // any that is reported
)

// A Policy is what the user has asked of the watchdog.
type Policy struct {
	StallAfter time.Duration // 0 for never
	KillOn     KillOn
	IsStrict   bool // the ranks run under --strict, so that by default any proof ends the job
}

// Signs are what has been noticed of the job since the last tick.
type Signs struct {
	Moving     bool // some rank has made progress in MPI
	Blocked    bool // a further rank has come to stand still
	Unrecorded bool // some rank's progress cannot be seen
	Printed    bool // some rank has written output, which counts as progress if Unrecorded
}

// A Job is what a Watchdog acts on.
type Job interface {
	// LookOnce diagnoses the job, and may block while it does.
	LookOnce(evidence.Stacks) *diagnose.Diagnosis
	// Report shows a diagnosis to the user. brief says that one like it has been shown before.
	Report(d *diagnose.Diagnosis, brief bool)
	// Say prints a message.
	Say(text string)
	// Fail ends the job because of the exception in a diagnosis, or else because of its Hang.
	Fail(d *diagnose.Diagnosis)
	// Kill ends the job.
	Kill(reason string)
}

// A Watchdog reports a job that is stuck.
type Watchdog struct {
	Policy
	job Job

	now   time.Duration // since the start
	quiet time.Duration // since the last progress

	nextProofAt   time.Duration
	proofInterval time.Duration
	restUntil     time.Duration // no look for a proof begins sooner, which bounds their cost
	proven        idset.Set     // the culprits of the proofs that have been reported
	hasProof      bool          // also of one among spawned ranks, which has no such culprits

	mismatchSeenAt time.Duration // 0 until a running job has shown one
	hasWarned      bool

	nextStallLook   time.Duration // how long the job must have been quiet for the next look for a stall
	inStall         bool          // a stall has been reported, and has not ended
	lookedForLikely bool          // since the last progress
	inLikely        bool          // a likely deadlock has been reported, and has not ended
	reportedStalls  map[stallKey]bool
}

// A stallKey is what stalls that count as the same have in common: the verdict, and the first group's location.
type stallKey struct {
	verdict diagnose.Verdict
	file    string
	line    int
}

// New returns the Watchdog of a job whose ranks have started.
func New(policy Policy, job Job) *Watchdog {
	return &Watchdog{
		Policy:         policy,
		job:            job,
		nextProofAt:    minProofInterval,
		proofInterval:  minProofInterval,
		nextStallLook:  policy.StallAfter,
		reportedStalls: map[stallKey]bool{},
	}
}

// Tick advances the watchdog's time by TickEvery. It blocks while it looks at the job.
func (w *Watchdog) Tick(signs Signs) {
	w.now += TickEvery
	w.quiet += TickEvery
	if signs.Moving || signs.Unrecorded && signs.Printed {
		w.noteProgress()
	}
	if signs.Blocked {
		w.nextProofAt = w.now
		w.proofInterval = minProofInterval
	}
	if w.now >= max(w.nextProofAt, w.restUntil) {
		w.lookForProof()
	}
	// A stall that is reported sooner makes this needless, and a user who wants no stall reported wants no guess
	// either.
	if w.quiet >= LikelyAfter && w.StallAfter > LikelyAfter && !w.hasProof && !w.lookedForLikely {
		w.lookForLikely()
	}
	// A reported stall needs no further look, unless ranks are unrecorded: then only a look can show that it has ended.
	needsLook := !w.hasProof && (!w.inStall || signs.Unrecorded)
	if needsLook && w.StallAfter > 0 && w.quiet >= w.nextStallLook {
		w.lookForStall(signs.Unrecorded)
	}
}

func (w *Watchdog) noteProgress() {
	if w.inStall || w.inLikely {
		w.job.Say("the job has resumed, after a stall of " + words.About(w.quiet))
	}
	w.inStall, w.inLikely, w.lookedForLikely = false, false, false
	w.quiet = 0
	w.nextStallLook = w.StallAfter
}

// lookForProof reads the records, and takes stacks only if those would complete a proof that has not been reported.
func (w *Watchdog) lookForProof() {
	d := w.job.LookOnce(evidence.NoStacks)
	w.nextProofAt = w.now + w.proofInterval
	w.proofInterval = min(2*w.proofInterval, maxProofInterval)
	if d.Evidence.Size > largeJobSize {
		w.restUntil = w.now + min(restFactor*d.Evidence.Took, maxProofInterval)
	}
	w.warnOfMismatch(d)
	if !d.Provable || d.Culprits.Intersect(w.proven) != nil || d.Culprits == nil && w.hasProof {
		return
	}
	if withStacks := w.job.LookOnce(evidence.StillStacks); withStacks.Proven {
		w.proven = w.proven.Union(d.Culprits) // The stacks may have shifted the blame.
		w.reportProof(withStacks)
	}
}

// warnOfMismatch warns once of a mismatch that the job has survived. When a mismatch is first seen, the job may be
// about to hang at it, so the warning waits until the job has made progress some time later.
func (w *Watchdog) warnOfMismatch(d *diagnose.Diagnosis) {
	if len(d.Warnings) == 0 || d.Verdict != diagnose.Running || w.IsStrict {
		return
	}
	lastProgress := w.now - w.quiet
	switch {
	case w.mismatchSeenAt == 0:
		w.mismatchSeenAt = w.now
		w.nextProofAt = w.now + minProofInterval
	case lastProgress > w.mismatchSeenAt+evidence.BlockedAfter/2 && d.Survived && !w.hasWarned:
		w.hasWarned = true
		if located := w.job.LookOnce(evidence.OnlyPlaces); len(located.Warnings) > 0 {
			d = located
		}
		w.job.Say(WarningPrefix + d.Warnings[0] + "\nThe job still advances, so it goes on.")
	}
}

func (w *Watchdog) reportProof(d *diagnose.Diagnosis) {
	w.proven = w.proven.Union(d.Culprits)
	w.hasProof = true
	w.inStall, w.inLikely = false, false
	if d.Raised != nil && w.KillOn == Default || d.Hang != nil && w.IsStrict && w.KillOn != Never {
		w.job.Fail(d)
		return
	}
	w.job.Report(d, false)
	switch {
	case w.KillOn == Deadlock || w.KillOn == Stall:
		w.job.Kill(fmt.Sprintf("ended the job over that %s, as --kill-on %s asks", d.Verdict, w.KillOn))
	case w.KillOn == Default && w.IsStrict:
		w.job.Kill(fmt.Sprintf("ended the job over that %s, as --strict asks", d.Verdict))
	default:
		w.job.Say("the job is left running, and will never finish; --kill-on deadlock would end such a job")
	}
}

// lookForLikely takes stacks only if the records alone suggest a deadlock.
func (w *Watchdog) lookForLikely() {
	w.lookedForLikely = true
	if !w.job.LookOnce(evidence.NoStacks).Likely {
		return
	}
	switch d := w.job.LookOnce(evidence.StillStacks); {
	case d.Proven:
		w.reportProof(d)
	case d.Likely:
		w.inLikely = true
		w.reportOnce(d)
	}
}

// reportOnce is brief about a standstill that is like an earlier one, since a job may have the same at every step.
func (w *Watchdog) reportOnce(d *diagnose.Diagnosis) {
	key := stallKey{d.Verdict, d.Groups[0].File, d.Groups[0].Line}
	isRepeat := w.reportedStalls[key]
	w.reportedStalls[key] = true
	w.job.Report(d, isRepeat)
}

// lookForStall takes stacks, unless the records alone show that the job is running, or has not stood still for long.
func (w *Watchdog) lookForStall(unrecorded bool) {
	w.nextStallLook = w.quiet + w.StallAfter
	if !unrecorded {
		if d := w.job.LookOnce(evidence.NoStacks); d.Verdict == diagnose.Running || d.Still < w.StallAfter {
			w.lookAgainSoon(d)
			return
		}
	}
	switch d := w.job.LookOnce(evidence.StillStacks); {
	case d.Verdict == diagnose.Running && w.inStall:
		w.noteProgress()
	case d.Proven:
		w.reportProof(d)
	case d.Verdict == diagnose.Running || d.TooSoon || d.Still < w.StallAfter:
		// Every look at unrecorded ranks stops them, so a job that may be healthy is left alone for a whole period.
		if !unrecorded {
			w.lookAgainSoon(d)
		}
	case !w.inStall:
		w.reportStall(d)
	}
}

// lookAgainSoon brings the next look forward, if ranks wait but have not quite stood still for long enough.
func (w *Watchdog) lookAgainSoon(d *diagnose.Diagnosis) {
	if d.TooSoon || d.Verdict != diagnose.Running {
		w.nextStallLook = w.quiet + max(2*TickEvery, w.StallAfter-d.Still)
	}
}

func (w *Watchdog) reportStall(d *diagnose.Diagnosis) {
	w.inStall = true
	w.reportOnce(d)
	if w.KillOn == Stall {
		w.job.Kill("ended the job over that stall, as --kill-on stall asks")
	}
}
