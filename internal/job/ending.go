package job

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/exit"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/proc"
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
	cause        *exit.Error // the first failure
	stopping     bool
	lostHost     bool
	impatient    bool // a signal or the time limit has come, so a blocked reader is not waited for
	aborted      *abort
	interrupted  time.Time
	lingered     time.Duration
	cancelStarts context.CancelFunc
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
	j.stopping = true
	j.cancelStarts()
	for _, h := range j.hosts {
		if h.hello != nil && !h.over { // the others are stopped when they say Hello
			j.hub.Send(m, h.number)
		}
	}
}

func (j *job) status() int {
	if j.cause == nil {
		return 0
	}
	return j.cause.Status
}

func (j *job) catchSignals() {
	j.signals = make(chan os.Signal, 8)
	signal.Notify(j.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGXCPU,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGTSTP, syscall.SIGCONT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(j.signals, syscall.SIGHUP)
	}
}

func (j *job) signal(received os.Signal) {
	switch sig := received.(syscall.Signal); sig {
	case syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGCONT:
		if len(j.worlds) == 0 && sig != syscall.SIGCONT {
			j.say("%s came before any rank had started, so none got it", proc.SignalName(sig))
		}
		j.hub.Broadcast(&msg.Signal{Signal: sig})
	case syscall.SIGTSTP:
		j.suspend()
	case syscall.SIGINT:
		// Some tools send one interrupt twice: to the process, and to its group.
		if j.interrupted.IsZero() {
			j.interrupted = time.Now()
		} else if time.Since(j.interrupted) > 100*time.Millisecond {
			j.stop(&msg.Stop{Now: true})
		}
		fallthrough
	default:
		j.signalled(sig, "rankrun")
	}
}

func (j *job) signalled(sig syscall.Signal, receiver string) {
	j.impatient = true
	j.fail(exit.Errorf(exit.Signal(sig), "ended the job, because %s received %s", receiver, proc.SignalName(sig)), 0)
}

// suspend stops the ranks and then this process. The SIGCONT that wakes it is passed on.
func (j *job) suspend() {
	j.hub.Broadcast(&msg.Suspend{})
	sent := make(chan struct{})
	go func() {
		j.hub.Flush()
		close(sent)
	}()
	select {
	case <-sent:
	case <-time.After(time.Second):
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // cannot fail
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
			j.say("the job has ended, and is still sending output or removing its files on %s", words.List(names))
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
	if j.cause != nil {
		j.say("%s", j.cause.Text)
	}
	if j.flush(); j.dropping && j.cause != nil {
		j.sayPastConsole(j.cause.Text + "\nSome output is lost, because nothing was reading it.")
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
