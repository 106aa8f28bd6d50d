package jobstate

import (
	"errors"
	"slices"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleettest"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// These tests give a job of four ranks on two hosts its events in random orders.

// A scenario is a simulated job, and what its hosts would know.
type scenario struct {
	*fleettest.Simulation
	running []int // ranks
	done    [2]bool
}

// A move is one thing that happens in a scenario.
type move func(*scenario)

type setup struct {
	batch   bool
	timeout time.Duration
	hanging []string
}

func drawSetup(t *rapid.T) setup {
	return setup{
		batch:   rapid.Bool().Draw(t, "batch"),
		timeout: rapid.SampledFrom([]time.Duration{0, time.Second, 20 * time.Second}).Draw(t, "timeout"),
		hanging: rapid.SliceOf(rapid.SampledFrom([]string{"FlushOutput", "Release"})).Draw(t, "hanging"),
	}
}

func (u setup) play(moves []move) *scenario {
	hosts := fleettest.OptionsFor("here:2,n1:2")
	hosts.Timeout = u.timeout
	if u.batch {
		hosts.Batch = &alloc.Scheduler{}
	}
	s := &scenario{running: []int{0, 1, 2, 3}}
	s.Simulation = fleettest.NewSimulation(New(&hosts, fleettest.Launcher(), newRankOptions(), Stdio{}))
	for _, effect := range u.hanging {
		s.Hanging[effect] = true
	}
	s.Deliver(fleetstate.Start{})
	s.from(1, fleettest.Hello("n1"))
	for _, m := range moves {
		m(s)
	}
	return s
}

func (s *scenario) from(host int, m msg.Message) {
	if !s.done[host] {
		s.Deliver(fleetstate.FromHost{Host: host, Message: m})
	}
}

func (s *scenario) signal(sig syscall.Signal) { s.Deliver(fleetstate.Signal{Signal: sig}) }

func (s *scenario) exit(rank int, status syscall.WaitStatus, stage jobinfo.Stage) {
	var failure *evidence.Failure
	if status != 0 || stage == jobinfo.InMPI {
		failure = &evidence.Failure{}
	}
	s.exitWith(rank, status, stage, failure)
}

func (s *scenario) exitWith(rank int, status syscall.WaitStatus, stage jobinfo.Stage, failure *evidence.Failure) {
	if i := slices.Index(s.running, rank); i >= 0 {
		s.running = slices.Delete(s.running, i, i+1)
		proc := jobinfo.Proc{World: jobinfo.FirstWorld, Rank: rank}
		s.from(rank/2, &msg.Exited{Proc: proc, Status: status, Stage: stage, InitCount: min(1, int(stage)),
			Failure: failure})
	}
}

// finishHost has a host answer Stop, if it has been sent one.
func (s *scenario) finishHost(host int) {
	if slices.ContainsFunc(s.Effects, func(e fleettest.TimedEffect) bool { return stopOf(e.Effect) != nil }) {
		s.from(host, &msg.Done{})
		s.done[host] = true
	}
}

// ranksAreBeingKilled reports whether the hosts are by now sending signals to the ranks, on rankrun's order.
func (s *scenario) ranksAreBeingKilled() bool {
	return slices.ContainsFunc(s.Effects, func(e fleettest.TimedEffect) bool {
		stop := stopOf(e.Effect)
		return stop != nil && s.Elapsed >= e.At+stop.Delay
	})
}

func stopOf(effect step.Effect) *msg.Stop {
	send, _ := effect.(step.Send)
	stop, _ := send.Message.(*msg.Stop)
	return stop
}

// theExit returns the job's Exit, which must be its only one and its last effect.
func (s *scenario) theExit(t *rapid.T) (at time.Duration, status int) {
	isExit := func(e fleettest.TimedEffect) bool {
		_, is := e.Effect.(fleetstate.Exit)
		return is
	}
	i := slices.IndexFunc(s.Effects, isExit)
	if i != len(s.Effects)-1 {
		t.Fatalf("the first Exit is effect %d of %d: %+v", i, len(s.Effects), s.Effects)
	}
	return s.Effects[i].At, s.Effects[i].Effect.(fleetstate.Exit).Status
}

func drawMoves(t *rapid.T) []move {
	return rapid.SliceOfN(rapid.Custom(drawMove), 0, 25).Draw(t, "moves")
}

func drawMove(t *rapid.T) move {
	rank := rapid.IntRange(0, 3).Draw(t, "rank")
	host, proc := rank/2, jobinfo.Proc{World: jobinfo.FirstWorld, Rank: rank}
	kinds := []string{"wait", "exit", "init", "abort", "signal", "done", "lose", "vanish", "notice", "lose a peer"}
	switch rapid.SampledFrom(kinds).Draw(t, "kind") {
	case "exit":
		const crashed, terminated = syscall.WaitStatus(syscall.SIGSEGV), syscall.WaitStatus(syscall.SIGTERM)
		statuses := []syscall.WaitStatus{0, 3 << 8, crashed, terminated}
		status := rapid.SampledFrom(statuses).Draw(t, "status")
		stage := jobinfo.Stage(rapid.IntRange(0, 2).Draw(t, "stage"))
		return func(s *scenario) { s.exit(rank, status, stage) }
	case "init":
		return func(s *scenario) { s.from(host, &msg.Initialized{Proc: proc, InitCount: 1}) }
	case "abort":
		code := rapid.SampledFrom([]int{0, 5, 14}).Draw(t, "code")
		return func(s *scenario) { s.from(host, &msg.Abort{Proc: proc, Code: code}) }
	case "signal":
		sig := rapid.SampledFrom([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1}).Draw(t, "signal")
		return func(s *scenario) { s.signal(sig) }
	case "done":
		return func(s *scenario) { s.finishHost(host) }
	case "lose":
		return func(s *scenario) {
			s.Deliver(fleetstate.FromHost{Host: msg.Root, Message: &msg.Lost{Host: host, Reason: "it has gone"}})
			s.done[host] = true
		}
	case "notice":
		aborts := rapid.Bool().Draw(t, "aborts")
		return func(s *scenario) { s.from(host, &msg.Failing{Proc: proc, Aborts: aborts}) }
	case "lose a peer":
		return func(s *scenario) {
			s.exitWith(rank, 1<<8, jobinfo.InMPI, &evidence.Failure{Code: 1, HasLostPeer: true})
		}
	case "vanish":
		return func(s *scenario) { s.from(host, &msg.Vanished{Proc: proc}) }
	}
	pauses := []time.Duration{50 * time.Millisecond, 200 * time.Millisecond, 3 * time.Second}
	pause := rapid.SampledFrom(pauses).Draw(t, "pause")
	return func(s *scenario) { s.Wait(pause) }
}

// answerReports completes the looks and saves that the job has asked for. They find nothing.
func (s *scenario) answerReports() {
	for _, e := range s.Effects {
		switch effect := e.Effect.(type) {
		case Look:
			s.Deliver(Diagnosed{Occasion: AtTimeLimit, Report: Report{Err: errors.New("no evidence")}})
		case FindWallTime:
			s.Deliver(WallTimeFound{})
		case Diagnose:
			s.Deliver(Diagnosed{Occasion: effect.Occasion, Report: Report{Err: errors.New("no evidence")}})
		}
	}
}

// finish lets the hosts end in good order, and returns the job's status.
func (s *scenario) finish(t *rapid.T) int {
	for rank := range 4 {
		s.exit(rank, 0, jobinfo.Finalized)
	}
	s.Wait(3 * time.Second) // for news that is held back
	s.finishHost(0)
	s.finishHost(1)
	s.answerReports()
	s.Wait(time.Minute)
	_, status := s.theExit(t)
	return status
}

func TestJobExitsExactlyOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		u := drawSetup(t)
		u.hanging = nil
		s := u.play(drawMoves(t))
		s.finish(t)
		for _, late := range drawMoves(t) {
			late(s)
		}
		s.theExit(t)
	})
}

