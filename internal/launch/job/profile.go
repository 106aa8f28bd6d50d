package job

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/timeuse"
	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/report"
)

// This file makes the job's profiles. The callers of its functions contain any panic.

func (l *looks) profile(request profile.Request) *profile.Profile {
	return fleet.Profile(l.ask, l.target, msg.Profile{Request: request})
}

// profileFor has the hosts stop watching once the asker has gone.
func (l *looks) profileFor(asker context.Context, request profile.Request) *profile.Profile {
	token := rand.Uint64()
	stop := context.AfterFunc(asker, func() {
		hosts := fleetstate.HostsOf(l.target.Agents)
		l.ask(fleetstate.Query{Hosts: hosts, Same: &msg.EndWatch{Token: token}, Timeout: fleetstate.AnswerTimeout})
	})
	defer stop()
	return fleet.Profile(l.ask, l.target, msg.Profile{Request: request, Token: token})
}

// timeUse returns the main line of the whole run's profile, or "". If some ranks are waited for, it watches them for a
// moment in order to name their function.
func (l *looks) timeUse() string {
	const moment = 500 * time.Millisecond
	whole := l.profile(profile.Request{})
	if !timeuse.HasVerdict(whole) {
		return ""
	}
	if len(whole.WaitedFor) == 0 || whole.WaitedFor[0].Function != "" || whole.WaitedFor[0].Cause == profile.CPU {
		return whole.Summary
	}
	blame := whole.WaitedFor[0]
	for _, recent := range l.profile(profile.Request{Span: moment, Stacks: profile.WithoutStops}).WaitedFor {
		if recent.Cause == blame.Cause && recent.Ranks.Intersect(blame.Ranks) != nil {
			blame.Frame = recent.Frame
			break
		}
	}
	return timeuse.BlameSentence(blame)
}

// checkDenial watches for the rest of the time after which a rank that is denied its CPU draws a warning.
func (l *looks) checkDenial() (checked jobstate.DenialChecked) {
	const warnAfter, span = 30 * time.Second, 21 * time.Second
	_ = observe.Contain(func() { // Nobody has asked for this, so its failure is not worth a word.
		p := l.profile(profile.Request{Span: span})
		at := slices.IndexFunc(p.WaitedFor, func(b profile.Blame) bool { return !b.Moves && b.DeniedFor >= warnAfter })
		if at >= 0 {
			checked.Warning = timeuse.Warning(p, p.WaitedFor[at])
		}
	})
	return checked
}

// makeProfile makes the profile of the whole run, saves it where the user has asked, and leaves it for the job's
// record.
func (x *executor) makeProfile(e jobstate.MakeProfile) (made jobstate.ProfileMade) {
	made.Err = observe.Contain(func() {
		p := timeuse.Of(e.Input)
		if timeuse.HasVerdict(p) {
			made.Summary = p.Summary
		}
		if x.spec.PrintsProfile {
			made.Text = report.ProfileText(p)
		}
		x.keeper.setProfile(report.ShortProfileJSON(p, contact.MaxProfileSize))
		if e.MayBeKilled {
			go func() { _ = x.keep(x.record, nil) }() // If the home directory hangs, the job's end says so.
		}
		x.saveProfile(p)
	})
	return made
}

func (x *executor) saveProfile(p *profile.Profile) {
	saveAll("profile", reportPaths(x.spec.ProfileFiles, x.record), x.driver.Post, func(path string) error {
		return report.SaveProfile(path, p)
	})
}
