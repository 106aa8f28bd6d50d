package job

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A source is the process that has received a signal. The zero one is the job.
type source struct {
	host  *host
	guard bool
}

func (s source) String() string {
	if s.host == nil {
		return "rankrun"
	}
	return "the agent on " + s.host.name
}

// A round is one sending of a signal, which a scheduler may deliver to every process of the job.
type round struct {
	began   time.Time
	sources map[source]bool
}

// rounds holds the latest of each signal.
type rounds map[syscall.Signal]round

// begins reports whether a signal is a new sending.
func (rs rounds) begins(sig syscall.Signal, from source, now time.Time) bool {
	// Some tools send one signal twice: to a process, and to its group.
	const echo, spread = 100 * time.Millisecond, 5 * time.Second
	age := now.Sub(rs[sig].began)
	if age > spread || age > echo && rs[sig].sources[from] {
		rs[sig] = round{now, map[source]bool{from: true}}
		return true
	}
	rs[sig].sources[from] = true
	return false
}

func (j *job) catchSignals() {
	j.signals, j.rounds = make(chan os.Signal, 8), rounds{}
	signal.Notify(j.signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGXCPU,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGTSTP, syscall.SIGCONT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(j.signals, syscall.SIGHUP)
	}
}

func (j *job) receive(sig syscall.Signal, from source) {
	switch again := !j.rounds[sig].began.IsZero(); {
	case sig == syscall.SIGTSTP:
		j.suspend()
	case sig == syscall.SIGCONT:
		j.hub.Broadcast(&msg.Signal{Signal: sig})
	case !j.rounds.begins(sig, from, time.Now()):
	case sig == syscall.SIGUSR1 || sig == syscall.SIGUSR2 || sig == syscall.SIGALRM:
		if len(j.worlds) == 0 {
			j.say("%s came before any rank had started, so none got it", proc.SignalName(sig))
		}
		j.hub.Broadcast(&msg.Signal{Signal: sig})
	case sig == syscall.SIGINT && again:
		j.stop(&msg.Stop{Now: true})
		j.endWithin(2 * cleanUpTimeout)
	default:
		j.endOn(sig, from)
	}
}

func (j *job) endOn(sig syscall.Signal, from source) {
	cause := exit.Errorf(exit.Signal(sig), "ended the job, because %v received %s", from, proc.SignalName(sig))
	if sig == syscall.SIGTERM {
		j.lastLook()
	}
	// A rank may die of the scheduler's signal before the news of that signal comes.
	fresh := !j.stopping || !j.finished && !j.impatient && j.loss == nil && time.Since(j.stoppedAt) < settleAfterFailure
	switch {
	case sig != syscall.SIGTERM || j.Batch == nil:
	case j.patient:
		return
	case fresh:
		if j.cause == nil || j.stopping {
			j.cause, j.aborted = cause, nil
		}
		j.stop(&msg.Stop{AwaitScheduler: true})
		return
	}
	j.fail(cause, 0)
	j.losePatience()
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
	if len(j.signals) == 0 { // or else CONT may have come already
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // cannot fail
	} else {
		j.hub.Broadcast(&msg.Signal{Signal: syscall.SIGCONT})
	}
}
