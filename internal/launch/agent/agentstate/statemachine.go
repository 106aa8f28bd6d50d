package agentstate

import (
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file holds Step, which hands each event and each message to the part of the state machine that it concerns.

// A Config is what the state machine must know before its first event.
type Config struct {
	Host     int // this host's number in the job
	Hostname string
	PMIFD    int // the descriptor at which a rank finds its PMI socket

	HeartbeatInterval time.Duration
	ActivityInterval  time.Duration // between samples of the ranks' progress
}

// A StateMachine is the state of one agent.
type StateMachine struct {
	config Config
	out    *queue
	held   []Event // from the link, while the state machine cannot act on them; see mustHold

	life      *lifecycle
	launches  *launches
	ranks     *rankTable
	wireup    *wireup
	arrivals  *arrivals
	signals   *signals
	activity  *activity
	questions *questions
}

// New returns a StateMachine that awaits Welcome.
func New(config Config) *StateMachine {
	out := &queue{}
	m := &StateMachine{config: config, out: out}
	m.launches = newLaunches(out, config.Host)
	m.wireup = newWireup(out, config, func(first *msg.Initialized) { m.ranks.identifyLibrary(first) })
	m.arrivals = newArrivals(out)
	m.ranks = newRankTable(out, config.Hostname, m.wireup, m.arrivals)
	m.signals = newSignals(out, m.ranks)
	m.activity = &activity{out: out, interval: config.ActivityInterval}
	m.questions = &questions{out: out}
	m.life = newLifecycle(out, config.Hostname, m.launches, m.ranks, m.signals, m.questions)
	return m
}

// Step applies one event, which has happened at now, and returns what the driver must do about it.
// After Exit it returns nothing.
func (m *StateMachine) Step(now time.Time, e Event) []Effect {
	if m.life.phase == exited {
		return nil
	}
	switch e.(type) {
	case Received, LinkLost:
		m.held = append(m.held, e)
	default:
		m.apply(now, e)
		m.life.advance(now)
	}
	for len(m.held) > 0 && !m.mustHold() && m.life.phase != exited {
		next := m.held[0]
		m.held[0] = nil
		m.held = m.held[1:]
		m.apply(now, next)
		m.life.advance(now)
	}
	return m.out.take()
}

// mustHold reports whether events from the link have to wait. The launcher sends its messages without waiting for
// answers, so a Launch may come while the host is being prepared, and a Fetch while a Launch's CPUs are not final.
func (m *StateMachine) mustHold() bool { return m.life.phase == preparing || m.launches.isClaiming() }

func (m *StateMachine) apply(now time.Time, e Event) {
	switch e := e.(type) {
	case Received:
		m.receive(now, e.Message)
	case LinkLost:
		m.life.loseLink()
	case Signalled:
		m.out.send(&msg.Signal{Signal: e.Signal})
	case ToLauncher:
		m.out.send(e.Message)
	case Prepared:
		m.prepared(e)
	case heartbeatDue:
		m.out.send(&msg.Heartbeat{})
		m.out.after(m.config.HeartbeatInterval, heartbeatDue{})

	case CoresClaimed:
		m.startRanks(e)
	case TopologyFound:
		m.wireup.topology = e
	case LaunchEnded:
		m.launchEnded(e.World)

	case RankStarted:
		m.ranks.started(e)
	case RankStopped:
		m.ranks.stopped(e)
	case RankExited:
		m.ranks.exited(e)
	case ExitInspected:
		m.ranks.sendExit(e)

	case PMIxConnected:
		m.wireup.openPMIx(e)
	case Requested:
		m.ranks.disconnected(m.wireup.feed(e))
	case Disconnected:
		m.ranks.disconnected(m.wireup.close(e.Conn))
	case ClientExited:
		m.out.after(wrapperLag, vanishCheckDue{Proc: e.Proc})
	case vanishCheckDue:
		m.ranks.checkVanished(e.Proc)

	case CanaryKilled:
		m.signals.canaryKilled(now, e.Signal)
	case signalDue:
		m.signals.sendHeld(e.ID)

	case arrivalCheckDue:
		m.arrivals.check(e.World, m.ranks.lateRanks(e.World))
	case LibraryFound:
		m.arrivals.libraryFound(e)
	case activityDue:
		m.activity.sample(now, m.ranks.stages())
	case ActivitySampled:
		m.activity.sampled(now, e.Activity)
	case Answered:
		m.questions.answered(e)

	case Swept, HungPathsFound, ChildrenAwaited, ProcessesListed, Killed, Detached, ScratchRemoved, ClaimsListed,
		OutputFinished, LinkFlushed, phaseTimer, orphanGraceOver, orphanLifetimeOver:
		m.life.apply(e)
	default:
		m.unexpected(e)
	}
}

// receive is the one place where the agent sorts the launcher's messages.
func (m *StateMachine) receive(now time.Time, message msg.Message) {
	if m.life.phase == awaitingWelcome {
		m.receiveBeforeWelcome(message)
		return
	}
	if m.life.hasFailed() {
		return // Nothing was prepared that could act on it.
	}
	switch message := message.(type) {
	case *msg.Assignments:
		m.launches.assign(message)
	case *msg.Launch:
		m.launches.add(message, m.life.isStopping())
	case *msg.Forget:
		m.ranks.forget(message.World)
		m.arrivals.forget(message.World)
		m.wireup.store.Forget(message.World)
	case *msg.FenceOut, *msg.Fetch, *msg.Reply:
		m.wireup.store.Handle(message)
	case msg.Question:
		m.questions.ask(message, m.ranks.stages(), m.life.isStopping())
	case *msg.Credit:
		m.out.add(Credit{Cost: message.Cost})
	case *msg.Input:
		m.out.add(FeedInput{Data: message.Data})
	case *msg.Signal:
		m.signals.forward(now, message.Signal)
	case *msg.InterruptDebuggers:
		m.ranks.interruptDebuggers(message.Ranks)
	case *msg.Suspend:
		m.ranks.signal(syscall.SIGSTOP)
	case *msg.Stop:
		m.life.stop.add(message)
	case *msg.Heartbeat, *msg.GiveUp:
		// These are for the guard. On the launcher's own host there is none to take them.
	default:
		m.unexpected(message)
	}
}

// receiveBeforeWelcome drops all but Welcome and Stop. Whatever else comes so early is a broadcast about ranks, of
// which this host has none yet.
func (m *StateMachine) receiveBeforeWelcome(message msg.Message) {
	switch message := message.(type) {
	case *msg.Welcome:
		m.signals.batch = message.Batch
		m.life.welcome = message
	case *msg.Stop:
		m.life.stop.add(message)
	}
}

// unexpected tells the user of an event or a message that has no case above, which is a bug in rankrun.
func (m *StateMachine) unexpected(what any) {
	m.out.notice("the agent on %s ignores a %T, through a fault of rankrun's own", m.config.Hostname, what)
}

func (m *StateMachine) prepared(e Prepared) {
	m.life.prepared(e.Failure)
	if e.Failure == "" {
		m.wireup.listen(m.life.welcome.NamespacePrefix, e.PMIxPort)
		m.out.after(m.config.HeartbeatInterval, heartbeatDue{})
	}
}

// startRanks makes a world known to wire-up once its CPUs are final, and has its ranks started.
func (m *StateMachine) startRanks(e CoresClaimed) {
	launch := m.launches.claimed(e.Ranks)
	m.wireup.store.Add(launch)
	if len(launch.Ranks) == 0 {
		return
	}
	m.ranks.add(launch)
	m.signals.startCanary()
	m.launches.start(launch, m.wireup.env(launch))
	m.activity.startSampling()
}

func (m *StateMachine) launchEnded(world int) {
	launch := m.launches.end(world)
	// A world of one rank has nobody to wait for.
	if launch != nil && launch.World.Size > 1 {
		m.arrivals.watch(world)
	}
}
