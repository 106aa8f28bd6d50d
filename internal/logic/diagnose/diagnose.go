// Package diagnose puts a verdict in words. Package verdict has decided it, and package report lays the words out as
// text, JSON or HTML. This package touches no file, network or clock.
//
// Of has the verdict decided, sorts the ranks into groups (groups.go), and then writes each part of the Diagnosis:
//
//   - summary.go has the sentence that opens a report. Every verdict needs one.
//   - findings.go has the facts that bear a verdict out, and why it is not proven.
//   - advice.go has what to try, by verdict.Cause. A new sentence of advice goes there.
//   - paths.go has what is said about stacks: callers, library calls, and where ranks' call paths part.
//   - spawned.go adds the ranks that the job has spawned.
//   - end.go turns all that into the diagnosis of a job that has ended, with failure.go for why a rank has failed, and
//     closing.go for the job's last message.
//   - torch.go has the words that only fit PyTorch.
//   - notes.go has what is said about the hosts and about gaps in the evidence.
//
// Nothing here decides who is to blame or why. If a sentence needs a new distinction, add that to verdict.Result.
package diagnose

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds the Diagnosis, whose JSON is a file format: fields may be added, but not changed.

// A Verdict is what is wrong with a job.
type Verdict = verdict.Verdict

// The verdicts, which package verdict describes.
const (
	Running   = verdict.Running
	Mismatch  = verdict.Mismatch
	Deadlock  = verdict.Deadlock
	Straggler = verdict.Straggler
	Transport = verdict.Transport
	Startup   = verdict.Startup
	Unknown   = verdict.Unknown
	Failed    = verdict.Failed
	Finished  = verdict.Finished
	Unsafe    = verdict.Unsafe
)

// A Diagnosis is a verdict, with all that a report says about it.
type Diagnosis struct {
	Verdict  Verdict              `json:"verdict"`
	Cause    verdict.FailureCause `json:"cause,omitempty"` // with Failed, or after an uncaught exception
	Proven   bool                 `json:"proven"`          // the ranks that are blocked can never advance
	Culprits idset.Set            `json:"culprits"`
	Groups   []Group              `json:"groups"` // those of the culprits first

	Summary  string   `json:"summary"`            // the verdict in a sentence
	TimeUse  string   `json:"time_use,omitempty"` // where the time goes, of a job that is not stuck and has not failed
	Findings []string `json:"findings,omitempty"` // what bears it out
	Advice   []string `json:"advice,omitempty"`
	Warnings []string `json:"warnings,omitempty"` // faults of the program's that have not stopped it
	Notes    []string `json:"notes,omitempty"`    // about hosts, and evidence that is lacking
	Library  string   `json:"library,omitempty"`
	Ending   []string `json:"ending,omitempty"` // what else there is to say about the end of a job that has ended

	Errors []Error `json:"errors,omitempty"` // those that --strict has found

	Cycle []int `json:"cycle,omitempty"` // ranks of which each waits for the next

	Closing  Closing            `json:"-"`
	Raised   *evidence.Failure  `json:"-"` // the first uncaught exception, if that is the cause
	Hang     *evidence.Finding  `json:"-"` // the deadlock, if a library that buffers might have avoided it
	Provable bool               `json:"-"` // it is proven, or will be if the stacks that have not been taken agree
	Likely   bool               `json:"-"` // it is an unproven deadlock or mismatch, with no data on their way
	Survived bool               `json:"-"` // all ranks have got past the mismatch of the first warning
	Still    time.Duration      `json:"-"` // how long no rank has made progress
	TooSoon  bool               `json:"-"` // ranks wait, but have not been watched for long enough to tell why
	Evidence *evidence.Snapshot `json:"evidence"`
}

// An explainer writes the sentences about one result.
type explainer struct {
	*verdict.Result
	groups []Group
}

// Of returns the Diagnosis of a snapshot, which must have passed its Check.
func Of(snapshot *evidence.Snapshot) *Diagnosis {
	result := verdict.Decide(snapshot)
	d := describe(result)
	d.addSpawned(result)
	d.Hang = result.ForgivableHang()
	if snapshot.End != nil {
		d.addEnd(result.World)
		d.Errors = errorsOf(snapshot.End.Findings)
		if snapshot.End.Kind == evidence.FoundUnsafe {
			d.explainUnsafe(snapshot.End)
		}
	}
	if d.Verdict == Running || d.Verdict == Finished || d.Cause == verdict.ByCancellation {
		d.TimeUse = snapshot.TimeUse
	}
	return d
}

// describe puts the result for one world in words.
func describe(result *verdict.Result) *Diagnosis {
	e := explainer{Result: result, groups: withoutMPIInit(result.World, groupRanks(result))}
	d := &Diagnosis{
		Verdict:  result.Verdict,
		Proven:   result.Proven,
		Culprits: result.Culprits,
		Groups:   e.groups,
		Warnings: e.warnings(),
		Notes:    e.notes(),
		Library:  e.libraries(),
		Provable: result.Provable,
		Still:    result.Still,
		TooSoon:  result.TooSoon,
		Evidence: result.Snapshot,
	}
	d.Likely = result.Doubt != nil && result.Doubt.Reason != verdict.DataInTransit && !result.TooSoon
	d.Survived = len(result.OtherMismatches) > 0 && !result.MayYetFail(result.OtherMismatches[0])
	if result.Cause == verdict.UncaughtException {
		d.explainException(e)
		return d
	}
	d.Summary, d.Findings, d.Advice = e.summary(), e.findings(), e.advice()
	if result.Deadlock != nil {
		d.Cycle = result.Deadlock.Cycle
	}
	return d
}

// HostsUpTo returns the job's hosts. If there are more than limit, it returns that many, those with culprits first.
func (d *Diagnosis) HostsUpTo(limit int) []evidence.Host {
	if len(d.Evidence.Hosts) <= limit {
		return slices.Clone(d.Evidence.Hosts)
	}
	var withCulprits, others []evidence.Host
	for _, h := range d.Evidence.Hosts {
		if h.Ranks.Intersect(d.Culprits) != nil {
			withCulprits = append(withCulprits, h)
		} else {
			others = append(others, h)
		}
	}
	return slices.Concat(withCulprits, others)[:limit]
}
