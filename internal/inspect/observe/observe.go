// Package observe takes a look at a running job: it has the hosts surveyed, checks the evidence and diagnoses it.
//
// A look is one survey and its diagnosis. A large job is surveyed twice, first to learn what its ranks wait on and
// then about that alone. Look repeats this for a few seconds while it is too soon to tell whether the ranks wait.
//
// The package reads the clock and sleeps, and reaches the hosts only through the caller's Surveyor. A panic in any of
// its steps comes back as an error, because a failed look must never end the job.
package observe

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

const (
	maxRanksInOneSurvey = 4096 // all evidence of a larger job would be too much to gather
	pauseBetweenLooks   = 300 * time.Millisecond
	maxLookTime         = 2 * evidence.BlockedAfter
)

// A Surveyor asks all of a job's hosts for evidence, and waits a limited time for their answers.
type Surveyor func(scope evidence.Scope, stacks evidence.Stacks) *evidence.Snapshot

// An Observer looks at one job.
type Observer struct {
	Survey Surveyor
	Size   int                                // the number of ranks
	Check  func(*diagnose.Diagnosis) []string // returns what is wrong with the hosts; may be nil

	// Deadline is the time after which Survey waits for no host. It is zero if there is none.
	Deadline time.Time
}

// Contain runs work, which diagnoses a job or renders a report, and returns a panic in it as an error.
// That code does much index arithmetic on data from the ranks' memory, and must never take a job down.
func Contain(work func()) (err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("rankrun has met a fault of its own: %.200v", failure)
		}
	}()
	work()
	return nil
}

// Diagnose returns the diagnosis of a snapshot, or an error if the snapshot is inconsistent or the diagnosis fails.
func Diagnose(s *evidence.Snapshot) (d *diagnose.Diagnosis, err error) {
	fault := Contain(func() {
		if err = s.Check(); err != nil {
			err = fmt.Errorf("the evidence is inconsistent: %w", err)
			return
		}
		d = diagnose.Of(s)
	})
	return d, cmp.Or(fault, err)
}

// LookOnce diagnoses the job as it is now. If stacks are wanted and the verdict points at the hosts or their network,
// it also has the hosts checked.
func (o Observer) LookOnce(stacks evidence.Stacks) (d *diagnose.Diagnosis, err error) {
	fault := Contain(func() {
		scope := evidence.Scope{All: true}
		if o.Size > maxRanksInOneSurvey {
			scope = o.Survey(evidence.Scope{}, evidence.NoStacks).Needs()
		}
		d, err = Diagnose(o.Survey(scope, stacks))
		if err != nil || stacks <= evidence.OnlyPlaces || o.Check == nil {
			return
		}
		if d.Verdict == diagnose.Transport || d.Verdict == diagnose.Startup {
			d.Evidence.Checks = o.Check(d)
		}
	})
	return d, cmp.Or(fault, err)
}

// Look diagnoses the job. If its ranks have only just begun to wait, it looks again until one of them moves or they
// have waited long enough to count as blocked.
func (o Observer) Look(stacks evidence.Stacks) (*diagnose.Diagnosis, error) {
	first, err := o.LookOnce(stacks)
	if err != nil {
		return nil, err
	}
	latest := first
	began := time.Now()
	for latest.TooSoon && totalSteps(latest) == totalSteps(first) && time.Since(began) < maxLookTime {
		time.Sleep(pauseBetweenLooks)
		next, err := o.LookOnce(stacks)
		if err != nil {
			return nil, err
		}
		if !o.Deadline.IsZero() && time.Now().After(o.Deadline) {
			// The deadline cut this survey short, so the one before it shows more.
			break
		}
		latest = next
	}
	return latest, nil
}

// totalSteps returns a number that grows whenever any rank makes progress.
func totalSteps(d *diagnose.Diagnosis) (sum uint64) {
	for _, world := range append(slices.Clip(d.Evidence.Spawned), *d.Evidence) {
		for _, h := range world.Hosts {
			sum += h.Steps
		}
	}
	return sum
}
