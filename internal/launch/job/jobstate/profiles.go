package jobstate

import (
	"time"

	"github.com/rankrun/rankrun/internal/launch/fleet/ending"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file decides when the job is profiled unasked: once at its end, and when a rank seems to be denied its CPU.

// profiles holds the launcher back until the last profile has been made.
type profiles struct {
	shared
	reports *reports

	isLastDecided bool
	isPending     bool
	text          string // of the last profile, until it is printed

	isCheckingDenial bool // It stays set once the user has been warned.
	nextDenialCheck  time.Time
	denialPause      time.Duration
}

// askForLast must come before the hosts are told to stop. A short job is spared the cost, unless the user has asked.
func (p *profiles) askForLast() {
	const minRun, maxForLines, runPerLines = time.Second, time.Second, 100
	const minForLines = 20 * time.Millisecond // Each host starts an unwinder for them, which takes about this long.
	target, ran := p.reports.target, p.Queue.Since(p.reports.launchedAt)
	isFirst := !p.isLastDecided
	p.isLastDecided = true
	if !isFirst || target == nil || ran < minRun && !p.rankOptions.Profile {
		return
	}
	question := msg.Profile{Request: profile.Request{Lines: min(ran/runPerLines, maxForLines)}, IsLast: true}
	switch {
	case p.rankOptions.Profile:
		question.Lines = maxForLines
	case question.Lines < minForLines:
		question.Lines = 0
	}
	began := p.Queue.Now
	p.isPending = true
	p.Questions.Ask(target.ProfileQuery(question), func(answers []fleetstate.Answer) {
		input := target.ProfileInput(answers, 0, began, p.Queue.Now)
		if p.isPending = input.Hosts != nil || p.rankOptions.Profile; p.isPending {
			p.Queue.Add(MakeProfile{Input: input, MayBeKilled: p.Ending.Phase() == ending.AwaitingScheduler})
		}
	})
}

// noteDenied has the job watched, unless that has lately shown nothing to warn of.
func (p *profiles) noteDenied() {
	if !p.isCheckingDenial && !p.Ending.IsStopping() && !p.Queue.Now.Before(p.nextDenialCheck) {
		p.isCheckingDenial = true
		p.Queue.Add(CheckDenial{})
	}
}

// handle takes an event that concerns a profile, and reports whether e was one.
func (p *profiles) handle(e step.Event) bool {
	const minPause, maxPause = 5 * time.Second, 10 * time.Minute
	switch e := e.(type) {
	case ProfileMade:
		p.isPending, p.text = false, e.Text
		p.reports.noteFault(e.Err)
		p.reports.timeUse = e.Summary
		if p.Ending.Phase() == ending.AwaitingScheduler { // The scheduler may kill the launcher before the ranks end.
			p.print()
		}
	case DenialChecked:
		if e.Warning != "" && !p.Ending.IsStopping() {
			p.Print.Always("%s", e.Warning)
		}
		p.denialPause = min(max(4*p.denialPause, minPause), maxPause)
		p.isCheckingDenial, p.nextDenialCheck = e.Warning != "", p.Queue.Now.Add(p.denialPause)
	default:
		return false
	}
	return true
}

func (p *profiles) print() {
	if p.text != "" {
		p.Queue.Add(step.Print{Text: "rankrun: " + p.text})
		p.text = ""
	}
}
