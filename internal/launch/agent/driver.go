package agent

import (
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/launch/agent/machine"
	"github.com/rankrun/rankrun/internal/launch/agent/monitor"
	"github.com/rankrun/rankrun/internal/launch/agent/rankio"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

// This file steps the state machine, and maps each of its effects to the code that carries it out.

// A driver connects a machine to the outside world.
type driver struct {
	config
	exited chan int // receives the exit status

	// mu is held for one step and the start of its effects, neither of which can block. Goroutines step the machine
	// themselves, and do not hand events to a loop, which spares every PMI request a copy and a change of thread.
	mu       sync.Mutex
	machine  *machine.Machine
	services *services // nil until the host is prepared; no earlier effect uses them
}

func newDriver(c config) *driver {
	return &driver{config: c, exited: make(chan int, 1), machine: machine.New(machine.Config{
		Host:              c.host,
		Hostname:          c.hostname,
		PMIFD:             rankio.PMIFD,
		HeartbeatInterval: tree.HeartbeatInterval,
		ActivityInterval:  survey.TickEvery,
	})}
}

// run returns the agent's exit status, once the machine has ended.
func (d *driver) run() int {
	go d.readLink()
	return <-d.exited
}

func (d *driver) readLink() {
	for {
		m, err := d.link.Receive()
		if err != nil {
			d.post(machine.LinkLost{})
			return
		}
		d.post(machine.Received{Message: m})
	}
}

// post steps the machine with one event, and begins its effects. It must not be called from within an effect that
// runs under the lock.
func (d *driver) post(e machine.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, effect := range d.machine.Step(time.Now(), e) {
		if !d.performNow(d.services, effect) {
			go d.performBlocking(d.services, effect)
		}
	}
}

// performNow carries out an effect that cannot block, and reports whether e was one. It runs under the lock, so these
// effects take place in the machine's order.
func (d *driver) performNow(s *services, e machine.Effect) bool {
	switch e := e.(type) {
	case machine.Send:
		d.link.Send(d.host, e.Message)
	case machine.After:
		time.AfterFunc(e.Delay, func() { d.post(e.Event) })
	case machine.Exit:
		d.exited <- e.Status

	case machine.Write:
		s.sockets.write(e.Conn, e.Data)
	case machine.Drain:
		s.sockets.drain(e.Conn)
	case machine.Reject:
		s.sockets.reject(e.Conn)

	case machine.Log:
		s.output.Log(e.Text)
	case machine.Credit:
		s.output.Credit(e.Cost)
	case machine.DiscardOutput:
		s.output.Discard()
	case machine.FeedInput:
		s.input.Add(e.Data)

	case machine.SignalGroups:
		for _, pid := range e.Pids {
			_ = syscall.Kill(-pid, e.Signal) // The group may have just ended.
		}
	case machine.SignalProcesses:
		for _, pid := range e.Pids {
			_ = syscall.Kill(pid, e.Signal) // The process may have just ended.
		}
	case machine.ReleaseCores:
		s.claims.Release(e.Proc)
	case machine.RemoveAtEnd:
		s.space.RemoveAtEnd(e.Path)
	case machine.CancelLaunches:
		s.starter.cancel()
	case machine.CancelSurveys:
		s.monitor.CancelSurveys()

	// These block on goroutines of their own. They begin here, so that the effect which ends each cannot overtake it.
	case machine.StartCanary:
		s.canary.start()
	case machine.StopCanary:
		s.canary.stop()
	case machine.AwaitChildren:
		s.children.startWait(e.Timeout)
	case machine.CancelAwaitChildren:
		s.children.cancelWait()
	default:
		return false
	}
	return true
}

// performBlocking carries out an effect that can block, and posts its result. It runs on a goroutine of its own.
func (d *driver) performBlocking(s *services, e machine.Effect) {
	switch e := e.(type) {
	case machine.Prepare:
		d.prepare(e.Welcome)
	case machine.ClaimCores:
		d.post(machine.CoresClaimed{Ranks: s.claimCores(e.Launch)})
	case machine.StartRanks:
		s.starter.launch(e)
		d.post(machine.LaunchEnded{World: e.Launch.World.ID})

	case machine.InspectExit:
		d.post(s.inspectExit(e))
	case machine.AwaitClient:
		awaitExit(e.Pid)
		d.post(machine.ClientExited{Proc: e.Proc})
	case machine.FindLibrary:
		d.post(machine.LibraryFound{World: e.World, Library: monitor.FindLibrary(e.Pids)})
	case machine.IdentifyLibrary:
		s.monitor.IdentifyLibrary(e.App, e.Pid)
	case machine.SampleActivity:
		if activity, ok := s.monitor.Sample(e.Stages); ok {
			d.post(machine.ActivitySampled{Activity: activity})
		}
	case machine.Answer:
		s.answerer.serve(e)

	case machine.KillOutsideSession:
		killOutsideSession()
	case machine.FindHungPaths:
		d.post(machine.HungPathsFound{Description: describeHungPaths()})
	case machine.ListProcesses:
		d.post(machine.ProcessesListed{Processes: listDescendants()})
	case machine.KillAll:
		d.post(machine.Killed{Survivors: killDescendants()})
	case machine.Detach:
		s.monitor.DetachForeign()
		d.post(machine.Detached{})
	case machine.RemoveScratch:
		d.post(s.removeScratch(e.Finished))
	case machine.ListClaims:
		d.post(machine.ClaimsListed{Cores: s.claims.OfAllJobs()})
	case machine.FinishOutput:
		s.output.Finish()
		d.post(machine.OutputFinished{})
	case machine.FlushLink:
		d.link.Flush()
		d.post(machine.LinkFlushed{})
	default:
		panic(fmt.Sprintf("the agent's driver has no case for the effect %T", e))
	}
}

// A poster passes events to the machine. It is all that the driver's parts know of the driver.
type poster func(machine.Event)

// send delivers a message to the launcher.
func (post poster) send(m msg.Message) { post(machine.Report{Message: m}) }

// notice delivers a remark to the user.
func (post poster) notice(format string, args ...any) {
	post.send(&msg.Notice{Text: fmt.Sprintf(format, args...)})
}
