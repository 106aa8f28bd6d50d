package survey

import (
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

func TestRankIsBlockedOnlyIfItHasHadTheChanceToGoOn(t *testing.T) {
	for _, c := range []struct {
		states     string // at each tick
		cpuPerTick time.Duration
		blocked    bool
	}{
		{"SSSS", 0, true},
		{"SSS", 0, false},
		{"RRRRR", time.Millisecond, true},
		{"RRRRRRRR", 0, false},
		{"SSSSTSSS", 0, false},
		{"SSSSD", 0, false},
	} {
		var s stall
		for i, state := range []byte(c.states) {
			s.noteThread(state, time.Second+time.Duration(i)*c.cpuPerTick)
		}
		if s.isBlocked() != c.blocked {
			t.Errorf("%+v has given %d idle ticks", c, s.idleTicks)
		}
	}
}

func TestPollsWithWorkBetweenThemAreNoWait(t *testing.T) {
	now := time.Unix(1000, 0)
	for _, c := range []struct {
		polls     uint64 // in one second of CPU time
		state     byte
		onlyPolls bool
	}{{1e6, 'R', true}, {100, 'R', false}, {100, 'S', true}, {0, 'S', false}} {
		s := stall{polls: 1, pollCPU: time.Second}
		s.notePolls(1+c.polls, c.state, 2*time.Second, now)
		if s.lastPolling.Equal(now) != c.onlyPolls {
			t.Errorf("%+v is misjudged", c)
		}
	}
}

func TestOnlyALargeTransferIsProgress(t *testing.T) {
	s := stall{idleTicks: blockedAfterTicks}
	if s.noteTransfer(1<<30) || s.noteTransfer(1<<30+100) || !s.isBlocked() {
		t.Error("the first reading, or a few bytes, count as progress")
	}
	if !s.noteTransfer(2<<30) || s.isBlocked() {
		t.Error("a gigabyte does not count as progress")
	}
}

func TestSampleCountsChangesOfItsMark(t *testing.T) {
	var s sample
	for second, mark := range []uint64{7, 7, 8, 8} {
		s.noteMark(stack.View{Mark: mark}, time.Unix(int64(second), 0))
	}
	if still := s.stillFor(time.Unix(5, 0)); s.moves != 1 || still != 3*time.Second {
		t.Errorf("it has moved %d times, and been still for %v", s.moves, still)
	}
}

func TestStackThatIsMissingOrBreaksOffIsNoMove(t *testing.T) {
	inCall, brokenOff := stack.View{InMPI: true, Complete: true, Mark: 7}, stack.View{InMPI: true}
	var s sample
	for second, v := range []stack.View{{}, inCall, brokenOff, {}, inCall} {
		s.noteMark(v, time.Unix(int64(second), 0))
	}
	if still := s.stillFor(time.Unix(5, 0)); s.moves != 0 || still != 4*time.Second {
		t.Errorf("it has moved %d times, and been still for %v", s.moves, still)
	}
	s.noteMark(stack.View{Location: evidence.Frame{Function: "solve"}}, time.Unix(6, 0))
	if s.moves != 1 {
		t.Error("a stack in the program's own code does not count as a move")
	}
}
