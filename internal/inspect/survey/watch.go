package survey

import (
	"maps"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the Watch, and what it keeps of each rank between surveys.

// recorderName is a part of the name of every file from which the recorder is loaded.
const recorderName = "rankrun-recorder"

// A Watch follows a host's ranks. It never stops one, except when asked for stacks. It is safe for concurrent use.
type Watch struct {
	// FindException must be set before the first survey, or not at all.
	FindException ExceptionFinder

	began  time.Time
	reaper *proc.Reaper
	tracer stack.Tracer
	// tracing is held while ranks are stopped, and while a survey reads their states, which a stop would falsify.
	tracing   tracingLock
	unwinders chan struct{} // holds one value for each survey that is taking stacks
	merging   sync.Mutex    // lets only one survey at a time hold a rank's tables in memory

	mu            sync.Mutex
	ranks         map[jobinfo.Proc]*watchedRank
	recorderPath  string // from which ranks load the recorder
	whyNoRecorder string // why they cannot; empty if they can
	lastTick      time.Time
}

// A watchedRank is what a Watch knows of one rank.
type watchedRank struct {
	pid       int
	worldSize int
	stage     jobinfo.Stage // as wire-up has seen it
	ended     bool
	killed    bool // it was killed, so its page still says what it was doing

	page         *record.Page // nil if it has sent none
	counters     record.Counters
	lastProgress time.Time // when progress was last noticed, which is at most a tick after it was made
	lastRunning  time.Time // the same, but not counting the call of MPI_Finalize
	code         stack.Map
	lastCode     stack.Map // from NoteCode, for a rank that ends before code is read or loads more later
	stall        stall
	sample       sample
	standstill   standstill
	earlier      earlierState

	mayWaitElsewhere bool      // it has loaded a library such as gloo or NCCL
	nextLibraryCheck time.Time // until it has
}

// NewWatch returns a Watch of no ranks. reaper is this process's, or nil if it has none.
func NewWatch(reaper *proc.Reaper) *Watch {
	return &Watch{
		began:     time.Now(),
		reaper:    reaper,
		unwinders: make(chan struct{}, maxUnwinders),
		ranks:     map[jobinfo.Proc]*watchedRank{},
	}
}

// Close detaches from any thread that is still being traced. It must be called if the ranks outlast this process.
func (w *Watch) Close() { w.tracer.Close() }

// SetRecorder says from which path ranks load the recorder, or else why they cannot.
func (w *Watch) SetRecorder(path, whyNot string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recorderPath = path
	w.whyNoRecorder = whyNot
}

// withRank runs do on a rank under the lock. It adds a rank that is not yet known, since the news of a rank may come in
// any order.
func (w *Watch) withRank(rank jobinfo.Proc, do func(*watchedRank)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ranks[rank] == nil {
		w.ranks[rank] = &watchedRank{lastProgress: time.Now()}
	}
	do(w.ranks[rank])
}

// Started notes a rank's process, and the size of its world.
func (w *Watch) Started(rank jobinfo.Proc, pid, size int) {
	w.withRank(rank, func(r *watchedRank) {
		r.pid = pid
		r.worldSize = size
	})
}

// Reached notes how far wire-up has seen a rank come.
func (w *Watch) Reached(rank jobinfo.Proc, stage jobinfo.Stage) {
	w.withRank(rank, func(r *watchedRank) { r.stage = stage })
}

// Adopt takes over a page that a rank has sent, in place of any earlier one. If the earlier page's program is another
// process and still uses MPI, the new page is that of a child which has inherited the rank's variables, and is closed.
func (w *Watch) Adopt(rank jobinfo.Proc, page *record.Page) {
	w.withRank(rank, func(r *watchedRank) {
		if old := r.page; old != nil {
			if old.Pid != page.Pid && old.Counters().Stage != evidence.Finalized && proc.Alive(old.Pid) {
				page.Close()
				return
			}
			page.InitCount = old.InitCount + 1
			old.Close()
		}
		r.page = page
		r.counters = record.Counters{}
		r.lastProgress = time.Now()
		r.code, r.lastCode = stack.Map{}, stack.Map{}
		r.stall = stall{}
		r.earlier = earlierState{}
	})
}

// IsProgram reports whether a process is the one whose page the rank has.
func (w *Watch) IsProgram(rank jobinfo.Proc, pid int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.ranks[rank]
	return r != nil && r.page != nil && r.page.Pid == pid
}

// IsBystander reports whether a process is another than the rank's MPI program, while that still runs.
func (w *Watch) IsBystander(rank jobinfo.Proc, pid int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.ranks[rank]
	return r != nil && r.page != nil && r.page.Pid != pid && proc.Alive(r.page.Pid)
}

// HasFinalized reports whether a rank's page says that MPI_Finalize has returned.
func (w *Watch) HasFinalized(rank jobinfo.Proc) (has bool) {
	w.withRank(rank, func(r *watchedRank) { has = r.page != nil && r.page.Counters().Stage == evidence.Finalized })
	return has
}

// IsInInit reports whether a rank's page says that MPI_Init has not returned.
func (w *Watch) IsInInit(rank jobinfo.Proc) (is bool) {
	w.withRank(rank, func(r *watchedRank) { is = r.page != nil && r.page.Counters().Stage == evidence.InInit })
	return is
}

// ScriptEnd returns what a rank's Python has said at its exit.
func (w *Watch) ScriptEnd(rank jobinfo.Proc) record.ScriptEnd {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.ranks[rank]; r != nil && r.page != nil {
		return r.page.ScriptEnd()
	}
	return record.ScriptEnd{}
}

// CodeOf returns where a rank had its code early in its run, which is of use even after it has ended.
func (w *Watch) CodeOf(rank jobinfo.Proc) (code stack.Map) {
	w.withRank(rank, func(r *watchedRank) { code = r.code })
	return code
}

// Pids returns the process that was started for each rank.
func (w *Watch) Pids() map[jobinfo.Proc]int {
	w.mu.Lock()
	defer w.mu.Unlock()
	pids := map[jobinfo.Proc]int{}
	for name, r := range w.ranks {
		pids[name] = r.pid
	}
	return pids
}

// PidOf returns the process that was started for a rank.
func (w *Watch) PidOf(rank jobinfo.Proc) (pid int) {
	w.withRank(rank, func(r *watchedRank) { pid = r.pid })
	return pid
}

// Ended notes a rank's end. A spawned world is forgotten once all its ranks on this host have ended, since a job may
// spawn any number of them.
func (w *Watch) Ended(rank jobinfo.Proc, killed bool) {
	w.withRank(rank, func(r *watchedRank) {
		r.ended = true
		r.killed = killed
		if rank.World != jobinfo.FirstWorld {
			w.forgetIfEnded(rank.World)
		}
	})
}

func (w *Watch) forgetIfEnded(world int) {
	for name, r := range w.ranks {
		if name.World == world && !r.ended {
			return
		}
	}
	maps.DeleteFunc(w.ranks, func(name jobinfo.Proc, r *watchedRank) bool {
		if name.World == world && r.page != nil {
			r.page.Close()
		}
		return name.World == world
	})
}

// WhyUnrecorded says why a rank's calls do not pass through the recorder, or returns "" if they do. They still do after
// most stops of the recording, so that --sync-collectives can go on adding barriers.
func (w *Watch) WhyUnrecorded(rank jobinfo.Proc) (reason string) {
	w.withRank(rank, func(r *watchedRank) {
		if r.page == nil {
			reason = whyUnrecorded(record.NotStopped, w.whyNoRecorder, stack.ReadMap(ProgramOf(r.pid)))
		} else if stop := r.page.Counters().Stop; stop == record.ByBypass {
			reason = stop.String()
		}
	})
	return reason
}

// whyUnrecorded picks the likeliest reason why a rank that has loaded code has no record.
func whyUnrecorded(stop record.Stop, whyNoRecorder string, code stack.Map) string {
	switch {
	case stop != record.NotStopped:
		return stop.String()
	case whyNoRecorder != "":
		return whyNoRecorder
	case code.IsEmpty():
		return "the recorder was not loaded, as when a wrapper drops LD_PRELOAD, or does not know the MPI library"
	case code.MPILibrary() == "":
		return "the recorder has found no MPI library that it knows; it cannot see one that is linked statically"
	case code.Has("/liboshmem"):
		return "the program uses OpenSHMEM, whose calls the recorder does not follow"
	case !code.Has(recorderName):
		return "the recorder was not loaded: a wrapper or a container may have dropped LD_PRELOAD"
	}
	return "the recorder did not start: either it does not know this MPI library, " +
		"or a limit such as ulimit -f or ulimit -v is too low for it"
}

// LastCalls returns a rank's latest calls, and the communicators that its page names.
func (w *Watch) LastCalls(rank jobinfo.Proc) (calls []evidence.Call, comms []evidence.Comm) {
	w.withRank(rank, func(r *watchedRank) {
		if r.page == nil || r.page.Counters().Stop != record.NotStopped {
			return
		}
		reading := r.page.Read(r.page.Counters(), evidence.Scope{}, nil)
		calls = reading.Recent
		comms = evidence.Merge("", []evidence.Rank{{Number: rank.Rank, Memberships: reading.Memberships}}).Comms
	})
	return calls, comms
}
