package job

import (
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/exit"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/words"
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
		j.stop(&msg.Stop{Settle: settle})
	}
}

func (j *job) stop(m *msg.Stop) {
	if !j.stopping {
		j.stopping, j.stoppedAt, j.finished = true, time.Now(), m.Finished
	}
	j.patient = m.Patient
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

// losePatience cuts short the time that a scheduler would leave the ranks.
func (j *job) losePatience() {
	if j.impatient = true; j.patient {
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
	if j.cause != nil {
		j.say("%s", j.lastWords())
	}
	if j.flush(); j.dropping && j.cause != nil {
		j.sayPastConsole(j.lastWords() + "\nSome output is lost, because nothing was reading it.")
	}
}

func (j *job) flush() {
	flushed := j.console.Flush()
	for done := false; !done && !j.dropping; {
		done = j.step(flushed)
	}
}

// sayPastConsole tries stderr, which may be as blocked as the console is.
func (j *job) sayPastConsole(text string) {
	written := make(chan struct{})
	go func() {
		_, _ = syscall.Write(2, []byte(words.Message(text))) // there is nowhere else to say it
		close(written)
	}()
	select {
	case <-written:
	case <-time.After(time.Second / 2):
	}
}
