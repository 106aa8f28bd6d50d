package survey

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/evidence"
	"github.com/rankrun/rankrun/internal/idset"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/proc"
	"github.com/rankrun/rankrun/internal/record"
	"github.com/rankrun/rankrun/internal/stack"
)

// A look is one rank's part in a survey. It holds a copy of the subject, so that no lock is held while files are read.
type look struct {
	subject
	evidence.Rank
	name    msg.Proc
	program int // the pid of its MPI program
	process *stack.Process
	reading record.Reading
}

// Survey returns the evidence about the ranks of the first world.
func (w *Watch) Survey(hostname string, ask *msg.Survey) evidence.Host {
	w.surveying.Lock()
	defer w.surveying.Unlock()
	looks, spawned := w.begin(ask.Stacks != msg.NoStacks)
	defer w.end(looks)
	sampler := &stack.Sampler{Aliases: map[string]string{"rankrun-recorder": w.recorder}}
	defer sampler.Close()
	for _, l := range looks {
		if l.read(ask.Scope); l.Recorded && l.reading.Told {
			l.believe()
		} else {
			l.judgeThreads()
		}
	}
	if ask.Stacks != msg.NoStacks {
		if err := guarded(func() { w.takeStacks(sampler, looks, ask) }); err != nil && len(looks) > 0 {
			looks[0].Gaps = append(looks[0].Gaps, err.Error())
		}
	}
	ranks := make([]evidence.Rank, len(looks))
	var library string
	var cpus idset.Set
	steps := spawned
	for i, l := range looks {
		l.conclude()
		if !l.Recorded && l.Stage != evidence.BeforeInit && l.Stage != evidence.Exited {
			l.Gaps = append(l.Gaps, "no calls are on record, because "+w.whyUnrecorded(l.code))
		}
		ranks[i], steps, library = l.Rank, steps+l.pulse.Steps+l.sample.moves, cmp.Or(library, l.reading.Library)
		if ask.Stacks != msg.NoStacks && !l.ended {
			allowed, _ := idset.Parse(proc.Status(l.program, "Cpus_allowed_list")) // it may have ended
			cpus = cpus.Union(allowed)
		}
	}
	host := evidence.Merge(hostname, ranks)
	host.Steps, host.Library, host.CPUs = steps, library, cpus.Len()
	for _, l := range looks {
		if host.Library == "" {
			host.Library = libraryByFile(l.code)
		}
	}
	if spawned > 0 {
		host.Gaps = append(host.Gaps, evidence.Gap{Text: "ranks that were spawned are not looked at"})
	}
	return host
}

// guarded keeps a damaged file from ending the agent, and so the job.
func guarded(work func()) (err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("stacks are missing, because a program or library could not be read: %.200v", failure)
		}
	}()
	work()
	return nil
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
func (w *Watch) begin(sampling bool) (looks []*look, spawned uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sampling = sampling
	for _, name := range slices.SortedFunc(maps.Keys(w.subjects), func(a, b msg.Proc) int { return a.Rank - b.Rank }) {
		s := w.subjects[name]
		if s.page != nil && s.page.Pulse().Steps != s.pulse.Steps { // the next Tick is still to hear of it
			own := *s
			s = &own
			s.notice(time.Now())
		}
		if name.World != msg.FirstWorld {
			spawned += s.pulse.Steps + 1
		} else if s.size > 0 {
			looks = append(looks, &look{subject: *s, name: name, Rank: evidence.Rank{Number: name.Rank}})
		}
	}
	return looks, spawned
}

func (w *Watch) end(looks []*look) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sampling = false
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
	l.Recorded = l.page != nil && (l.reading.Size == l.size || l.reading.Stage == evidence.InInit)
	if l.Recorded && (l.killed || proc.Alive(l.page.Pid)) {
		l.program = l.page.Pid
	} else if !l.ended {
		l.program = programOf(l.pid)
	}
	l.Stage = []evidence.Stage{evidence.BeforeInit, evidence.Running, evidence.Finalized}[l.stage]
	if l.Recorded {
		r := l.reading
		l.Stage, l.Posted, l.Peers, l.Recent, l.Seats, l.Flows = r.Stage, r.Posted, r.Peers, r.Recent, r.Seats, r.Flows
	}
	if l.ended && (!l.killed || !l.Recorded) {
		l.Stage = evidence.Exited
	} else if !l.ended {
		l.Pid = l.program
	}
}

