// Package find finds the job that a user means, whoever has started it, and looks at it.
package find

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A Finder holds what the command line has to say about other hosts.
type Finder struct {
	Shell      remote.Shell
	HomeHangs  bool
	HostsNamed bool // the user has said where another launcher's ranks are
	// HostsOf returns the hosts that a process's allocation names, and if it is a launcher, its arguments.
	HostsOf func(pid int, isLauncher bool) alloc.Listing
	// Visit runs visitor while agents stand on some hosts. It takes over the process's children, so a process may call it once.
	Visit func(alloc.Listing, func(job.Visit)) error
	// Warn tells the user what could not be searched.
	Warn func(text string)
}

// A Target is a job that can be looked at.
type Target struct {
	report.Listed
	Look func(contact.Question) (*evidence.Snapshot, error)

	aliases []string // further names for it
	local   bool     // its Pid is one of this host's
	lead    *contact.Candidate
}

func (t Target) isCalled(name string) bool {
	return t.Job == name || alloc.IsCalled(t.Batch, name) || t.local && strconv.Itoa(t.Pid) == name || slices.Contains(t.aliases, name)
}

// isBelow reports whether name is the pid of a script or a wrapper around the job's launcher.
func (t Target) isBelow(name string) bool {
	pid, err := strconv.Atoi(name)
	return err == nil && t.local && slices.Contains(proc.AncestorsOf(t.Pid), pid)
}

// All returns the jobs that name may mean, or with no name all of the user's.
func (f Finder) All(name string) ([]Target, error) { return f.search(name, true) }

// One returns the job that name means, or with no name the user's only one.
func (f Finder) One(name string) (Target, error) {
	targets, err := f.search(name, false)
	switch {
	case err != nil:
		return Target{}, err
	case len(targets) == 0:
		return Target{}, errors.New("no MPI job of yours was found; if one runs on other hosts, name its scheduler's job id, or its hosts with --host, or ask where it was started")
	case len(targets) > 1:
		var listed []report.Listed
		for _, t := range targets {
			listed = append(listed, t.Listed)
		}
		return Target{}, fmt.Errorf("there are %d jobs; name one, as in: rankrun why %s\n%s", len(targets), targets[0].Job, strings.TrimSpace(report.ListText(listed)))
	}
	return targets[0], nil
}

func (f Finder) leads() []contact.Candidate {
	const missed = "jobs that were started on other hosts may be missed, since "
	if f.HomeHangs {
		f.Warn(missed + "the home directory does not answer")
		return contact.LocalCandidates()
	}
	leads, err := contact.Candidates()
	if err != nil {
		f.Warn(missed + err.Error())
	}
	return leads
}

// search asks rankrun's jobs who they are only if that is wanted, or needed to choose.
func (f Finder) search(name string, wantsCards bool) ([]Target, error) {
	leads := f.leads()
	all := f.own(leads, name == "" && !wantsCards)
	if !slices.ContainsFunc(all, func(t Target) bool { return t.Job == name }) {
		all = append(all, f.foreign(leads, name == "" && !wantsCards)...)
	}
	targets := slices.DeleteFunc(slices.Clone(all), func(t Target) bool { return name != "" && !t.isCalled(name) })
	if len(targets) == 0 {
		targets = slices.DeleteFunc(all, func(t Target) bool { return !t.isBelow(name) })
	}
	if wantsCards || len(targets) != 1 || targets[0].lead != nil && !targets[0].local {
		targets = f.confirm(targets)
	}
	if len(targets) == 0 {
		targets = f.elsewhere(name)
	}
	if len(targets) == 0 && name != "" {
		return nil, fmt.Errorf("no job of yours that is running is called %.80q; rankrun ps lists them", name)
	}
	return targets, nil
}

// own returns rankrun's jobs. With preferCards, those that another home directory has started count only if there are no others.
func (f Finder) own(leads []contact.Candidate, preferCards bool) (targets []Target) {
	preferCards = preferCards && slices.ContainsFunc(leads, func(l contact.Candidate) bool { return l.Format > 0 && l.IsHere() })
	for _, l := range leads {
		if preferCards && l.Format == 0 {
			continue
		}
		targets = append(targets, Target{Listed: listedOf(l.JobRecord), local: l.IsHere(), lead: &l, Look: func(question contact.Question) (*evidence.Snapshot, error) {
			answer, err := l.Ask(question, f.Shell)
			var snapshot *evidence.Snapshot
			if err == nil {
				snapshot, err = report.ReadEvidence(answer)
			}
			if err != nil {
				return nil, fmt.Errorf("cannot look at job %s: %w", l.Job, err)
			}
			return snapshot, nil
		}})
	}
	return targets
}

func listedOf(c contact.JobRecord) report.Listed {
	return report.Listed{Job: c.Job, Program: c.Program, Launcher: "rankrun", Host: c.Host, Pid: c.Pid, Batch: c.Batch, Size: c.Ranks, Started: c.Started}
}

// confirm leaves out the jobs that have ended without removing their cards, and removes those.
func (f Finder) confirm(targets []Target) []Target {
	const atOnce = 16
	var asking sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	for i, t := range targets {
		if t.lead == nil {
			continue
		}
		turns <- struct{}{}
		asking.Go(func() {
			defer func() { <-turns }()
			card := t.lead.JobRecord
			answer, err := t.lead.Ask(contact.Who, f.Shell)
			switch err = cmp.Or(err, json.Unmarshal([]byte(answer), &card)); {
			case errors.Is(err, contact.ErrEnded):
				t.lead.Forget()
				targets[i].Job = ""
			case err != nil:
				targets[i].Trouble = err.Error()
			default:
				targets[i].Listed = listedOf(card)
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(targets, func(t Target) bool { return t.Job == "" })
}
