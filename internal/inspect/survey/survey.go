package survey

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A look is one rank's part in a survey. It holds a copy of the subject, so that no lock is held while files are read.
type look struct {
	subject
	evidence.Rank
	name     jobinfo.Proc
	program  int // the pid of its MPI program
	reading  record.Reading
	premises premises
	threads  []*stack.Thread           // those that were last sampled, in the order of their requests
	callers  map[uint64]evidence.Frame // the user's frames, if any, at the addresses that its waiters return to

	trimmed bool // its open requests were too many to keep
}

// Survey returns the evidence about the ranks of the first world. What stacks it cannot have by the time that ctx is
// done, or two thirds of the job's patience are spent, it does without.
func (w *Watch) Survey(ctx context.Context, hostname string, ask *msg.Survey) evidence.Host {
	const usualPatience = 15 * time.Second
	began, patience := time.Now(), cmp.Or(ask.Timeout, usualPatience)
	looks, spawned := w.begin()
	w.readAll(looks, ask.Scope)
	var sampler *stack.Sampler
	if ask.Stacks != evidence.NoStacks {
		var release func()
		sampler, release = w.newSampler(ctx, began.Add(patience*2/3))
		defer release()
		w.tryStacks(sampler, looks, ask)
	}
	host := w.merge(hostname, looks, ask, began.Add(patience*4/5))
	locateRuns(sampler, &host, looks)
	if spawned > 0 {
		host.Steps += spawned
		host.Gaps = append(host.Gaps, evidence.Gap{Text: "ranks that were spawned are not looked at"})
	}
	return host
}

// merge finishes the look at one rank after another. Past hurryAt, it takes in only what the ranks wait on.
func (w *Watch) merge(hostname string, looks []*look, ask *msg.Survey, hurryAt time.Time) evidence.Host {
	w.merging.Lock()
	defer w.merging.Unlock()
	merger := evidence.NewMerger()
	var library string
	var cpus idset.Set
	var steps uint64
	var memory int64
	scope := ask.Scope
	for _, l := range looks {
		if time.Now().After(hurryAt) {
			scope = evidence.Scope{}
		}
		l.readTables(scope)
		l.conclude()
		if !l.Recorded && l.Stage != evidence.BeforeInit && l.Stage != evidence.Exited {
			l.Gaps = append(l.Gaps, "no calls are on record, because "+w.whyUnrecorded(l.reading.Stop, l.code))
		}
		l.mergeInto(merger)
		steps, library = steps+l.pulse.Steps+l.sample.moves, cmp.Or(library, l.reading.Library)
		if ask.Stacks != evidence.NoStacks && !l.ended {
			allowed, _ := idset.Parse(proc.Status(l.program, "Cpus_allowed_list")) // it may have ended
			cpus, memory = cpus.Union(allowed), max(memory, proc.WrittenMemory(l.program))
		}
	}
	host := merger.Host(hostname)
	host.Steps, host.Library, host.CPUs, host.Memory = steps, library, cpus.Len(), memory
	for _, l := range looks {
		if host.Library == "" {
			host.Library = libraryByFile(l.code)
		}
	}
	return host
}

func libraryByFile(code stack.Map) string {
	switch path := code.MPILibrary(); {
	case path == "":
		return ""
	case code.Has("libopen-pal"):
		return "Open MPI (" + path + ")"
	default:
		return "an MPI of the MPICH family (" + path + ")"
	}
}

// begin also returns the steps of the ranks that were spawned.
func (w *Watch) begin() (looks []*look, spawned uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range slices.SortedFunc(maps.Keys(w.subjects), func(a, b jobinfo.Proc) int { return a.Rank - b.Rank }) {
		s := w.subjects[name]
		if s.page != nil && s.page.Counters().Steps != s.pulse.Steps { // the next Tick is still to hear of it
			own := *s
			s = &own
			s.notice(time.Now())
		}
		if name.World != jobinfo.FirstWorld {
			spawned += s.pulse.Steps + 1
		} else if s.size > 0 {
			looks = append(looks, &look{subject: *s, name: name, Rank: evidence.Rank{Number: name.Rank}})
		}
	}
	return looks, spawned
}

func (w *Watch) readAll(looks []*look, scope evidence.Scope) {
	w.tracing.states.Lock()
	defer w.tracing.states.Unlock()
	room := evidence.MaxPosted
	for _, l := range looks {
		l.read(waitsOnly(scope))
		room = l.trim(room)
		l.judgeRecord()
	}
}

// keepSamples lets the next survey compare its stacks with this one's.
func (w *Watch) keepSamples(looks []*look) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range looks {
		w.subjects[l.name].sample = l.sample
	}
}

// programOf returns the process at or below a rank's that has an MPI library loaded, or else the last that it has started.
func programOf(pid int) int {
	const most = 64
	pids := []int{pid}
	for i := 0; i < len(pids) && i < most; i++ {
		children := proc.Children(pids[i])
		if len(pids) == 1 && len(children) == 0 || stack.ReadMap(pids[i]).MPILibrary() != "" {
			return pids[i]
		}
		pids = append(pids, children...)
	}
	return pids[len(pids)-1]
}

// read takes what the page says, or else what wire-up has seen.
func (l *look) read(scope evidence.Scope) {
	if l.page != nil {
		l.reading = l.page.Read(l.pulse, scope, nil)
	}
	// A wrapper may run a program of one rank, or go on after its program has ended.
	l.Recorded = l.page != nil && l.reading.Stop == record.NotStopped && (l.reading.Size == l.size || l.reading.Stage == evidence.InInit)
	if l.Recorded && (l.killed || proc.Alive(l.page.Pid)) {
		l.program = l.page.Pid
	} else if !l.ended {
		l.program = programOf(l.pid)
	}
	l.Stage = []evidence.Stage{evidence.BeforeInit, evidence.Running, evidence.Finalized}[l.stage]
	if l.Recorded {
		r := l.reading
		l.Stage, l.Posted, l.Peers, l.Recent, l.Memberships, l.Flows = r.Stage, r.Posted, r.Peers, r.Recent, r.Memberships, r.Flows
	}
	if l.ended && (!l.killed || !l.Recorded) {
		l.Stage = evidence.Exited
	} else if !l.ended {
		l.Pid = l.program
	}
}

func (l *look) note(err error) {
	if err != nil && !errors.Is(err, stack.ErrGone) {
		l.Gaps = append(l.Gaps, "no stack could be taken: "+err.Error())
	}
}

// LibraryOf returns the MPI library that a rank has loaded, or "".
func LibraryOf(pid int) string { return stack.ReadMap(programOf(pid)).MPILibrary() }
