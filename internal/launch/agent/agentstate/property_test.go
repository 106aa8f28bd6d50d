package agentstate

import (
	"flag"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file runs the state machine against a simulated driver, with events in random orders, and checks what must hold
// for all of them.

func TestMain(m *testing.M) {
	// These are defaults. The command line is parsed later, and may choose others.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	os.Exit(m.Run())
}

// maxLatency is the most that the simulated driver takes for an effect that has nothing to wait for.
const maxLatency = 5 * time.Millisecond

// A simulation is a driver whose ranks, launches and surveys do as rapid chooses.
type simulation struct {
	t       *rapid.T
	machine *StateMachine
	clock   timeline

	hangs       bool // any effect of the shutdown may never report
	worlds      int
	conns       ConnID
	alive       map[jobinfo.Proc]bool // ranks that have started and are not reaped
	unkillable  bool                  // some process outlasts SIGKILL
	waiting     bool                  // an AwaitChildren is under way
	launchHangs bool

	started  []jobinfo.Proc
	requests map[jobinfo.Proc]bool // the ranks whose MPI_Abort the state machine has been given
	effects  []Effect
	exited   bool
}

// newSimulation returns an agent that has been welcomed, and has then had some random events.
func newSimulation(t *rapid.T) *simulation {
	s := &simulation{
		t:          t,
		machine:    New(testConfig()),
		alive:      map[jobinfo.Proc]bool{},
		requests:   map[jobinfo.Proc]bool{},
		unkillable: rapid.IntRange(0, 4).Draw(t, "unkillable") == 0,
	}
	s.receive(&msg.Welcome{Grace: testGrace, Batch: rapid.Bool().Draw(t, "batch")})
	s.launch()
	for range rapid.IntRange(0, 25).Draw(t, "events") {
		s.runFor(s.duration(time.Millisecond, 20*time.Millisecond, time.Second))
		s.randomEvent()
	}
	return s
}

func (s *simulation) duration(choices ...time.Duration) time.Duration {
	return rapid.SampledFrom(append(choices, 0)).Draw(s.t, "duration")
}

func (s *simulation) latency() time.Duration { return s.duration(time.Millisecond, maxLatency) }

func (s *simulation) flip(label string) bool { return rapid.Bool().Draw(s.t, label) }

func (s *simulation) receive(m msg.Message) { s.step(Received{Message: m}) }

func (s *simulation) launch() {
	s.worlds++
	n := rapid.IntRange(0, 3).Draw(s.t, "ranks")
	assignments, launch := worldMessages(jobinfo.World{ID: s.worlds, Size: n + 1, Hosts: 2}, n)
	s.receive(assignments)
	s.receive(launch)
}

func (s *simulation) randomEvent() {
	signal := rapid.SampledFrom([]syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGKILL})
	switch rapid.IntRange(0, 7).Draw(s.t, "event") {
	case 0:
		s.launch()
	case 1:
		s.receive(&msg.Stop{
			Delay:          s.duration(200*time.Millisecond, 2*time.Second),
			AwaitScheduler: s.flip("await"),
			Finished:       s.flip("finished"),
			ListClaims:     s.flip("claims"),
			SkipSurveys:    s.flip("skip"),
		})
	case 2:
		s.receive(&msg.Survey{})
	case 3:
		s.receive(&msg.Signal{Signal: signal.Draw(s.t, "signal")})
	case 4:
		s.step(CanaryKilled{Signal: signal.Draw(s.t, "signal")})
	case 5:
		s.step(ToLauncher{Message: &msg.Notice{}})
	default:
		s.endRandomRank()
	}
}

// endRandomRank has a rank exit. It may first call MPI_Abort, whose request may be read before or after the exit.
func (s *simulation) endRandomRank() {
	if len(s.started) == 0 {
		return
	}
	index := rapid.IntRange(0, len(s.started)-1).Draw(s.t, "rank")
	rank := s.started[index]
	if !s.alive[rank] {
		return
	}
	if s.flip("abort") {
		s.requests[rank] = true
		s.clock.schedule(0, Requested{Conn: s.machine.wireup.pmiOf[rank], Data: []byte("cmd=abort exitcode=1\n")})
	}
	s.step(RankExited{Proc: rank})
}

