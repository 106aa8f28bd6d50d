package agent

import (
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/launch/agent/agentstate"
	"github.com/rankrun/rankrun/internal/launch/agent/monitor"
	"github.com/rankrun/rankrun/internal/launch/agent/rankio"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

// This file steps the state machine, and maps each of its effects to the code that carries it out.

// A driver connects a state machine to the outside world.
type driver struct {
	config
	exited chan int // receives the exit status

	// mu is held for one step and the start of its effects, neither of which can block. Goroutines step the state
	// machine themselves, and do not hand events to a loop, which spares every PMI request a copy and a change of
	// thread.
	mu       sync.Mutex
	machine  *agentstate.StateMachine
	services *services // nil until the host is prepared; no earlier effect uses them
}

func newDriver(c config) *driver {
	return &driver{config: c, exited: make(chan int, 1), machine: agentstate.New(agentstate.Config{
		Host:              c.host,
		Hostname:          c.hostname,
		PMIFD:             rankio.PMIFD,
		HeartbeatInterval: tree.HeartbeatInterval,
		ActivityInterval:  survey.TickEvery,
	})}
}

// run returns the agent's exit status, once the state machine has ended.
func (d *driver) run() int {
	go d.readLink()
	return <-d.exited
}

func (d *driver) readLink() {
	for {
		m, err := d.link.Receive()
		if err != nil {
			d.post(agentstate.LinkLost{})
			return
		}
		d.post(agentstate.Received{Message: m})
	}
}

// post steps the state machine with one event, and begins its effects. It must not be called from within an effect that
// runs under the lock.
func (d *driver) post(e agentstate.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, effect := range d.machine.Step(time.Now(), e) {
		if !d.performNow(d.services, effect) {
			go d.performBlocking(d.services, effect)
		}
	}
}

// performNow carries out an effect that cannot block, and reports whether e was one. It runs under the lock, so these
// effects take place in the state machine's order.
func (d *driver) performNow(s *services, e agentstate.Effect) bool {
	switch e := e.(type) {
	case agentstate.Send:
		d.link.Send(d.host, e.Message)
	case agentstate.After:
		time.AfterFunc(e.Delay, func() { d.post(e.Event) })
	case agentstate.Exit:
		d.exited <- e.Status

	case agentstate.Write:
		s.sockets.write(e.Conn, e.Data)
	case agentstate.Drain:
		s.sockets.drain(e.Conn)
	case agentstate.Reject:
		s.sockets.reject(e.Conn)

	case agentstate.Log:
		s.output.Log(e.Text)
	case agentstate.Credit:
		s.output.Credit(e.Cost)
	case agentstate.DiscardOutput:
		s.output.Discard()
	case agentstate.FeedInput:
		s.input.Add(e.Data)

	case agentstate.SignalGroups:
		for _, pid := range e.Pids {
			_ = syscall.Kill(-pid, e.Signal) // The group may have just ended.
		}
	case agentstate.SignalProcesses:
		for _, pid := range e.Pids {
			_ = syscall.Kill(pid, e.Signal) // The process may have just ended.
		}
	case agentstate.ReleaseCores:
		s.claims.Release(e.Proc)
	case agentstate.RemoveAtEnd:
		s.space.RemoveAtEnd(e.Path)
	case agentstate.CancelLaunches:
		s.rankStarter.cancel()
	case agentstate.CancelSurveys:
		s.monitor.CancelSurveys()

	// These block on goroutines of their own. They begin here, so that the effect which ends each cannot overtake it.
	case agentstate.StartCanary:
		s.canary.start()
	case agentstate.StopCanary:
		s.canary.stop()
	case agentstate.AwaitChildren:
		s.children.startWait(e.Timeout)
	case agentstate.CancelAwaitChildren:
		s.children.cancelWait()
	default:
		return false
	}
	return true
}

// performBlocking carries out an effect that can block, and posts its result. It runs on a goroutine of its own.
func (d *driver) performBlocking(s *services, e agentstate.Effect) {
	switch e := e.(type) {
	case agentstate.Prepare:
		d.prepare(e.Welcome)
	case agentstate.ClaimCores:
		d.post(agentstate.CoresClaimed{Ranks: s.claimCores(e.Launch)})
	case agentstate.StartRanks:
		s.rankStarter.launch(e)
		d.post(agentstate.LaunchEnded{World: e.Launch.World.ID})

	case agentstate.InspectExit:
		d.post(s.inspectExit(e))
	case agentstate.AwaitClient:
		awaitExit(e.Pid)
		d.post(agentstate.ClientExited{Proc: e.Proc})
	case agentstate.FindLibrary:
		d.post(agentstate.LibraryFound{World: e.World, Library: monitor.FindLibrary(e.Pids)})
	case agentstate.IdentifyLibrary:
		s.monitor.IdentifyLibrary(e.App, e.Pid)
	case agentstate.SampleActivity:
		if activity, ok := s.monitor.Sample(e.Stages); ok {
			d.post(agentstate.ActivitySampled{Activity: activity})
		}
	case agentstate.Answer:
		s.answerer.serve(e)

	case agentstate.KillOutsideSession:
		killOutsideSession()
	case agentstate.FindHungPaths:
		d.post(agentstate.HungPathsFound{Description: describeHungPaths()})
	case agentstate.ListProcesses:
		d.post(agentstate.ProcessesListed{Processes: listDescendants()})
	case agentstate.KillAll:
		d.post(agentstate.Killed{Survivors: killDescendants()})
	case agentstate.Detach:
		s.monitor.DetachForeign()
		d.post(agentstate.Detached{})
	case agentstate.RemoveScratch:
		d.post(s.removeScratch(e.Finished))
	case agentstate.ListClaims:
		d.post(agentstate.ClaimsListed{Cores: s.claims.OfAllJobs()})
	case agentstate.FinishOutput:
		s.output.Finish()
		d.post(agentstate.OutputFinished{})
	case agentstate.FlushLink:
		d.link.Flush()
		d.post(agentstate.LinkFlushed{})
	default:
		panic(fmt.Sprintf("the agent's driver has no case for the effect %T", e))
	}
}

// A poster passes events to the state machine. It is all that the driver's parts know of the driver.
type poster func(agentstate.Event)

// send delivers a message to the launcher.
func (post poster) send(m msg.Message) { post(agentstate.ToLauncher{Message: m}) }

// notice delivers a remark to the user.
func (post poster) notice(format string, args ...any) {
	post.send(&msg.Notice{Text: fmt.Sprintf(format, args...)})
}
