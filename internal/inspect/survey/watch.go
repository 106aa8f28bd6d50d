// Package survey gathers the evidence about one host's ranks: from the
// recorder's pages, from /proc and from their stacks.
package survey

import (
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// TickEvery is how often a Watch must Tick.
const TickEvery = evidence.BlockedAfter / 4

// settlingTicks is how often a rank must be seen to run, and get no further, before it is taken to be blocked.
const settlingTicks = int(evidence.BlockedAfter / TickEvery)

// A Watch follows a host's ranks. It never stops one, except when asked for stacks. It is safe for concurrent use.
type Watch struct {
	reaper *proc.Reaper
	tracer stack.Tracer
	// tracing is held while ranks are stopped, and while a survey reads their states, which a stop would falsify.
	tracing   tracingLock
	unwinders chan struct{} // holds a token for each survey that is taking stacks
	merging   sync.Mutex    // lets one survey at a time hold a rank's tables

	mu       sync.Mutex
	subjects map[jobinfo.Proc]*subject
	recorder string // the path from which ranks load it
	lack     string // why they cannot
	lastTick time.Time
}

// A subject is a rank.
type subject struct {
	pid    int
	size   int           // of its world
	stage  jobinfo.Stage // as wire-up has seen it
	ended  bool
	killed bool // so its last state still says what it was doing

	page  *record.Page // nil if it has handed in none
	pulse record.Counters
	since time.Time // its last progress, or soon after
	code  stack.Map
	vigil
	sample sample
}

// A vigil is what has been seen since a rank's last progress.
type vigil struct {
	waiters  []record.Waiter
	read     bool
	awake    int // ticks at which it has run, or slept, and got no further
	told     bool
	cpu      time.Duration
	polls    uint64
	pollCPU  time.Duration
	polledAt time.Time // when it was last seen to do little but poll
	bytes    int64     // that it has read and written
}

// NewWatch returns a Watch of no ranks. reaper is this process's, or nil if it has none.
func NewWatch(reaper *proc.Reaper) *Watch {
	return &Watch{reaper: reaper, unwinders: make(chan struct{}, mostUnwinders), subjects: map[jobinfo.Proc]*subject{}}
}

// Close must be called if the ranks are to outlast this process. It lets go of any that a look is still attached to.
func (w *Watch) Close() { w.tracer.Close() }

// SetRecorder says from where ranks load the recorder, or why they cannot.
func (w *Watch) SetRecorder(path, lack string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recorder, w.lack = path, lack
}

func (w *Watch) update(rank jobinfo.Proc, change func(*subject)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.subjects[rank] == nil {
		w.subjects[rank] = &subject{since: time.Now()}
	}
	change(w.subjects[rank])
}

// Started takes up a rank of a world of a given size.
func (w *Watch) Started(rank jobinfo.Proc, pid, size int) {
	w.update(rank, func(s *subject) { s.pid, s.size = pid, size })
}

// Reached notes how far wire-up has seen a rank come.
func (w *Watch) Reached(rank jobinfo.Proc, stage jobinfo.Stage) {
	w.update(rank, func(s *subject) { s.stage = stage })
}

// Adopt takes a rank's page, unless an MPI program of that rank still runs.
func (w *Watch) Adopt(rank jobinfo.Proc, page *record.Page) {
	w.update(rank, func(s *subject) {
		if s.page != nil && s.page.Pid != page.Pid && s.page.Counters().Stage != evidence.Finalized && proc.Alive(s.page.Pid) {
			page.Close()
			return
		}
		if s.page != nil {
			page.InitCount = s.page.InitCount + 1
			s.page.Close()
		}
		s.page, s.pulse, s.since, s.code, s.vigil = page, record.Counters{}, time.Now(), stack.Map{}, vigil{}
	})
}

// Ended notes a rank's end. A spawned rank is forgotten.
func (w *Watch) Ended(rank jobinfo.Proc, killed bool) {
	w.update(rank, func(s *subject) {
		if s.ended, s.killed = true, killed; rank.World != jobinfo.FirstWorld {
			if delete(w.subjects, rank); s.page != nil {
				s.page.Close()
			}
		}
	})
}

// WhyUnrecorded says why a rank has no record, or is "" if it has one.
func (w *Watch) WhyUnrecorded(rank jobinfo.Proc) (lack string) {
	w.update(rank, func(s *subject) {
		if s.page == nil {
			lack = w.whyUnrecorded(record.NotStopped, stack.ReadMap(programOf(s.pid)))
		} else if stop := s.page.Counters().Stop; stop == record.ByBypass { // after any other stop, barriers are still added
			lack = stop.String()
		}
	})
	return lack
}

func (w *Watch) whyUnrecorded(stop record.Stop, code stack.Map) string {
	switch {
	case stop != record.NotStopped:
		return stop.String()
	case w.lack != "":
		return w.lack
	case code.IsEmpty():
		return "the recorder was not loaded, as when a wrapper drops LD_PRELOAD, or does not know the MPI library"
	case code.MPILibrary() == "":
		return "the recorder has found no MPI library that it knows; it cannot see one that is linked statically"
	case !code.Has("rankrun-recorder"):
		return "the recorder was not loaded: a wrapper or a container may have dropped LD_PRELOAD"
	}
	return "the recorder stands aside where it cannot be sure of the MPI library, or where ulimit -f or -v leaves it no memory"
}

// LastCalls returns a rank's history, and the communicators that it names.
func (w *Watch) LastCalls(rank jobinfo.Proc) (calls []evidence.Call, comms []evidence.Comm) {
	w.update(rank, func(s *subject) {
		if s.page != nil && s.page.Counters().Stop == record.NotStopped {
			reading := s.page.Read(s.page.Counters(), evidence.Scope{}, nil)
			calls, comms = reading.Recent, evidence.Merge("", []evidence.Rank{{Number: rank.Rank, Memberships: reading.Memberships}}).Comms
		}
	})
	return calls, comms
}

// Tick looks at all pages.
func (w *Watch) Tick(now time.Time) (pulse msg.Activity) {
	w.mu.Lock()
	defer w.mu.Unlock()
	late := now.Sub(w.lastTick) > 4*TickEvery // the whole job may have been suspended
	w.lastTick = now
	for _, s := range w.subjects {
		switch {
		case s.page != nil && s.notice(now):
			pulse.Moving = true
		case s.page == nil || s.pulse.Stop != record.NotStopped:
			pulse.Unrecorded = pulse.Unrecorded || s.stage == jobinfo.InMPI && !s.ended
		case w.tracing.stops.Load():
		default:
			if late {
				s.awake, s.told = 0, false
			}
			if s.observe(now) {
				pulse.Moving = true
			} else if s.awake >= settlingTicks && !s.told {
				pulse.Blocked, s.told = true, true
			}
		}
	}
	return pulse
}

// notice reports whether the page shows progress.
func (s *subject) notice(now time.Time) bool {
	before := s.pulse
	if s.pulse = s.page.Counters(); s.pulse.Steps == before.Steps && before.Stage != "" {
		return false
	}
	s.since, s.vigil = now, vigil{polls: s.pulse.Polls}
	if s.code.IsEmpty() && s.pulse.Stage == evidence.Running { // for its lines, should a scheduler kill it
		s.code = stack.ReadMap(s.page.Pid)
	}
	return true
}

// observe looks at a rank whose page shows no progress. It reports whether that moves data to or from a file.
func (s *subject) observe(now time.Time) bool {
	if !s.read || s.pulse.Polls != s.polls {
		s.waiters, s.read = s.page.Waiters(), true
	}
	if len(s.waiters) == 0 {
		if s.pulse.Stage != evidence.Running {
			s.awake++
		}
		return false
	}
	waiter := s.waiters[0]
	task := proc.TaskOf(s.page.Pid, s.threadOf(waiter))
	cpu := max(task.CPU, proc.FineCPU(s.page.Pid, s.threadOf(waiter)))
	switch task.State {
	case 'T', 't', 'D':
		s.awake, s.told = 0, false
	case 'R':
		if cpu > s.cpu && s.cpu > 0 {
			s.awake++
		}
	case 'S':
		s.awake++
	}
	s.cpu = cpu
	if polls := s.pulse.Polls - s.polls; polls > 0 {
		// Work that is done between polls takes longer than this.
		const mostForAPoll = 50 * time.Microsecond
		if s.pollCPU > 0 && (task.State == 'S' || cpu-s.pollCPU < time.Duration(polls)*mostForAPoll) {
			s.polledAt = now
		}
		s.polls, s.pollCPU = s.pulse.Polls, cpu
	}
	return strings.HasPrefix(waiter.Call, "MPI_File_") && s.movesData(now)
}

// threadOf falls back on the first thread, for a rank whose thread ids are those of a container.
func (s *subject) threadOf(waiter record.Waiter) int {
	if waiter.Tid != s.page.Pid && !proc.TaskOf(s.page.Pid, waiter.Tid).Alive() {
		return s.page.Pid
	}
	return waiter.Tid
}

func (s *subject) movesData(now time.Time) bool {
	const least = 64 << 10
	before, fields := s.bytes, strings.Fields(string(proc.Read(s.page.Pid, "io")))
	if len(fields) < 4 {
		return false
	}
	read, _ := strconv.ParseInt(fields[1], 10, 64) // the kernel wrote them
	written, _ := strconv.ParseInt(fields[3], 10, 64)
	if s.bytes = read + written; before == 0 || s.bytes-before < least {
		return false
	}
	s.since, s.awake, s.told = now, 0, false
	return true
}