func (s *simulation) runFor(duration time.Duration) {
	limit := s.clock.elapsed + duration
	for !s.exited {
		e := s.clock.next(limit)
		if e == nil {
			return
		}
		s.step(e)
	}
}

func (s *simulation) step(e Event) {
	switch known := e.(type) {
	case RankStarted:
		s.started = append(s.started, known.Proc)
	case RankExited:
		delete(s.alive, known.Proc)
	case ChildrenAwaited:
		if !s.waiting {
			return
		}
		s.waiting = false
		s.clock.due = slices.DeleteFunc(s.clock.due, isEndOfWait)
		known.NoneLeft = len(s.alive) == 0 && !s.unkillable && !s.launchHangs
		e = known
	}
	for _, effect := range s.machine.Step(s.clock.now(), e) {
		if s.exited {
			s.t.Fatalf("%s follows Exit", format(effect))
		}
		s.effects = append(s.effects, effect)
		s.perform(effect)
	}
}

func isEndOfWait(due timedEvent) bool {
	_, is := due.event.(ChildrenAwaited)
	return is
}

func (s *simulation) perform(e Effect) {
	switch e := e.(type) {
	case After:
		s.clock.schedule(e.Delay, e.Event)
	case Exit:
		s.exited = true
	case Prepare:
		s.clock.schedule(s.latency(), plainResult(e))
		s.clock.schedule(s.duration(time.Second), Swept{})
	case ClaimCores:
		s.clock.schedule(s.latency(), plainResult(e))
	case StartRanks:
		s.startRanks(e.Launch)
	case Answer:
		s.clock.schedule(s.duration(time.Second, time.Hour), Answered{Question: e.Question, Answer: &msg.Surveyed{}})
	case AwaitChildren:
		s.waiting = true
		s.report(e.Timeout, ChildrenAwaited{OutputBlocked: s.flip("blocked")})
	case CancelAwaitChildren:
		s.report(s.latency(), ChildrenAwaited{OutputBlocked: s.flip("blocked")})
	case ListProcesses:
		s.report(s.latency(), ProcessesListed{Processes: slices.Repeat([]Process{{InSession: true}}, len(s.alive))})
	case KillAll:
		s.killAll()
	default:
		if result := plainResult(e); result != nil {
			s.report(s.latency(), result)
		}
	}
}

func (s *simulation) report(delay time.Duration, result Event) {
	if !s.hangs || s.flip("reports") {
		s.clock.schedule(delay, result)
	}
}

func (s *simulation) startRanks(launch *msg.Launch) {
	if rapid.IntRange(0, 5).Draw(s.t, "launch hangs") == 0 {
		s.launchHangs = true
		return
	}
	for _, assignment := range launch.Ranks {
		rank := jobinfo.Proc{World: launch.World.ID, Rank: assignment.Rank}
		s.alive[rank] = true
		s.conns++
		if s.flip("exits before it is announced") {
			s.clock.schedule(0, RankExited{Proc: rank})
		}
		s.clock.schedule(s.latency(), RankStarted{Proc: rank, Pid: int(s.conns), PMI: s.conns})
	}
	s.clock.schedule(maxLatency, LaunchEnded{World: launch.World.ID})
}

func (s *simulation) killAll() {
	for _, rank := range s.started {
		if s.alive[rank] {
			s.clock.schedule(0, RankExited{Proc: rank})
		}
	}
	if s.unkillable {
		s.report(killTimeout, Killed{Survivors: []Process{{}}})
	} else {
		s.report(s.latency(), Killed{})
	}
}

// stopNow ends the simulation as a second interrupt would.
func (s *simulation) stopNow() {
	s.receive(&msg.Stop{Now: true})
	s.runFor(time.Minute)
	if !s.exited {
		s.t.Fatalf("the agent is stuck in the phase %q", s.machine.life.phase)
	}
}

