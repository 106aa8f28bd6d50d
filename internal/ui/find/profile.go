package find

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/inspect/usage"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/timeuse"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/report"
)

// This file gets the profile of each kind of job.

// A Watcher watches a job for one span after another, for as long as take returns true. A span of 0 stands for the
// whole run so far. Of a job that has ended it gives what was kept, once.
type Watcher func(span time.Duration, take func(*profile.Profile) (goOn bool)) error

func (f Finder) ownWatcher(c contact.Candidate) Watcher {
	return func(span time.Duration, take func(*profile.Profile) bool) error {
		for {
			answer, err := c.Ask(job.Profile.For(span), f.Shell)
			if errors.Is(err, contact.ErrEnded) {
				return f.watchJustEnded(c.Job, take)
			}
			var p *profile.Profile
			if err == nil {
				p, err = report.ReadProfile(answer)
			}
			if errors.Is(err, report.ErrNoProfile) {
				err = errors.New("it was started by an older rankrun, which takes no samples")
			}
			if err != nil {
				return fmt.Errorf("cannot profile job %s: %w", c.Job, err)
			}
			if !take(p) {
				return nil
			}
		}
	}
}

// watchJustEnded waits for the record of a job that has begun to end.
func (f Finder) watchJustEnded(id string, take func(*profile.Profile) bool) error {
	const timeout, pause = 15 * time.Second, 200 * time.Millisecond
	for began := time.Now(); time.Since(began) < timeout && !f.HomeHangs; time.Sleep(pause) {
		if ended := f.Ended(id, nil); len(ended) > 0 && !ended[0].End.IsKilledOutright {
			f.Warn("the job has ended while it was watched, so this is what was kept of its whole run")
			return ended[0].Watch(0, take)
		}
	}
	return fmt.Errorf("job %s has ended while it was watched, and has left no record", id)
}

func endedWatcher(r contact.EndedRecord) Watcher {
	return func(_ time.Duration, take func(*profile.Profile) bool) error {
		_, text, err := r.Contents()
		switch {
		case err == nil && text == "" && r.Ended.IsZero():
			err = errors.New("it was killed outright, before it could keep one")
		case err == nil && text == "":
			err = errors.New("none is kept of a job whose ranks have run for less than a second")
		}
		var p *profile.Profile
		if err == nil {
			p, err = report.ReadProfile(text)
		}
		if err != nil {
			return fmt.Errorf("there is no profile of job %s: %w", r.Job, err)
		}
		take(p)
		return nil
	}
}

// watch samples another launcher's job from this process if all its ranks are here, and else through a fleet.
func (j foreignJob) watch(span time.Duration, take func(*profile.Profile) bool) error {
	if span == 0 {
		return errors.New("rankrun has not started this job, so it has no samples of its past; give --for a time")
	}
	request := profile.Request{Span: span, Stacks: profile.AnyMeans}
	if part := j.localPart; part.Key != "" && part.Ranks.Len() >= part.Size {
		return j.watchHere(request, take)
	}
	config, err := j.FleetOn(j.hosts())
	if err != nil {
		return err
	}
	err, status := fleet.Visit(config, func(hosts fleet.Hosts) error {
		parts, err := j.choose(hosts.ListJobs())
		if err != nil {
			return err
		}
		subject := j.subject(parts)
		return watchUntilEnd(take, func() *profile.Profile {
			return hosts.Profile(subject, msg.Profile{Request: request, Foreign: parts[0].Key})
		})
	})
	if status != 0 {
		return errors.New("the job's hosts could not be looked at")
	}
	return err
}

func (j foreignJob) subject(parts []jobinfo.ForeignJob) profile.Subject {
	s := profile.Subject{Job: j.target().Job, Program: parts[0].Program, Launcher: parts[0].Launcher, Hosts: len(parts)}
	for _, part := range parts {
		s.Size = max(s.Size, part.Size)
	}
	return s
}

func (j foreignJob) watchHere(request profile.Request, take func(*profile.Profile) bool) error {
	watch := survey.Attach(j.localPart.Key, nil)
	defer watch.Close()
	sampler := usage.Attach(watch, func() {})
	defer sampler.Close()
	return watchUntilEnd(take, func() *profile.Profile {
		in := timeuse.Input{Subject: j.subject([]jobinfo.ForeignJob{j.localPart}), Asked: time.Now()}
		if samples := sampler.Answer(context.Background(), request); samples != nil {
			samples.Host, _ = os.Hostname() // it is only shown
			in.Hosts = []*profile.Samples{samples}
		}
		in.Answered, in.Subject.Time = time.Now(), time.Now()
		return timeuse.Of(in)
	})
}

func watchUntilEnd(take func(*profile.Profile) bool, watch func() *profile.Profile) error {
	for {
		p := watch()
		if len(p.Ranks) == 0 {
			return errors.New("no rank of the job could be sampled; it may have ended")
		}
		if !take(p) {
			return nil
		}
	}
}
