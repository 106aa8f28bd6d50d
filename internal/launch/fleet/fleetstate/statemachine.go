package fleetstate

import (
	"time"

	"github.com/rankrun/rankrun/internal/launch/fleet/ending"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file holds the StateMachine, which passes each event to the part that it concerns.

// A Fleet is the state that the parts of a StateMachine share with each other and with its Work.
type Fleet struct {
	Options   *HostOptions
	Launcher  Launcher
	Queue     *step.Queue
	Print     *step.Printer
	Roster    *Roster
	Questions *Questions
	Ending    *ending.Ending
	Output    *Output
	Began     time.Time

	suspension suspension
}

// A StateMachine is the step.StateMachine of a fleet and its work.
type StateMachine struct {
	fleet   *Fleet
	work    Work
	startup *startup
	links   *links
	signals *signals
	giveUp  *giveUp
	exit    *exitSequence
}

// New returns a StateMachine that awaits Start. newWork is called once, with the state that the work may use.
func New(options *HostOptions, launcher Launcher, needs Needs, newWork func(*Fleet) Work) *StateMachine {
	f := &Fleet{Options: options, Launcher: launcher, Queue: &step.Queue{}}
	f.Print = step.NewPrinter(f.Queue, options.Quiet, options.Verbose)
	f.Questions = newQuestions(f.Queue)
	f.Roster = newRoster(options, launcher, needs, f.Questions.hostEnded)
	f.Questions.roster = f.Roster
	m := &StateMachine{fleet: f, giveUp: &giveUp{Fleet: f}}
	f.Ending = ending.New(f.Queue, options.Grace, func(order *msg.Stop) {
		m.work.BeforeStop()
		f.stopHosts(order)
	})
	f.Ending.KillsOthersFirst = options.Starter != nil && options.Batch.KillsOthersFirst
	f.Output = newOutput(f.Queue, f.Roster.active)

	m.work = newWork(f)
	m.startup = newStartup(f, needs, m.work.Begin)
	m.links = &links{Fleet: f, giveUp: m.giveUp}
	m.signals = &signals{Fleet: f, work: m.work, latest: sendings{}}
	m.exit = &exitSequence{Fleet: f, work: m.work, giveUp: m.giveUp}
	return m
}

// Phase returns how far the fleet's end has come.
func (m *StateMachine) Phase() ending.Phase { return m.fleet.Ending.Phase() }

// Window returns how much output each agent may send before it needs credit.
func (m *StateMachine) Window() int { return m.fleet.Output.window }

// timeLimitReached is the event of --timeout.
type timeLimitReached struct{ step.IsEvent }

// Step implements step.StateMachine.
func (m *StateMachine) Step(now time.Time, e step.Event) []step.Effect {
	m.fleet.Queue.Now = now
	if ask, isAsk := e.(Ask); isAsk { // Its goroutine must get an answer in any phase.
		m.ask(ask)
	} else {
		takenByExit := m.exit.handle(e)
		if !takenByExit {
			m.handle(e)
		}
	}
	m.exit.advance()
	return m.fleet.Queue.Take()
}

func (m *StateMachine) handle(e step.Event) {
	switch e := e.(type) {
	case Start:
		m.start()
	case FromHost:
		m.receive(e)
	case Signal:
		m.signals.receive(e.Signal, receiver{})
	case Tick:
		m.giveUp.tick(e.OutputBlocked)
		m.fleet.suspension.tick(m.fleet.Queue.Now, e.IsSuspended)
		if !e.IsSuspended { // The work gets no tick from a launcher that is stopped either.
			m.work.Handle(e)
		}
	case OutputFailed:
		m.fleet.Ending.Fail(e.Cause, 0)
	case timeLimitReached:
		m.atTimeLimit()
	case *Wait:
		m.fleet.mentionLongWait(e)
	case queryTimedOut:
		m.fleet.Questions.timeOut(e.id)
	case ending.DeadlineReached:
		m.giveUp.atDeadline()
	case giveUpTimedOut:
		m.giveUp.stopWaiting()
	default:
		isKnown := m.startup.handle(e) || m.work.Handle(e)
		if !isKnown {
			m.fleet.Print.Verbose("ignored an event of the type %T", e)
		}
	}
}

func (m *StateMachine) start() {
	f := m.fleet
	f.Began = f.Queue.Now
	f.suspension.advance(f.Began)
	for _, text := range f.Options.Notes {
		f.Print.Note("%s", text)
	}
	m.startup.begin()
	if f.Options.Timeout > 0 {
		f.Queue.After(f.Options.Timeout, timeLimitReached{})
	}
}

// atTimeLimit lets --timeout follow the scheduler's own clock, where that stands still while a job is suspended.
func (m *StateMachine) atTimeLimit() {
	f := m.fleet
	delay := f.suspension.spend(f.Queue.Now)
	if delay > 0 && f.Options.Batch != nil && f.Options.Batch.PausesWallTime {
		f.Queue.After(delay, timeLimitReached{})
	} else {
		m.work.AtTimeLimit()
	}
}

func (m *StateMachine) ask(e Ask) {
	m.fleet.Questions.Ask(e.Query, func(answers []Answer) {
		m.fleet.Queue.Add(Answered{Asker: e.Asker, Answers: answers})
	})
}

// receive takes a message. A guard reports on its links for as long as it runs, even when its agent has ended.
func (m *StateMachine) receive(e FromHost) {
	sender := m.fleet.Roster.sender(e.Host)
	switch message := e.Message.(type) {
	case *msg.Silent:
		m.links.silent(sender, message)
	case *msg.Lost:
		m.links.lost(sender, message)
	case *msg.AgentStopping:
		m.fleet.Ending.LoseHost(sender.Number, sender.Name, message.Reason)
	case *msg.Signal:
		m.signals.receive(message.Signal, receiver{host: sender, isGuard: message.Guard})
	case *msg.GaveUp: // It may come after the wait for it has ended, and still be in time for the last message.
		sender.blockedOn = message.Paths
		m.fleet.Roster.end(sender)
	default:
		takenByStartup := m.startup.receive(sender, message)
		if !takenByStartup && !sender.HasEnded() {
			m.receiveFromAgent(sender, e)
		}
	}
}

func (m *StateMachine) receiveFromAgent(h *Host, e FromHost) {
	switch message := e.Message.(type) {
	case *msg.Notice:
		m.fleet.Print.Once(message.Text)
	case msg.Answer:
		m.fleet.Questions.receive(h, message)
	case *msg.NoProcessesLeft:
		h.hasNoProcesses = true
	case *msg.Done:
		h.done = message
		m.fleet.Roster.end(h)
	default:
		isKnown := m.work.Handle(e)
		if !isKnown {
			m.fleet.Print.Verbose("%s: ignored a message of the type %T", h.Name, message)
		}
	}
}

// stopHosts sends an order of the Ending to all agents. A host that has not been welcomed has nothing to stop, and
// its guard leaves when its link closes.
func (f *Fleet) stopHosts(order *msg.Stop) {
	var agents []int
	for _, h := range f.Roster.Hosts {
		if !h.welcomed {
			f.Roster.end(h)
		} else if !h.ended {
			agents = append(agents, h.Number)
		}
	}
	f.Queue.Send(order, agents...)
}

// orderNode sends a message to a node of the tree: a host's guard, or for nil the launcher itself.
func (f *Fleet) orderNode(node *Host, order msg.Message) {
	if node == nil {
		f.Queue.Add(OrderStarter{Order: order})
	} else {
		f.Queue.Send(order, node.Number)
	}
}