func (s *simulation) messages() (sent []msg.Message) {
	for _, e := range s.effects {
		if send, ok := e.(Send); ok {
			sent = append(sent, send.Message)
		}
	}
	return sent
}

// firstIndex returns the position of the first effect of type E, or -1.
func firstIndex[E Effect](effects []Effect) int {
	return slices.IndexFunc(effects, func(e Effect) bool {
		_, is := e.(E)
		return is
	})
}

func TestDoneIsSentOnceAndLast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newSimulation(t)
		s.stopNow()
		sent := s.messages()
		for i, m := range sent {
			if _, isDone := m.(*msg.Done); isDone != (i == len(sent)-1) {
				t.Fatalf("message %d of %d is a %T", i+1, len(sent), m)
			}
		}
	})
}

func TestStopWithNowEndsInBoundedTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newSimulation(t)
		const sweep, latencies = time.Second, 30 * maxLatency
		limit := launchTimeout + cancelledSurveyTimeout + canaryWait + sweep + latencies
		if s.unkillable {
			limit += killTimeout
		}
		s.receive(&msg.Stop{Now: true})
		s.receive(&msg.Stop{Delay: time.Hour, AwaitScheduler: s.flip("await")}) // A milder Stop takes nothing back.
		s.runFor(limit)
		if !s.exited {
			t.Fatalf("after %v the agent is in the phase %q", limit, s.machine.life.phase)
		}
	})
}

func TestAnOrphanEndsWhateverHangs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newSimulation(t)
		s.hangs = true
		s.step(LinkLost{})
		s.runFor(orphanLifetime + 30*maxLatency)
		if !s.exited {
			t.Fatalf("the agent is stuck in the phase %q", s.machine.life.phase)
		}
	})
}

func TestEachRankIsReportedOnceAndAfterItsLastRequest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newSimulation(t)
		s.stopNow()
		exits, aborted := map[jobinfo.Proc]int{}, map[jobinfo.Proc]bool{}
		for _, m := range s.messages() {
			switch m := m.(type) {
			case *msg.Abort:
				aborted[m.Proc] = true
			case *msg.Exited:
				exits[m.Proc]++
				if s.requests[m.Proc] && !aborted[m.Proc] {
					t.Fatalf("the exit of %v has overtaken its MPI_Abort", m.Proc)
				}
			}
		}
		// The agent does not wait for its reports while a process is stuck in the kernel.
		mayOmit := s.unkillable || s.launchHangs
		for _, rank := range s.started {
			if exits[rank] > 1 || exits[rank] == 0 && !mayOmit {
				t.Fatalf("%v is reported %d times", rank, exits[rank])
			}
		}
	})
}

func TestShutdownKeepsItsOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newSimulation(t)
		s.stopNow()
		shutdown := s.effects[firstIndex[AwaitChildren](s.effects):]
		if firstIndex[StartRanks](shutdown) >= 0 {
			t.Fatal("ranks are started during the shutdown")
		}
		afterRemoval := shutdown[firstIndex[RemoveScratch](shutdown):]
		if firstIndex[KillAll](afterRemoval) >= 0 || firstIndex[SignalProcesses](afterRemoval) >= 0 {
			t.Fatal("files are removed before the processes have been ended")
		}
		if kill := firstIndex[KillAll](shutdown); kill >= 0 && firstIndex[StartCanary](shutdown[kill:]) >= 0 {
			t.Fatal("a canary is started that nothing would end")
		}
	})
}

func TestEveryPhaseHasARuleThatLeadsOn(t *testing.T) {
	rules := New(testConfig()).life.rules
	for from, rule := range rules {
		if len(rule.next) == 0 && from != exited {
			t.Errorf("nothing follows %q", from)
		}
		for _, transition := range rule.next {
			if _, known := rules[transition.to]; !known {
				t.Errorf("%q leads to %q, which has no rule", from, transition.to)
			}
		}
	}
}
