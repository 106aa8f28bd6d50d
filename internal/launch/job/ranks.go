package job

import (
	"fmt"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A record is what has become of a world's ranks.
type record struct {
	ended    []bool // by rank
	exits    int
	round    int // the most calls of MPI_Init that any rank has made
	joinedAt time.Time
	quitter  *msg.Exited // of those that have ended, the first with the fewest rounds
	vanished map[int]bool

	loners  []int  // ranks that ended well with an MPI library loaded, and never called in
	library string // theirs
	warned  bool   // ranks that are late have been reported
}

// follow takes the news of a rank. It passes over other messages.
func (j *job) follow(h *host, m msg.Message) {
	switch m := m.(type) {
	case *msg.NotStarted:
		j.fail(exit.Errorf(m.Status, "cannot start %s: %s", j.who(m.Proc), m.Reason), 0)
	case *msg.Unrecorded:
		j.fail(exit.Errorf(exit.Failure, "--sync-collectives needs the recorder, and %s runs without: %s", j.who(m.Proc), m.Reason), 0)
	case *msg.Initialized:
		j.joined(j.world(m.Proc.World), m)
	case *msg.NotInitialized:
		j.late(j.world(m.World), h, m)
	case *msg.Abort:
		j.abort(m)
	case *msg.Vanished:
		j.vanished(j.world(m.Proc.World), m.Proc)
	case *msg.Exited:
		j.exited(j.world(m.Proc.World), h, m)
	}
}

func (j *job) who(rank jobinfo.Proc) string {
	host, known := j.hostOf(rank)
	if !known { // a process that a rank of a forgotten world has left behind
		return rank.String()
	}
	return fmt.Sprintf("%v on %s", rank, j.hosts[host].name)
}

func (j *job) joined(w *world, m *msg.Initialized) {
	// After the first round, a wrapper may run a tool that calls in and waits for nobody.
	if w != nil && m.InitCount > w.round && (m.InitCount == 1 || m.Waiting) {
		w.round, w.joinedAt = m.InitCount, time.Now()
		j.checkQuitter(w)
	}
}

func (j *job) exited(w *world, h *host, m *msg.Exited) {
	w.ended[m.Proc.Rank] = true
	w.exits++
	h.live--
	j.live--
	if w.exits == w.Size {
		j.worldEnded(w)
	}
	if j.stopping {
		j.reconsider(m)
		return
	}
	j.judge(m)
	if m.Library.Path != "" && m.InitCount == 0 && m.Status == 0 {
		w.loners, w.library = append(w.loners, m.Proc.Rank), m.Library.Path
	}
	if w.quitter == nil || m.InitCount < w.quitter.InitCount {
		w.quitter = m
		j.checkQuitter(w)
	}
	if j.live == 0 && !j.stopping {
		j.stop(&msg.Stop{Delay: settleAfterFinish, Finished: true})
	}
}

// judge decides what one rank's end means for the job.
func (j *job) judge(m *msg.Exited) {
	what := j.who(m.Proc) + " " + proc.Describe(m.Status)
	if m.Status.Signal() == syscall.SIGTERM && j.Batch != nil { // the news of the scheduler's signal may come too late for a look
		j.lastLook()
	}
	switch status := m.Status.ExitStatus(); {
	case m.Status.Signaled():
		j.fail(exit.Errorf(exit.Signal(m.Status.Signal()), "%s%s%s%s", what, signalHint(m.Status.Signal())+shmHint(m), j.singletonHint(m), j.lastCalls(m)), settleAfterFailure)
	case status != 0 && (m.Stage == jobinfo.Finalized || j.AllowFailure && m.Stage != jobinfo.InMPI):
		// Nobody waits for this rank, and the others may still be writing their results.
		if j.cause == nil {
			j.cause = exit.Errorf(status, "%s", what)
			j.after(2*time.Second, func() { j.reportStragglers(what) })
		}
	case status != 0:
		j.fail(exit.Errorf(status, "%s%s%s", what, shmHint(m)+j.singletonHint(m), j.lastCalls(m)), settleAfterFailure)
	case m.Stage == jobinfo.InMPI && !j.AllowNoFinalize:
		j.fail(exit.Errorf(exit.Failure, "%s without calling MPI_Finalize\nEvery rank must call it before it exits, or the others wait for ever.\nIf a script runs the program, it may have hidden a crash.", what), settleAfterFailure)
	}
}

func (j *job) singletonHint(m *msg.Exited) string {
	if !m.Library.CutOff || m.InitCount > 0 || j.world(m.Proc.World).Size == 1 {
		return ""
	}
	return "\nWARNING: its MPI program was a singleton, a world of size 1, because a wrapper (env -i, sudo,\na container) dropped the PMI_* and PMIX_* variables. Have it pass them on."
}

func shmHint(m *msg.Exited) string {
	if m.ShmIsLow {
		return "\n/dev/shm is full or small there, which is a likely cause. Make room in it; in a container, raise its size."
	}
	return ""
}

func signalHint(sig syscall.Signal) string {
	if sig == syscall.SIGKILL {
		return "\nrankrun did not send it. The usual cause is that the host, or the job's share of it, ran out of memory."
	}
	return ""
}

func (j *job) reportStragglers(what string) {
	if !j.stopping {
		j.say("%s; no rank needs it any more, so the others may finish", what)
	}
}

// checkQuitter ends a world in which some rank has entered an MPI_Init that another can never reach.
func (j *job) checkQuitter(w *world) {
	q := w.quitter
	if q == nil || q.InitCount >= w.round || j.stopping {
		return
	}
	what := j.who(q.Proc) + " " + proc.Describe(q.Status)
	switch {
	case q.InitCount == 0:
		j.fail(exit.Errorf(exit.Failure, "%s before calling MPI_Init\nOther ranks have called it, and would wait for this one for ever.", what), settleAfterFailure)
	case q.Status != 0:
		j.fail(exit.Errorf(exit.Failure, "%s", what), settleAfterFailure)
	default:
		j.fail(exit.Errorf(exit.Failure, "%s\nOther ranks have started a further MPI program, and would wait for this one for ever.", what), settleAfterFailure)
	}
}

// vanished ends a job whose ranks may be waiting for a program that has died
// behind its wrapper. Where all have died, the wrappers may finish their work.
func (j *job) vanished(w *world, rank jobinfo.Proc) {
	if w.vanished == nil {
		w.vanished = map[int]bool{}
	}
	w.vanished[rank.Rank] = true
	j.after(time.Second, func() {
		if len(w.vanished) < w.Size && !w.ended[rank.Rank] && !j.AllowNoFinalize {
			j.fail(exit.Errorf(exit.Failure, "the MPI program of %s ended without calling MPI_Finalize, and its wrapper went on", j.who(rank)), 0)
		}
	})
}

// late reports ranks that have been slow to call MPI_Init.
func (j *job) late(w *world, h *host, m *msg.NotInitialized) {
	const patience = time.Minute
	switch {
	case w == nil || w.warned || j.stopping:
	case w.round == 0 && m.Library.Path != "":
		w.warned = true
		j.say("%s", lonerReport(words.Ranks(m.Ranks)+" on "+h.name, m.Library.Path))
	case w.round > 0 && time.Since(w.joinedAt) > patience:
		w.warned = true
		j.say("some ranks have been in MPI_Init for over %s, waiting for %s on %s to call it", words.Duration(patience), words.Ranks(m.Ranks), h.name)
	}
}

// reportLoners warns of a job that may have run as so many worlds of one rank.
func (j *job) reportLoners() {
	for _, w := range j.worlds {
		if w != nil && len(w.loners) > 0 && w.Size > 1 && w.round == 0 && !w.warned {
			j.say("%s", lonerReport(words.Ranks(idset.Of(w.loners...)), w.library))
		}
	}
}

func lonerReport(ranks, library string) string {
	return fmt.Sprintf("WARNING: %s loaded the MPI library %s, but no rank has called in to rankrun.\n"+
		"That is as it should be only if the program has not called MPI_Init. If it has, each rank is a\n"+
		"singleton, a world of size 1, and the results are not those of one parallel job.\n"+
		"Check that no wrapper (env -i, sudo, a container) drops the PMI_* and PMIX_* variables.", ranks, library)
}

// unfinished names the ranks of the first world that still run, as the end of a sentence.
func (j *job) unfinished() string {
	if len(j.worlds) == 0 {
		return ", before its hosts were ready"
	}
	var running []int
	for rank, ended := range j.worlds[0].ended {
		if !ended {
			running = append(running, rank)
		}
	}
	if len(running) == 0 {
		return ""
	}
	return ", with " + words.Ranks(idset.Of(running...)) + " still running"
}
