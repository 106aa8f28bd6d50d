package fleetstate

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/ending"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file handles links that fall silent or end.

// links decides what it means when a link is silent or has ended.
//
// The reporter is the node at the link's upper end, and nil for the launcher. A guard that reports on its own host
// means the link to its agent.
type links struct {
	*Fleet
	giveUp *giveUp
}

// silent takes the report, once for each heartbeat, that nothing comes on a link. A host whose kernel still answers
// is only stopped or busy, so it is not counted as lost while the job runs.
func (l *links) silent(reporter *Host, m *msg.Silent) {
	const timeoutWhenInterrupted = 5 * time.Second // whoever has interrupted the job will not wait for --link-timeout
	const newSilence = 2 * time.Second             // the length of a silence at its first report
	h, phase := l.Roster.Hosts[m.Host], l.Ending.Phase()
	timeout := l.Options.LinkTimeout
	if phase.IsInterrupted() {
		timeout = timeoutWhenInterrupted
	}
	switch {
	case timeout == 0 || m.For < timeout:
		if m.For <= newSilence {
			h.silenceReported = false
		}
	case phase.IsInterrupted() && (h.IsLocal || reporter == h): // the agent's parent can find out what blocks it
		l.giveUp.onHost(h)
	case m.Unreachable >= timeout || phase.IsInterrupted() || phase == ending.Failing:
		l.drop(reporter, h, timeout)
	case m.Unreachable == 0 && !h.silenceReported && !l.suspension.explainsSilence(l.Queue.Now):
		h.silenceReported = true
		l.Print.Always("rankrun's helper process on %s has said nothing for %s, "+
			"but its host answers, so the job goes on\n"+
			"The host may be overloaded. If that process was stopped, resume it there with: pkill -CONT -x rankrun",
			h.Name, words.Duration(timeout))
	}
}

// drop closes a link that has been silent for too long.
func (l *links) drop(reporter, h *Host, timeout time.Duration) {
	l.orderNode(reporter, &msg.Drop{Host: h.Number})
	reason := "nothing has come from it for " + words.Duration(timeout)
	if !l.Ending.Phase().IsInterrupted() {
		reason += ", which is the --link-timeout"
	}
	if reporter != nil && reporter != h { // either end may be at fault
		reason += fmt.Sprintf("\nIts link leads to %s, which still answers.", reporter.Name)
	}
	l.lost(reporter, &msg.Lost{Host: h.Number, Reason: reason + "\nIts ranks are ended too, if it still runs."})
}

// lost takes the end of the link to an agent, or to a guard and so to all hosts below that.
func (l *links) lost(reporter *Host, m *msg.Lost) {
	h := l.Roster.Hosts[m.Host]
	cutOff := []*Host{h}
	if reporter != h {
		cutOff = h.subtree()
	}
	// It is normal for an agent's link to end after its Done. A guard's link should last as long as the job runs.
	guardLeftEarly := reporter != h && !h.IsLocal && !l.Ending.IsStopping()
	if guardLeftEarly || slices.ContainsFunc(cutOff, func(h *Host) bool { return !h.ended }) {
		l.Ending.LoseHost(h.Number, h.Name, m.Reason)
	}
	if m.Reason != "" { // the second of the two reports, which the last message has to wait for
		for _, h := range cutOff {
			l.Roster.end(h)
		}
	}
}