func TestOwnKillsNeverChangeTheStatus(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		u := drawSetup(t)
		u.hanging = nil
		moves := drawMoves(t)
		at := rapid.IntRange(0, len(moves)).Draw(t, "when the kills take effect")
		sig := rapid.SampledFrom([]syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}).Draw(t, "by")
		// In one run the ranks die of rankrun's signal. In the other they have gone without a report.
		statusIf := func(areReported bool) int {
			return u.play(slices.Insert(slices.Clone(moves), at, func(s *scenario) {
				if !s.ranksAreBeingKilled() {
					return
				}
				for _, rank := range slices.Clone(s.running) {
					if areReported {
						s.exit(rank, syscall.WaitStatus(sig), jobinfo.InMPI)
					}
				}
				s.running = nil
			})).finish(t)
		}
		if with, without := statusIf(true), statusIf(false); with != without {
			t.Fatalf("the kills have changed the status from %d to %d", without, with)
		}
	})
}

// In the two tests below, no host answers after the signal, and no report is ever completed.

func TestSecondInterruptEndsTheJobInBoundedTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSetup(t).play(drawMoves(t))
		s.signal(syscall.SIGINT)
		s.Wait(time.Second)
		second := s.Elapsed
		s.signal(syscall.SIGINT)
		s.Wait(time.Minute)
		if at, _ := s.theExit(t); at > second+7*time.Second {
			t.Fatalf("it has exited %v after the second SIGINT", at-second)
		}
	})
}

func TestTermEndsTheJobWithin15Seconds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		u := drawSetup(t)
		u.batch = false
		s := u.play(drawMoves(t))
		term := s.Elapsed
		s.signal(syscall.SIGTERM)
		s.Wait(time.Minute)
		if at, _ := s.theExit(t); at > term+15*time.Second {
			t.Fatalf("it has exited %v after SIGTERM", at-term)
		}
	})
}
