package find

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file gathers the evidence about another launcher's job.

func (j foreignJob) look(question contact.Question) (*evidence.Snapshot, error) {
	j.stacks = evidence.AllStacks
	if question == job.Stacks {
		j.stacks = evidence.AllThreads
	}
	if part := j.localPart; part.Key != "" && part.Ranks.Len() >= part.Size {
		return j.lookHere()
	}
	config, err := j.FleetOn(j.hosts())
	if err != nil {
		return nil, err
	}
	type result struct {
		snapshot *evidence.Snapshot
		err      error
	}
	r, status := fleet.Visit(config, func(hosts fleet.Hosts) (r result) {
		r.snapshot, r.err = j.lookThrough(hosts)
		return r
	})
	if status != 0 {
		return nil, errors.New("the job's hosts could not be looked at")
	}
	return r.snapshot, r.err
}

// lookHere surveys a job whose ranks are all on this host, with no agent.
func (j foreignJob) lookHere() (*evidence.Snapshot, error) {
	watch := survey.Attach(j.localPart.Key, nil)
	defer watch.Close()
	hostname, _ := os.Hostname() // it is only shown
	surveyHere := func(question msg.Survey) *evidence.Snapshot {
		snapshot := &evidence.Snapshot{Time: time.Now()}
		if host := watch.Survey(context.Background(), hostname, &question).Host; host.Ranks != nil {
			snapshot.Hosts = append(snapshot.Hosts, host)
		}
		return snapshot
	}
	return j.observe([]jobinfo.ForeignJob{j.localPart}, nil, surveyHere, nil)
}

func (j foreignJob) lookThrough(hosts fleet.Hosts) (*evidence.Snapshot, error) {
	all, gaps := hosts.ListJobs()
	parts, err := j.choose(all, gaps)
	if err != nil {
		return nil, err
	}
	return j.observe(parts, gaps, hosts.Survey, hosts.CheckStuck)
}

// choose returns the parts that are this job's, among those of all jobs on its hosts.
func (j foreignJob) choose(parts []jobinfo.ForeignJob, gaps []evidence.Gap) ([]jobinfo.ForeignJob, error) {
	key := cmp.Or(j.localPart.Key, j.namedKey)
	batch := cmp.Or(j.listing.ID, alloc.JobID(survey.EnvOf(j.launcher.Pid)))
	parts = slices.DeleteFunc(parts, func(part jobinfo.ForeignJob) bool {
		if key != "" {
			return part.Key != key
		}
		return batch != "" && part.Batch != "" && !alloc.IsCalled(part.Batch, batch)
	})
	parts = prefer(parts, j.owns)
	parts = prefer(parts, func(part jobinfo.ForeignJob) bool {
		return alloc.IsLauncher(part.Launcher) == alloc.IsLauncher(j.launcher.Name)
	})

	var names []string
	isNamed := map[string]bool{}
	for _, part := range parts {
		if !isNamed[part.Key] {
			isNamed[part.Key] = true
			names = append(names, fmt.Sprintf("%s (%s)", part.Key, part.Program))
		}
	}
	switch len(names) {
	case 0:
		return nil, j.noRanksError(gaps)
	case 1:
		return parts, nil
	}
	return nil, fmt.Errorf("those hosts run several jobs: %s; name one, and its hosts with --host", words.List(names))
}

// prefer returns the parts that pass a test, or all if none does.
func prefer(parts []jobinfo.ForeignJob, passes func(jobinfo.ForeignJob) bool) []jobinfo.ForeignJob {
	if !slices.ContainsFunc(parts, passes) {
		return parts
	}
	return slices.DeleteFunc(parts, func(part jobinfo.ForeignJob) bool { return !passes(part) })
}

func (j foreignJob) noRanksError(gaps []evidence.Gap) error {
	const maxGaps = 3
	text := "no MPI rank of yours was found on the job's hosts; if they are elsewhere, name their hosts with --host"
	if owner := j.listing.OtherUser; owner != "" {
		text = fmt.Sprintf("job %s is %s's, and none of its ranks could be looked at; ask as that user:\n"+
			"  sudo -iu %[2]s rankrun %[3]s %[1]s", j.listing.ID, owner, j.Subcommand)
	}
	for _, gap := range gaps[:min(len(gaps), maxGaps)] {
		text += "\n" + gap.Text
	}
	return errors.New(text)
}

// observe takes a look at the job that parts make up. checkHosts may be nil.
func (j foreignJob) observe(
	parts []jobinfo.ForeignJob, gaps []evidence.Gap,
	takeSurvey func(msg.Survey) *evidence.Snapshot, checkHosts func(*diagnose.Diagnosis) []string,
) (*evidence.Snapshot, error) {
	var size int
	var found idset.Set
	for _, part := range parts {
		lastRank := part.Ranks[len(part.Ranks)-1].Hi
		size = max(size, part.Size, lastRank+1)
		found = found.Union(part.Ranks)
	}
	if missing := idset.Range(0, size-1).Without(found); missing != nil {
		const text = "not found: they have ended, or are on other hosts, which --host can name"
		gaps = append(gaps, evidence.Gap{Ranks: missing, Text: text})
	}

	var inconsistency error
	observer := observe.Observer{Check: checkHosts}
	observer.Survey = func(_ evidence.Scope, stacks evidence.Stacks) *evidence.Snapshot {
		s := takeSurvey(msg.Survey{Stacks: stacks, Foreign: parts[0].Key})
		s.Job, s.Program, s.Launcher = j.target().Job, parts[0].Program, parts[0].Launcher
		s.Size, s.Gaps = size, gaps
		inconsistency = s.Check()
		if inconsistency != nil {
			s.Hosts = nil
		}
		return s
	}
	d, err := observer.Look(j.stacks)
	if inconsistency != nil {
		return nil, fmt.Errorf("the ranks that were found are not those of one job: %w", inconsistency)
	}
	if err != nil {
		return nil, err
	}
	return d.Evidence, nil
}
