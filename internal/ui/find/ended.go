package find

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
)

// This file finds the jobs that have ended, by the records that they have left.

// Ended returns the ended jobs that name may mean, or with no name all of them, the latest last. running are the jobs
// that are known to run, whose records are only of their latest reports.
func (f Finder) Ended(name string, running []Target) (targets []Target) {
	if f.HomeHangs {
		return nil
	}
	records, err := contact.EndedRecords()
	if err != nil {
		f.Warn("jobs that have ended may be missed, since " + err.Error())
	}
	for _, r := range records {
		runs := slices.ContainsFunc(running, func(t Target) bool { return t.Job == r.Job })
		isMeant := name == "" || r.Job == name || alloc.IsCalled(r.Batch, name) ||
			r.Batch == "" && strconv.Itoa(r.Pid) == name
		if isMeant && !runs {
			targets = append(targets, endedTarget(r))
		}
	}
	return targets
}

// latestEnded returns the ended job that name most likely means. Of the runs in one batch job, that is the last one
// that has not finished well, since a script may go on to tidy up after a failure.
func (f Finder) latestEnded(name string) (target Target, found bool) {
	targets := f.Ended(name, nil)
	if len(targets) == 0 {
		return target, false
	}
	target = targets[len(targets)-1]
	if name == "" {
		f.Warn("no job of yours is running, so this is the one that has ended last; rankrun ps --all lists the others")
		return target, true
	}
	for _, t := range targets {
		if t.End.Verdict != "finished" {
			target = t
		}
	}
	if len(targets) > 1 {
		f.Warn(fmt.Sprintf("%d runs are called %s, and this is %s; rankrun ps --all lists them", len(targets), name,
			target.Job))
	}
	return target, true
}

func endedTarget(r contact.EndedRecord) Target {
	listed := listedOf(r.JobRecord)
	listed.End = &report.ListedEnd{Time: r.Ended, Verdict: r.Verdict, Cause: r.Cause,
		IsKilledOutright: r.Ended.IsZero()}
	if !r.Ended.IsZero() {
		listed.End.Status = &r.Status
	}
	look := func(contact.Question) (*evidence.Snapshot, error) {
		snapshot, err := endedEvidence(r)
		if err != nil {
			return nil, fmt.Errorf("cannot explain job %s: %w", r.Job, err)
		}
		return snapshot, nil
	}
	return Target{Listed: listed, Look: look, Watch: endedWatcher(r)}
}

func endedEvidence(r contact.EndedRecord) (*evidence.Snapshot, error) {
	snapshot := &evidence.Snapshot{Job: r.Job, Program: r.Program, Time: r.Started}
	text, _, err := r.Contents()
	if err == nil && text != "" {
		snapshot, err = report.ReadEvidence(text)
	}
	if err == nil && snapshot.End == nil {
		snapshot.End = &evidence.End{Kind: evidence.KilledOutright, Began: r.Started, Ranks: r.Ranks, Hosts: r.Hosts}
	}
	return snapshot, err
}
