package job

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// After a signal or the time limit, rankrun exits within 15 s, whatever hangs. These are the parts of
// that time, in order. A longer --grace adds to it. No deadline is set for a job that ends by itself.
const (
	lookTimeout    = 7 * time.Second // for the last look at the job
	usualGrace     = 2 * time.Second
	cleanUpTimeout = 2 * time.Second // for the hosts to send their last output and remove their files
	giveUpTimeout  = time.Second     // for the guards to say what their agents are blocked on
	exitTimeout    = 2 * time.Second // for the last message, and for killing what is left
)

// A deadline is when a job stops waiting for its hosts, its reports and its output.
type deadline struct {
	due      time.Time // zero if there is none
	overdue  bool      // nothing is waited for any more
	givenUp  []*host
	ownPaths []string // the files that this process was blocked on at the end
}

// setDeadline leaves the job time for a last look, the grace period and its clean-up.
func (j *job) setDeadline() {
	j.endWithin(lookTimeout + max(j.Grace, usualGrace) + cleanUpTimeout)
}

// endWithin sets the deadline, unless an earlier one is set.
func (j *job) endWithin(d time.Duration) {
	if due := time.Now().Add(d); j.due.IsZero() || due.Before(j.due) {
		j.due = due
		j.after(d, j.expire)
	}
}

// exitBy returns when the process is to exit. The job must have a deadline.
func (j *job) exitBy() time.Time { return j.due.Add(giveUpTimeout + exitTimeout) }

// checkEmptied sets the deadline of a batch job that has had TERM, once no rank needs time for a checkpoint.
func (j *job) checkEmptied() {
	if j.patient && !slices.ContainsFunc(j.hosts, func(h *host) bool { return !h.over && !h.emptied }) {
		j.endWithin(lookTimeout + cleanUpTimeout)
	}
}

func (j *job) expire() {
	for _, h := range j.hosts {
		j.giveUpOn(h)
	}
	j.after(giveUpTimeout, func() {
		j.overdue = true
		for _, h := range j.hosts {
			j.retire(h)
		}
	})
}

// giveUpOn has the agent of a host killed by its parent, which first finds out what it is blocked on.
func (j *job) giveUpOn(h *host) {
	if h.over || h.abandoned {
		return
	}
	h.abandoned, j.givenUp = true, append(j.givenUp, h)
	if !h.local {
		j.hub.Send(&msg.GiveUp{}, h.number)
		return
	}
	go func() {
		paths := hung.PathsBelow()
		j.within(func() { j.gaveUp(h, paths) })
		j.starter.Handle(&msg.Drop{Host: h.number})
	}()
}

func (j *job) gaveUp(h *host, paths []string) {
	h.blockedOn = paths
	j.retire(h)
}

// whatWasGivenUp returns further lines for the job's last message.
func (j *job) whatWasGivenUp() string {
	const mostHosts, slowStart = 3, 2 * time.Second
	var text strings.Builder
	var unexplained, starting []string
	for i, h := range j.givenUp {
		if len(h.blockedOn) > 0 && i-len(unexplained) < mostHosts {
			fmt.Fprintf(&text, "\nGave up on %s, where it waited for %s.", h.name, hung.Describe(h.blockedOn))
		} else {
			unexplained = append(unexplained, h.name)
		}
	}
	if unexplained != nil {
		fmt.Fprintf(&text, "\nGave up on %s, where the job has not ended in time; processes or files may be left there.",
			words.List(unexplained))
	}
	for _, h := range j.hosts {
		if !h.welcomed && h.stage != "" {
			starting = append(starting, fmt.Sprintf("%s (%s)", h.name, h.stage))
		}
	}
	if starting != nil && !j.due.IsZero() && j.stoppedAt.Sub(j.began) > slowStart {
		fmt.Fprintf(&text, "\nGave up starting on %s.", words.List(starting))
	}
	if len(j.ownPaths) > 0 {
		fmt.Fprintf(&text, "\nGave up on %s.", hung.Describe(j.ownPaths))
	}
	return text.String()
}
