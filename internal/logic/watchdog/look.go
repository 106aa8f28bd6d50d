// Package watchdog decides when to look at a job, how closely, and what to do about what is seen.
package watchdog

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A Surveyor asks all of a job's hosts, and waits a while for their answers.
type Surveyor func(scope evidence.Scope, stacks evidence.Stacks) *evidence.Snapshot

// An Observer looks at one job.
type Observer struct {
	Survey Surveyor
	Size   int
	Check  func(*diagnose.Diagnosis) []string // what is wrong with the hosts; may be nil

	Deadline time.Time // after which Survey waits for no host; zero for none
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

// Diagnose returns the diagnosis of a snapshot, or an error if that is inconsistent or the diagnosis fails.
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

// LookOnce looks once. A large job is first asked what its ranks wait on, and then about that alone.
func (o Observer) LookOnce(stacks evidence.Stacks) (d *diagnose.Diagnosis, err error) {
	const small = 4096
	fault := Contain(func() {
		scope := evidence.Scope{All: true}
		if o.Size > small {
			scope = o.Survey(evidence.Scope{}, evidence.NoStacks).Needs()
		}
		d, err = Diagnose(o.Survey(scope, stacks))
		if err != nil || stacks == evidence.NoStacks || o.Check == nil {
			return
		}
		if d.Verdict == diagnose.Transport || d.Verdict == diagnose.Startup {
			d.Evidence.Checks = o.Check(d)
		}
	})
	return d, cmp.Or(fault, err)
}

// Look goes on looking, if ranks have only just begun to wait, until one moves or they have settled.
func (o Observer) Look(stacks evidence.Stacks) (*diagnose.Diagnosis, error) {
	const pause = 300 * time.Millisecond
	first, err := o.LookOnce(stacks)
	if err != nil {
		return nil, err
	}
	d := first
	for began := time.Now(); d.TooSoon && steps(d) == steps(first) && time.Since(began) < 2*evidence.BlockedAfter; {
		time.Sleep(pause)
		next, err := o.LookOnce(stacks)
		if err != nil {
			return nil, err
		}
		if !o.Deadline.IsZero() && time.Now().After(o.Deadline) { // it was cut short, and shows less than the one before
			break
		}
		d = next
	}
	return d, nil
}

func steps(d *diagnose.Diagnosis) (sum uint64) {
	for _, h := range d.Evidence.Hosts {
		sum += h.Steps
	}
	return sum
}
