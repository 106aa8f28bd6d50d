package fleetstate

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/ending"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file bounds the time that an ending job waits for its hosts and for the reader of its output.

// giveUp deals with hosts and readers that are slow to finish once the job is ending. Without a deadline it only
// reports them. At the deadline it has their agents killed, and then stops waiting for anything.
type giveUp struct {
	*Fleet
	waited    time.Duration // for the hosts, not counting the time in which the console was blocked
	hosts     []*Host       // that have been given up on
	isOverdue bool          // nothing is waited for any more
}

// giveUpTimedOut says that the guards have had their time to answer GiveUp.
type giveUpTimedOut struct{ step.IsEvent }

func (g *giveUp) tick(outputBlocked time.Duration) {
	const readerTimeout, reportAfter = 2 * time.Second, 30 * time.Second
	phase := g.Ending.Phase()
	if !phase.IsStopping() {
		return
	}
	if !slices.ContainsFunc(g.Roster.Hosts, func(h *Host) bool { return !h.ended && !h.hasNoProcesses }) {
		g.Ending.NoProcessesLeft()
	}
	switch {
	case phase.IsInterrupted() && outputBlocked > readerTimeout:
		g.Output.drop()
	case outputBlocked == 0:
		g.waited += TickInterval
		if g.waited == g.Options.Grace.Truncate(TickInterval)+reportAfter {
			g.reportSlowHosts()
		}
	}
}

func (g *giveUp) reportSlowHosts() {
	var names []string
	for _, h := range g.Roster.Hosts {
		if !h.ended {
			names = append(names, h.Name)
		}
	}
	if g.Ending.Phase() == ending.AwaitingScheduler {
		g.Print.Always("ranks on %s still run after SIGTERM; in a batch job they have until the scheduler kills them, "+
			"or rankrun receives SIGINT", words.List(names))
	} else {
		g.Print.Always("the job has ended, and is still sending output or removing its files on %s", words.List(names))
	}
}

func (g *giveUp) atDeadline() {
	for _, h := range g.Roster.Hosts {
		g.onHost(h)
	}
	g.Queue.After(ending.GiveUpTimeout, giveUpTimedOut{})
}

// onHost has a host's agent killed by its parent, which first finds out what the agent is blocked on.
func (g *giveUp) onHost(h *Host) {
	if h.ended || h.givenUp {
		return
	}
	h.givenUp = true
	g.hosts = append(g.hosts, h)
	if h.IsLocal {
		g.Queue.Add(KillLocalAgent{Host: h.Number})
	} else {
		g.Queue.Send(&msg.GiveUp{}, h.Number)
	}
}

func (g *giveUp) stopWaiting() {
	g.isOverdue = true
	for _, h := range g.Roster.Hosts {
		g.Roster.end(h)
	}
}

// summary returns further lines for the job's last message. ownPaths are the files that the launcher is blocked on.
func (g *giveUp) summary(ownPaths []string) string {
	const maxExplained, slowStart = 3, 2 * time.Second
	var text strings.Builder
	var unexplained []string
	explained := 0
	for _, h := range g.hosts {
		if len(h.blockedOn) == 0 || explained == maxExplained {
			unexplained = append(unexplained, h.Name)
			continue
		}
		explained++
		fmt.Fprintf(&text, "\nGave up on %s, where it waited for %s.", h.Name, words.Unanswering(h.blockedOn))
	}
	if unexplained != nil {
		fmt.Fprintf(&text, "\nGave up on %s, where the job has not ended in time; "+
			"processes or files may be left there.", words.List(unexplained))
	}
	starting := g.Roster.starting()
	if starting != nil && g.Ending.HasDeadline() && g.Ending.StoppedAt().Sub(g.Began) > slowStart {
		fmt.Fprintf(&text, "\nGave up starting on %s.", words.List(starting))
	}
	if len(ownPaths) > 0 {
		fmt.Fprintf(&text, "\nGave up on %s.", words.Unanswering(ownPaths))
	}
	return text.String()
}
