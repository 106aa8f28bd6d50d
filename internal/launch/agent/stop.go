package agent

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// orphanGrace bounds the grace period once nobody is left to wait for the ranks.
const orphanGrace = 3 * time.Second

// orphanLife bounds the agent's own life from then on, since nobody else would end one that a file system holds up.
const orphanLife = orphanGrace + proc.KillTimeout + time.Minute

// A latch is an event that happens once.
type latch struct {
	fired chan struct{}
	fire  func()
}

func newLatch() latch {
	fired := make(chan struct{})
	return latch{fired, sync.OnceFunc(func() { close(fired) })}
}

// An ending is the requests to end a host's part of the job.
type ending struct {
	begun     atomic.Bool
	stop      chan *msg.Stop // the first request
	patient   atomic.Bool    // the ranks may take their time over TERM
	pressed   latch          // they may no longer
	unsettled latch          // skip to TERM
	hurried   latch          // skip to KILL
	abandoned latch          // the job is gone
}

func newEnding() *ending {
	return &ending{stop: make(chan *msg.Stop, 1), pressed: newLatch(), unsettled: newLatch(), hurried: newLatch(), abandoned: newLatch()}
}

func (e *ending) begin(stop *msg.Stop) {
	if e.patient.Load() && !stop.AwaitScheduler {
		e.pressed.fire()
	}
	e.patient.CompareAndSwap(false, stop.AwaitScheduler)
	if stop.Delay == 0 {
		e.unsettled.fire()
	}
	if stop.Now {
		e.hurried.fire()
	}
	if !e.begun.Swap(true) {
		e.stop <- stop
	}
}

// abandon ends the ranks of a job that can no longer be reached.
func (a *agent) abandon() {
	if a.welcome.Batch { // the scheduler may kill the agent at any moment now, and miss these
		slices.DeleteFunc(proc.Descendants(), inSession()).Signal(syscall.SIGKILL)
	}
	a.ending.abandoned.fire()
	a.output.discard()
	time.AfterFunc(orphanGrace, a.ending.hurried.fire)
	time.AfterFunc(orphanLife, func() { os.Exit(exit.Failure) })
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ending.begin(&msg.Stop{})
}

// endRanks returns when no process is left below the agent. It reports whether all ended by themselves.
func (a *agent) endRanks(stop *msg.Stop) bool {
	a.awaitLaunches()
	if stop.SkipSurveys {
		a.stopLooking()
	} else {
		a.awaitSurveys()
	}
	if stop.Finished {
		a.witness.dismiss()
	}
	if a.settle(stop) {
		return stop.Finished
	}
	patient := a.ending.patient.Load()
	warned := patient && a.witness.saw(syscall.SIGTERM)
	a.witness.dismiss()
	left := proc.Descendants()
	if stop.Finished && len(left) > 0 {
		a.notice("ending what the ranks left running on %s: %s", a.hostname, list(left))
	}
	if left.Signal(syscall.SIGCONT); !warned {
		left.Signal(syscall.SIGTERM)
	}
	if patient {
		a.awaitSession()
	}
	a.awaitChildless(a.welcome.Grace, a.ending.hurried)
	if stuck := proc.KillAll(func() proc.Table { return proc.Descendants() }); len(stuck) > 0 {
		a.notice("on %s, SIGKILL does not end %s\nSuch a process waits inside the kernel, most often for a file system or a driver, or belongs to another user.",
			a.hostname, list(stuck))
	}
	return false
}

// awaitLaunches gives up on a launch that is blocked on a file. It starts no further rank, should it go on.
func (a *agent) awaitLaunches() {
	const timeout = 2 * time.Second
	if hung.Finishes(timeout, a.starting.Wait) {
		return
	}
	if paths := slices.Concat(hung.PathsBelow(), hung.Paths()); len(paths) > 0 {
		a.notice("gave up starting ranks on %s, while waiting for %s", a.hostname, hung.Describe(paths))
	} else {
		a.notice("gave up starting ranks on %s; a file system may hang there", a.hostname)
	}
}

// awaitSession waits while the ranks checkpoint. What has left their session is not waited for,
// since it would escape a scheduler that then killed the agent.
func (a *agent) awaitSession() {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		a.mu.Lock()
		ranks := len(a.ranks)
		a.mu.Unlock()
		if ranks == 0 && !slices.ContainsFunc(proc.Descendants(), inSession()) {
			return
		}
		select {
		case <-time.After(pause):
		case <-a.ending.pressed.fired:
			return
		}
	}
}

// inSession returns a test for the processes that have stayed in the agent's session.
func inSession() func(proc.Process) bool {
	session, _ := unix.Getsid(0) // cannot fail
	return func(p proc.Process) bool { return p.Session == session }
}

// settle gives the processes time to end by themselves. After a finished job,
// a helper such as tee also gets the time that a slow reader costs it.
func (a *agent) settle(stop *msg.Stop) bool {
	const helperOutput = 64 << 20
	limit := a.output.total() + helperOutput
	for {
		stalls := a.output.stallCount()
		if a.awaitChildless(stop.Delay, a.ending.unsettled) {
			return true
		}
		select {
		case <-a.ending.unsettled.fired:
			return false
		default:
		}
		if !stop.Finished || !a.output.stalledSince(stalls) || a.output.total() > limit {
			return false
		}
	}
}

func (a *agent) awaitChildless(patience time.Duration, skip latch) bool {
	deadline := time.After(patience)
	for !a.reaper.Childless() {
		select {
		case <-a.reaper.Emptied():
		case <-deadline:
			return false
		case <-skip.fired:
			return false
		}
	}
	return true
}

func list(processes proc.Table) string {
	names := make([]string, len(processes))
	for i, p := range processes {
		names[i] = fmt.Sprintf("%s (pid %d)", p.Name, p.Pid)
	}
	return words.List(names)
}

// sayDone sends the last of the output and then Done, unless the job goes first.
func (a *agent) sayDone(done *msg.Done) {
	sent := make(chan struct{})
	go func() {
		if a.reaper.Childless() { // a rank that is stuck in the kernel will never be reported
			a.running.Wait()
		}
		a.output.finish()
		a.send(done)
		a.link.Flush()
		close(sent)
	}()
	select {
	case <-sent:
	case <-a.ending.abandoned.fired:
	}
}
