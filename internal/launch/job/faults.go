package job

import (
	"cmp"
	"fmt"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

// A loss is the first host that the job has lost. Its reason may come a moment later than the news.
type loss struct {
	host    *host
	reason  string
	isCause bool // and not only something that befell a job that was ending
}

// quiet judges a link on which nothing comes. reporter is the node at its near end.
func (j *job) quiet(reporter *host, m *msg.Silent) {
	h, limit := j.hosts[m.Host], j.LinkTimeout
	if j.impatient { // whoever has interrupted the job will not wait that long
		limit = 5 * time.Second
	}
	switch {
	case limit == 0 || m.For < limit:
		h.doubted = h.doubted && m.For > 2*tree.HeartbeatInterval
	case j.impatient && (h.local || reporter == h): // its agent is silent, and that one's parent may know why
		j.giveUpOn(h)
	case m.Unreachable >= limit || j.impatient || j.stopping && !j.patient && !j.finished:
		j.order(reporter, &msg.Drop{Host: h.number})
		reason := "nothing has come from it for " + words.Duration(limit)
		if !j.impatient {
			reason += ", which is the --link-timeout"
		}
		j.linkEnded(reporter, &msg.Lost{Host: h.number, Reason: reason + h.through(reporter) + "\nIts ranks are ended too, if it still runs."})
	case m.Unreachable == 0 && !h.doubted:
		h.doubted = true
		j.say("the agent on %s has said nothing for %s, but its host answers, so the job goes on\n"+
			"The host may be overloaded. If the agent was stopped, resume it there with: pkill -CONT -x rankrun", h.name, words.Duration(limit))
	}
}

// through names the near end of a link, since either end may be at fault.
func (h *host) through(reporter *host) string {
	if reporter == nil || reporter == h {
		return ""
	}
	return fmt.Sprintf("\nIts link leads to %s, which still answers.", reporter.name)
}

// linkEnded takes the loss of a host's agent, or of its guard and so of all that lies behind that.
func (j *job) linkEnded(reporter *host, m *msg.Lost) {
	h := j.hosts[m.Host]
	hosts := []*host{h}
	for i := 0; i < len(hosts) && reporter != h; i++ {
		hosts = append(hosts, hosts[i].children...)
	}
	// An agent's link ends after its Done. A guard's lasts as long as the job.
	matters := reporter != h && !h.local && !j.stopping
	for _, behind := range hosts {
		matters = matters || !behind.over
	}
	if matters {
		j.lose(h, m.Reason)
	}
	if m.Reason != "" {
		for _, behind := range hosts {
			j.retire(behind)
		}
	}
}

// lose ends the job over a host. It tells of the first, even while the job ends: that host's last output is lost with it.
func (j *job) lose(h *host, reason string) {
	if j.loss != nil {
		if j.loss.host == h {
			j.loss.reason = cmp.Or(j.loss.reason, reason)
		}
		return
	}
	consequence := j.aborted != nil && j.aborted.code == lostPeer
	if j.loss, j.aborted = (&loss{h, reason, j.cause == nil || consequence}), nil; j.loss.isCause {
		j.cause = &exit.Error{Status: exit.Failure}
	}
	switch {
	case j.patient: // the scheduler has begun to kill, and we must sweep before it kills us
		j.stop(&msg.Stop{Now: true})
	case !j.stopping:
		j.stop(&msg.Stop{})
	}
}

// lastWords returns why the job has failed, or "".
func (j *job) lastWords() string {
	switch {
	case j.loss == nil && j.cause == nil:
		return ""
	case j.loss == nil:
		return j.cause.Text
	}
	text := "lost " + j.loss.host.name + ": " + cmp.Or(j.loss.reason, "the connection to its agent has closed")
	if j.loss.isCause {
		return text
	}
	return j.cause.Text + "\nLater: " + text
}
