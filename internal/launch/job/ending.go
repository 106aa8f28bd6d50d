package job

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/system/hung"
)

const (
	// settleAfterFailure lets the other ranks print why they fail too, such as a usage text.
	settleAfterFailure = 200 * time.Millisecond
	// settleAfterFinish lets what ranks left in the background, such as tee, end by itself.
	settleAfterFinish = 2 * time.Second
)

// An ending is how far the end of a job has come.
type ending struct {
	cause     *exit.Error // the first failure
	loss      *loss
	stopping  bool
	stoppedAt time.Time
	finished  bool // all ranks have ended by themselves
	timedOut  bool // it ends once it has been looked at
	patient   bool // the scheduler sets the deadline
	impatient bool // a signal or the time limit has come, so a blocked reader is not waited for
	aborted   *abort
	lingered  time.Duration
}

// fail ends the job. Only the first cause counts, so our own kills cannot mask it.
func (j *job) fail(cause *exit.Error, settle time.Duration) {
	switch {
	case j.cause == nil:
		j.cause = cause
	case !j.stopping && cause.Text != j.cause.Text: // the first did not end the job
		j.cause = exit.Errorf(j.cause.Status, "%s\nLater: %s", j.cause.Text, cause.Text)
	}
	if !j.stopping {
		j.stop(&msg.Stop{Delay: settle, SkipSurveys: j.timedOut})
	}
}

func (j *job) stop(m *msg.Stop) {
	if !j.stopping {
		j.stopping, j.stoppedAt, j.finished = true, time.Now(), m.Finished
	}
	j.patient = m.AwaitScheduler
	var agents []int
	for _, h := range j.hosts {
		if !h.welcomed { // it has nothing to end, and leaves when its link closes
			j.retire(h)
		} else if !h.over {
			agents = append(agents, h.number)
		}
	}
	j.hub.Send(m, agents...)
}

// losePatience cuts short the time that a scheduler would leave the ranks, and sets the deadline.
func (j *job) losePatience() {
	j.impatient = true
	j.setDeadline()
	if j.patient {
		j.stop(&msg.Stop{})
	}
}

func (j *job) status() int {
	if j.cause == nil {
		return 0
	}
	return j.cause.Status
}

// watchEnding runs once a beat. It gives up on a blocked reader, and reports hosts that are slow to finish.
func (j *job) watchEnding() {
	const readerPatience, hostPatience = 2 * time.Second, 30 * time.Second
	j.checkEmptied()
	switch blocked := j.console.Blocked(); {
	case !j.stopping:
	case j.impatient && blocked > readerPatience:
		j.dropOutput()
	case blocked == 0:
		if j.lingered += time.Second; j.lingered == j.Grace.Truncate(time.Second)+hostPatience {
			var names []string
			for _, h := range j.hosts {
				if !h.over {
					names = append(names, h.name)
				}
			}
			if j.patient {
				j.say("ranks on %s still run after SIGTERM; in a batch job they have until the scheduler kills them, or rankrun receives SIGINT", words.List(names))
			} else {
				j.say("the job has ended, and is still sending output or removing its files on %s", words.List(names))
			}
		}
	}
}

// report prints the last of the output and then the job's last words.
func (j *job) report() {
	j.flush()
	select {
	case failure := <-j.console.Failed():
		j.fail(failure, 0)
	default:
	}
	j.reportLoners()
	j.compareBuilds()
	if !j.due.IsZero() {
		j.ownPaths = hung.Paths()
	}
	last := ""
	if j.cause != nil {
		last = words.Message(j.lastWords() + j.whatWasGivenUp())
		j.console.Print(last)
	}
	j.flush()
	if j.dropping && j.cause != nil {
		j.reportPastConsole(last)
	}
}

// flush waits for the console to write all that it holds. Past the deadline, it waits only a moment.
func (j *job) flush() {
	flushed := j.console.Flush()
	for !j.dropping && !j.overdue {
		if j.step(flushed) {
			return
		}
	}
	if !j.dropping && !hung.Finishes(exitTimeout/8, func() { <-flushed }) {
		j.dropOutput()
	}
}

// reportPastConsole prints rankrun's own messages that wait behind blocked output.
// It renews the last one, queued, with what is known now.
func (j *job) reportPastConsole(queued string) {
	j.ownPaths = hung.Paths()
	last, lost := j.lastWords()+j.whatWasGivenUp(), "\nSome output is lost, because nothing was reading it."
	if len(j.ownPaths) > 0 {
		lost = "\nSome output is lost."
	}
	earlier := slices.DeleteFunc(j.console.TakeUnprinted(), func(text string) bool { return text == queued })
	sayPastConsole(strings.Join(earlier, "") + words.Message(last+lost))
}

// sayPastConsole tries stderr, which may be as blocked as the console is.
func sayPastConsole(text string) {
	hung.Finishes(exitTimeout/4, func() {
		_, _ = syscall.Write(2, []byte(text)) // there is nowhere else to say it
	})
}