// waiting returns the threads that are in a call, or that do little but poll.
func (l *look) waiting() []record.Waiter {
	const lately = 10 * time.Second
	if !l.Recorded || l.Stage == evidence.Exited {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(l.reading.Waiters), func(w record.Waiter) bool { return w.Polls && time.Since(l.polledAt) > lately })
}

// believe takes a Go rank at its word. Another goroutine may always go on.
func (l *look) believe() {
	if l.Stage == evidence.Exited {
		return
	}
	r := l.reading
	for _, w := range r.Waiters {
		l.Waits = append(l.Waits, w.Wait)
	}
	if l.Stack, l.Doubt = r.Stack, evidence.Goroutines; len(r.Stack) > 0 {
		l.Place = r.Stack[len(r.Stack)-1]
	}
	if len(l.Waits) > 0 {
		l.Stack = append(l.Stack, evidence.Frame{Function: l.Waits[0].Call})
	} else if l.Stage == evidence.Running {
		l.Activity = cmp.Or(r.Activity, evidence.Computing)
	}
	if r.Polling {
		l.Doubt = evidence.Polls
	}
	if state := activityOf(l.program, l.program); !l.ended && (state == evidence.Stopped || state == evidence.Debugged) {
		l.Activity = state
	}
}

// judgeThreads fills in the rank's Waits, and what might keep it from being blocked in them.
func (l *look) judgeThreads() {
	waiters := l.waiting()
	var inMPI []int
	for _, w := range waiters {
		if l.Waits, inMPI = append(l.Waits, w.Wait), append(inMPI, w.Tid); w.Polls {
			l.Doubt = evidence.Polls
		}
	}
	if len(waiters) > 0 && l.awake < settlingTicks {
		l.Doubt = cmp.Or(l.Doubt, evidence.Starved)
	}
	if l.ended {
		if l.Stage == evidence.Running && len(waiters) == 0 {
			l.Activity = evidence.Busy
		}
		return
	}
	others := slices.DeleteFunc(proc.Threads(l.program), func(tid int) bool { return slices.Contains(inMPI, tid) || slices.Contains(l.reading.Helpers, tid) })
	isRunning := func(tid int) bool { return proc.TaskOf(l.program, tid).State == 'R' }
	if len(waiters) == 0 {
		if l.Activity = activityOf(l.program, l.program); l.Activity == evidence.OnLock && slices.ContainsFunc(others, isRunning) {
			l.Activity = evidence.Computing
		}
	} else {
		l.Activity = activityOf(l.program, l.threadOf(waiters[0]))
	}
	if len(waiters) > 0 || l.Stage == evidence.InFinalize {
		l.Activity = hindrance(l.Activity)
	}
	if len(waiters) > 0 && l.reading.Multiple && len(others) > 0 {
		if l.Doubt = evidence.Threads; l.Activity == "" && slices.ContainsFunc(others, isRunning) {
			l.Activity, l.Waits = evidence.Computing, nil
		}
	}
}

// conclude decides whether the rank has stood still, now that all else has been read.
func (l *look) conclude() {
	if l.Still = time.Since(l.since); l.Recorded {
		if l.page.Pulse().Steps != l.pulse.Steps {
			l.Still = 0
		}
		l.Moving = l.Still < evidence.Settling
	} else if l.Stage != evidence.BeforeInit && l.Stage != evidence.Exited {
		l.Still = time.Since(cmp.Or(l.sample.since, time.Now()))
		l.Moving = l.Still < betweenSamples || l.sample.moves > 0 && l.Still < evidence.Settling
	}
	if l.Moving {
		l.Flows, l.Doubt = nil, ""
		for i := range l.Seats {
			l.Seats[i].History.Counted = false
		}
	}
}

func (l *look) note(err error) {
	if err != nil && !errors.Is(err, stack.ErrGone) {
		l.Gaps = append(l.Gaps, "no stack could be taken: "+err.Error())
	}
}

// LibraryOf returns the MPI library that a rank has loaded, or "".
func LibraryOf(pid int) string { return stack.ReadMap(programOf(pid)).MPILibrary() }
