package ending

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func TestTableHasOneTransitionForEachCase(t *testing.T) {
	seen := map[string]bool{}
	for _, row := range transitions() {
		for _, from := range row.from {
			key := fmt.Sprintf("%s in %s", row.on, from)
			if seen[key] {
				t.Errorf("%s is listed twice", key)
			}
			seen[key] = true
			if from.IsStopping() && !row.to.IsStopping() || from.IsInterrupted() && !row.to.IsInterrupted() {
				t.Errorf("%s leads back to %s", key, row.to)
			}
			if !from.IsStopping() && row.to.IsStopping() && row.order == noOrder {
				t.Errorf("after %s, the hosts are never told to stop", key)
			}
		}
	}
}

// testEvents are the events of the table test, by name.
func testEvents(queue *step.Queue) map[string]func(*Ending) {
	crash := &msg.Exited{Proc: jobinfo.Proc{Rank: 1}, Status: syscall.WaitStatus(syscall.SIGSEGV)}
	return map[string]func(*Ending){
		"finish": func(e *Ending) { e.Finish(0, false) },
		"fail":   func(e *Ending) { e.Fail(exit.Errorf(3, "failed"), FailureDelay) },
		"record": func(e *Ending) { e.RecordFailure(exit.Errorf(4, "tolerated")) },
		"abort":  func(e *Ending) { e.Abort(&msg.Abort{Code: lostPeerCode}, "rank 0", 0) },
		"crash": func(e *Ending) {
			e.WithdrawAbort(crash, false)
			e.Fail(exit.Errorf(139, "crashed"), FailureDelay)
		},
		"lose":  func(e *Ending) { e.LoseHost(1, "n1", "it has gone") },
		"limit": func(e *Ending) { e.BeginLastLook(exit.Errorf(124, "timed out")) },
		"INT":   func(e *Ending) { e.Interrupt(exit.Errorf(130, "interrupted")) },
		"again": (*Ending).InterruptAgain,
		"TERM":  func(e *Ending) { e.SchedulerTerm(exit.Errorf(143, "terminated")) },
		"empty": (*Ending).NoProcessesLeft,
		"PBS":   func(e *Ending) { e.KillsOthersFirst = true },
		"long":  func(*Ending) { queue.Now = queue.Now.Add(lateTermDelay) },
		"wait":  func(*Ending) { queue.Now = queue.Now.Add(FailureDelay) },
	}
}

func TestCauseAndDeadline(t *testing.T) {
	const none = 0
	const deleted = "terminated\nThe scheduler has ended the processes on n1, so their last output may be missing."
	for _, c := range []struct {
		events  string
		phase   Phase
		status  int
		message string
		exitIn  time.Duration
	}{
		{"finish", Finishing, 0, "", none},
		{"fail INT", Interrupted, 3, "failed", 14 * time.Second},
		{"record fail", Failing, 4, "tolerated\nLater: failed", none},
		{"abort crash", Failing, 139, "crashed", none},
		{"abort wait crash", Failing, 14, "rank 0 called MPI_Abort with code 14", none},
		{"abort lose", Failing, 1, "lost n1: it has gone", none},
		{"fail lose", Failing, 3, "failed\nLater: lost n1: it has gone", none},
		{"fail TERM", AwaitingScheduler, 143, "terminated", none},
		{"fail wait TERM", Interrupted, 3, "failed", 14 * time.Second},
		{"lose TERM", Interrupted, 1, "lost n1: it has gone", 14 * time.Second},
		{"PBS lose wait TERM", Interrupted, 143, deleted, 14 * time.Second},
		{"PBS fail lose wait TERM", Interrupted, 143, deleted, 14 * time.Second},
		{"PBS TERM lose", Failing, 143, deleted, none},
		{"PBS lose long TERM", Interrupted, 1, "lost n1: it has gone", 14 * time.Second},
		{"PBS fail wait lose TERM", Interrupted, 3, "failed\nLater: lost n1: it has gone", 14 * time.Second},
		{"TERM TERM empty", AwaitingScheduler, 143, "terminated", 12 * time.Second},
		{"limit finish", Finishing, 124, "timed out", 14 * time.Second},
		{"INT again", Killing, 130, "interrupted", 7 * time.Second},
	} {
		queue := &step.Queue{Now: time.Unix(1, 0)}
		e := New(queue, usualGrace, func(*msg.Stop) {})
		for name := range strings.FieldsSeq(c.events) {
			testEvents(queue)[name](e)
		}
		var exitIn time.Duration
		if e.HasDeadline() {
			exitIn = e.ExitBy().Sub(queue.Now)
		}
		if e.Phase() != c.phase || e.Status() != c.status || e.Message() != c.message || exitIn != c.exitIn {
			t.Errorf("%s: %s, status %d, %q, exit in %v", c.events, e.Phase(), e.Status(), e.Message(), exitIn)
		}
	}
}
