// Package find finds the job that a user means, for rankrun why, profile, top and ps.
//
// It searches, in order:
//
//  1. rankrun's own jobs, through package contact (own.go);
//  2. other launchers' jobs that have a launcher or ranks on this host (foreign.go);
//  3. if nothing has matched, jobs that are wholly elsewhere: on hosts that the user has named, or in a batch job;
//  4. if still nothing has, rankrun's jobs that have ended (ended.go).
//
// A job of rankrun's is asked for its evidence. Another launcher's job is surveyed from this process if all its ranks
// are on this host, and else through a fleet of agents (look.go).
//
// The package reads /proc, runs the schedulers' commands, and connects to jobs. It changes nothing in a job.
package find

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A Finder holds what the command line has to say about other hosts.
type Finder struct {
	Subcommand string // that the user has typed
	Shell      remote.Shell
	HomeHangs  bool
	HostsNamed bool // the user has said where another launcher's ranks are
	// HostsOf returns the hosts that a process's allocation names, and if it is a launcher, its arguments.
	HostsOf func(pid int, isLauncher bool) alloc.Listing
	// FleetOn returns how to start agents on some hosts, or on those that the user has named.
	FleetOn func(alloc.Listing) (*fleet.Config, error)
	// Warn tells the user what could not be searched.
	Warn func(text string)
}

// A Target is a job that can be looked at.
type Target struct {
	report.Listed
	// Look returns the job's evidence. The question matters only to a job of rankrun's. Another launcher's job may need
	// a fleet, so a process may look at one only once.
	Look func(contact.Question) (*evidence.Snapshot, error)
	// Watch gets the job's profiles. It too may be called only once.
	Watch Watcher
	// Ask returns the job's answer to any question. It is nil for another launcher's job.
	Ask func(contact.Question) (string, error)

	aliases   []string           // further names for it
	isLocal   bool               // its Pid is one of this host's
	candidate *contact.Candidate // nil for another launcher's job
}

func (t Target) hasName(name string) bool {
	isPid := t.isLocal && strconv.Itoa(t.Pid) == name
	return t.Job == name || alloc.IsCalled(t.Batch, name) || isPid || slices.Contains(t.aliases, name)
}

// isBelow reports whether name is the pid of a script or a wrapper around the job's launcher.
func (t Target) isBelow(name string) bool {
	pid, err := strconv.Atoi(name)
	return err == nil && t.isLocal && slices.Contains(proc.AncestorsOf(t.Pid), pid)
}

// All returns the running jobs that name may mean, or with no name all of the user's. With endedToo, those that have
// ended come before them.
func (f Finder) All(name string, endedToo bool) ([]Target, error) {
	targets := f.search(name, true)
	if endedToo {
		targets = append(f.Ended(name, targets), targets...)
	}
	switch {
	case len(targets) > 0 || name == "":
		return targets, nil
	case endedToo:
		return nil, unknownName(name)
	}
	return nil, fmt.Errorf("no job of yours that is running is called %.80q; rankrun ps lists them, "+
		"and rankrun ps --all those that have ended too", name)
}

func unknownName(name string) error {
	return fmt.Errorf("no job of yours that is running or has lately ended is called %.80q; "+
		"rankrun ps --all lists them", name)
}

// One returns the running job that name means, or with no name the user's only one. If there is none, it returns one
// that has ended.
func (f Finder) One(name string) (Target, error) {
	targets := f.search(name, false)
	if len(targets) == 0 && !f.HostsNamed {
		if target, found := f.latestEnded(name); found {
			return target, nil
		}
	}
	switch {
	case len(targets) == 0 && name != "":
		return Target{}, unknownName(name)
	case len(targets) == 0:
		return Target{}, errors.New("no MPI job of yours was found; if one runs on other hosts, " +
			"name its scheduler's job id, or its hosts with --host, or ask where it was started")
	case len(targets) > 1:
		var listed []report.Listed
		for _, t := range targets {
			listed = append(listed, t.Listed)
		}
		return Target{}, fmt.Errorf("there are %d jobs; name one, as in: rankrun %s %s\n%s",
			len(targets), f.Subcommand, targets[0].Job, strings.TrimSpace(report.ListText(listed)))
	}
	return targets[0], nil
}

// search returns the jobs that name may mean. With forListing, all are returned with their details. Without it, the
// caller wants one job, and jobs are asked for their details only if that is needed to choose.
func (f Finder) search(name string, forListing bool) []Target {
	wantsOnlyJob := name == "" && !forListing
	candidates := f.candidates()
	targets := f.ownJobs(candidates, wantsOnlyJob)
	if !slices.ContainsFunc(targets, func(t Target) bool { return t.Job == name }) {
		targets = append(targets, f.foreignJobs(candidates, wantsOnlyJob)...)
	}
	var ids []string // of the batch jobs that name means, if the schedulers had to be asked
	if name != "" {
		all := targets
		targets = selectByName(slices.Clone(all), name)
		if len(targets) == 0 && !f.HostsNamed {
			targets, ids = selectByBatchJob(all, name)
		}
	}
	isCertain := len(targets) == 1 && (targets[0].candidate == nil || targets[0].isLocal)
	if forListing || !isCertain {
		targets = confirm(targets)
	}
	if len(targets) == 0 {
		targets = f.jobsElsewhere(name, ids)
	}
	return targets
}

// selectByName returns the targets that have a name, or if none has, those below the process with that pid.
func selectByName(targets []Target, name string) []Target {
	named := slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { return !t.hasName(name) })
	if len(named) > 0 {
		return named
	}
	return slices.DeleteFunc(targets, func(t Target) bool { return !t.isBelow(name) })
}

// selectByBatchJob returns the targets in the batch jobs that name means, such as the tasks of an array, and the ids
// that the schedulers give for it. A job that has no record here, as another user's has not, must be asked for its id.
func selectByBatchJob(targets []Target, name string) (selected []Target, ids []string) {
	var recorded, unrecorded []Target
	for _, t := range targets {
		if t.candidate != nil && t.candidate.Format == 0 {
			unrecorded = append(unrecorded, t)
		} else {
			recorded = append(recorded, t)
		}
	}
	ids = alloc.Meant(name)
	return slices.DeleteFunc(append(recorded, confirm(unrecorded)...), func(t Target) bool {
		return !alloc.IsCalled(t.Batch, name) && !slices.Contains(ids, t.Batch)
	}), ids
}
