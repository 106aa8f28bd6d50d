package find

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
)

// This file finds the jobs that rankrun has started.

func (f Finder) candidates() []contact.Candidate {
	const missed = "jobs that were started on other hosts may be missed, since "
	if f.HomeHangs {
		f.Warn(missed + "the home directory does not answer")
		return contact.LocalCandidates()
	}
	candidates, err := contact.Candidates()
	if err != nil {
		f.Warn(missed + err.Error())
	}
	return candidates
}

// ownJobs returns a target for each candidate. With preferRecorded, jobs that have no record in this home directory
// are left out, if some job on this host has one. They belong to another user, or to another HOME.
func (f Finder) ownJobs(candidates []contact.Candidate, preferRecorded bool) (targets []Target) {
	isRecordedHere := func(c contact.Candidate) bool { return c.Format > 0 && c.IsHere() }
	onlyRecorded := preferRecorded && slices.ContainsFunc(candidates, isRecordedHere)
	for _, c := range candidates {
		if !onlyRecorded || c.Format > 0 {
			targets = append(targets, f.ownTarget(c))
		}
	}
	return targets
}

func (f Finder) ownTarget(c contact.Candidate) Target {
	ask := func(question contact.Question) (string, error) { return c.Ask(question, f.Shell) }
	look := func(question contact.Question) (*evidence.Snapshot, error) {
		var snapshot *evidence.Snapshot
		answer, err := ask(question)
		if err == nil {
			snapshot, err = report.ReadEvidence(answer)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot look at job %s: %w", c.Job, err)
		}
		return snapshot, nil
	}
	return Target{Listed: listedOf(c.JobRecord), Look: look, Watch: f.ownWatcher(c), Ask: ask, isLocal: c.IsHere(),
		candidate: &c}
}

func listedOf(r contact.JobRecord) report.Listed {
	return report.Listed{
		Job: r.Job, Program: r.Program, Launcher: "rankrun", Host: r.Host, Pid: r.Pid, Batch: r.Batch,
		Size: r.Ranks, Started: r.Started,
	}
}

// confirm asks rankrun's jobs for their details. It leaves out those that have ended, and removes their records.
func confirm(targets []Target) (running []Target) {
	const maxAtOnce = 16
	var asking sync.WaitGroup
	semaphore := make(chan struct{}, maxAtOnce)
	hasEnded := make([]bool, len(targets))
	for i := range targets {
		if targets[i].candidate == nil {
			continue
		}
		semaphore <- struct{}{}
		asking.Go(func() {
			defer func() { <-semaphore }()
			hasEnded[i] = !targets[i].refresh()
		})
	}
	asking.Wait()
	for i, t := range targets {
		if !hasEnded[i] {
			running = append(running, t)
		}
	}
	return running
}

// refresh fills in a job's details, or why it does not give them. It reports whether the job may still be running.
func (t *Target) refresh() bool {
	record := t.candidate.JobRecord
	answer, err := t.Ask(contact.Who)
	if err == nil {
		err = json.Unmarshal([]byte(answer), &record)
	}
	switch {
	case errors.Is(err, contact.ErrEnded):
		t.candidate.Forget()
		return false
	case err != nil:
		t.Trouble = err.Error()
	default:
		t.Listed = listedOf(record)
	}
	return true
}
