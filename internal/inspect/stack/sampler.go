package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the Sampler, which divides a look between the Tracer and the unwinder, and keeps it within its
// deadline.

// A Sampler takes the stacks for one look at a host. Its unwinder starts when first needed, and remembers the files
// that it has read until Close.
type Sampler struct {
	Aliases   map[string]string // gives a path for files that have none, by a part of their name
	Reaper    *proc.Reaper      // this process's, if it has one
	Tracer    *Tracer           // it may outlast the Sampler, to finish a system call that a stop has cut short
	Events    *Events           // if not nil, it is tried before the Tracer
	Stopping  sync.Locker       // if not nil, it is held while threads are stopped
	Deadline  time.Time         // whatever has not been read by then is left out
	SecondTry time.Duration     // the time before Deadline that is kept for stacks without lines; 0 for the usual
	Context   context.Context   // when it is done, that has the effect of the deadline

	child   *unwinderProcess
	noLines error // why debug information has been given up
	failure error // why stacks have been given up altogether
}

// A Process is one that is being looked at.
type Process struct {
	Pid     int
	Threads []*Thread
	// Locations has the return addresses to look up as its keys. Sample sets each to the user's frame there, and leaves
	// it zero if that is a binding's or a library's.
	Locations map[uint64]evidence.Frame
	Gap       string // why Locations may say less than they might

	Past []PastStack

	Kept *KeptFiles // if set, these are read where the process is gone

	code Map

	// These are set for a process whose one thread has sent its own registers.
	given  *capture
	memory *os.File // may be nil
}

// A Thread is one whose stack has been asked for. After Sample it has a View or an Err.
type Thread struct {
	Request
	View View
	Err  error

	captured *capture // until the unwinder has answered
}

// NewProcess returns a process with the threads that are to be sampled.
func NewProcess(pid int, code Map, requests ...Request) *Process {
	p := &Process{Pid: pid, code: code, Locations: map[uint64]evidence.Frame{}}
	for _, request := range requests {
		p.Threads = append(p.Threads, &Thread{Request: request})
	}
	return p
}

// HasGivenUp reports whether the Sampler takes no more stacks.
func (s *Sampler) HasGivenUp() bool { return s.failure != nil }

// CPUTime returns what the present unwinder has used, if there is one.
func (s *Sampler) CPUTime() time.Duration {
	if s.child == nil {
		return 0
	}
	return proc.ClockOf(s.child.pid)
}

// Close kills the unwinder.
func (s *Sampler) Close() {
	if s.child != nil {
		s.child.kill()
		s.child = nil
	}
}

// The tops of the stacks that are held at one time take no more than topBudget. The unwinder reads what lies beyond
// a top from the living process, where the outer frames of a thread that waits do not change.
const topBudget, maxTopSize, minTopSize = 6 << 20, 64 << 10, 16 << 10

// Sample takes the stacks of the processes' threads, and looks up their Locations. All threads of a process are
// captured at about the same moment, and so are all processes unless they have several hundred threads between them.
func (s *Sampler) Sample(processes []*Process) {
	var batch []*Process
	threads := 0
	for _, p := range processes {
		if threads+len(p.Threads) > topBudget/minTopSize {
			s.sampleBatch(batch)
			batch = nil
			threads = 0
		}
		if len(p.Threads) > 0 || len(p.Locations) > 0 || len(p.Past) > 0 {
			batch = append(batch, p)
			threads += len(p.Threads)
		}
	}
	s.sampleBatch(batch)
}

func (s *Sampler) sampleBatch(processes []*Process) {
	if len(processes) == 0 {
		return
	}
	// The unwinder is started first, so that no rank is stopped if its stack could not be read anyway.
	if err := s.ensureUnwinder(); err == nil {
		s.capture(processes)
	}
	for len(processes) > 0 {
		if err := s.ensureUnwinder(); err != nil {
			break
		}
		answered, err := s.child.ask(s.Context, processes, s.childDeadline(), s.storeAnswer)
		processes = processes[answered:]
		if err != nil {
			s.abandonUnwinder(err)
		}
	}
	for _, p := range processes {
		p.fail(s.failure)
	}
}

// fail gives err to the threads that have no error yet.
func (p *Process) fail(err error) {
	for _, t := range p.Threads {
		if t.Err == nil {
			t.Err = err
			t.captured = nil
		}
	}
}

// ensureUnwinder starts an unwinder if none runs. An error is final, and is kept in s.failure.
func (s *Sampler) ensureUnwinder() error {
	if s.Context.Err() != nil {
		s.failure = errCancelled
	}
	if s.failure == nil && time.Now().After(s.Deadline) {
		s.failure = errLate
	}
	if s.failure == nil && s.child == nil {
		timeout := min(maxFileTimeout, time.Until(s.Deadline)/4)
		config := settings{Aliases: s.Aliases, NoLines: s.noLines != nil, FileTimeout: timeout}
		s.child, s.failure = startUnwinder(s.Reaper, config)
	}
	return s.failure
}

// childDeadline leaves time for a second unwinder, should the first be too slow over debug information.
func (s *Sampler) childDeadline() time.Time {
	const forSecondTry = 2 * time.Second
	if s.noLines != nil {
		return s.Deadline
	}
	return s.Deadline.Add(-min(cmp.Or(s.SecondTry, forSecondTry), time.Until(s.Deadline)/2))
}

// abandonUnwinder kills an unwinder that has failed. The next one will read no debug information, which is the
// likeliest cause. If that one fails too, there are no more stacks.
func (s *Sampler) abandonUnwinder(err error) {
	s.Close()
	if s.noLines != nil || errors.Is(err, errCancelled) {
		s.failure = err
	} else {
		s.noLines = err
	}
}

func (s *Sampler) capture(processes []*Process) {
	var targets []target
	for _, p := range processes {
		if p.given != nil {
			p.Threads[0].captured = p.given
		} else {
			targets = append(targets, p.targetsOrFail()...)
		}
	}
	if s.Events != nil {
		targets = s.Events.capture(targets)
	}
	if len(targets) == 0 {
		return
	}
	for i := range targets {
		targets[i].topSize = min(maxTopSize, max(minTopSize, topBudget/len(targets)))
	}
	if s.Stopping != nil {
		s.Stopping.Lock()
		defer s.Stopping.Unlock()
	}
	s.Tracer.capture(targets)
}

// targetsOrFail returns the threads to capture. If the process's memory cannot be opened, it gives them that error and
// returns none.
func (p *Process) targetsOrFail() (targets []target) {
	if len(p.Threads) == 0 {
		return nil
	}
	memory, err := openMemory(p.Pid)
	if err != nil {
		p.fail(explainTraceError(p.Pid, err))
		return nil
	}
	memory.Close()
	for _, t := range p.Threads {
		targets = append(targets, target{Thread: t, pid: p.Pid})
	}
	return targets
}

// question returns what the unwinder needs to know of a process.
func (p *Process) question() *question {
	q := &question{Pid: p.Pid, Program: p.code.program, Maps: p.code.text, Past: p.Past, memory: p.memory}
	q.HasOwnMounts, q.Kept = p.code.hasOwnMounts, p.Kept.lastingPaths()
	q.Addresses = slices.Collect(maps.Keys(p.Locations))
	for _, t := range p.Threads {
		if t.captured != nil {
			q.Threads = append(q.Threads, *t.captured)
		}
	}
	return q
}

// storeAnswer copies the unwinder's answer into a process and its threads.
func (s *Sampler) storeAnswer(p *Process, a *answer) {
	maps.Copy(p.Locations, a.Locations)
	for i, callers := range a.Callers {
		p.Past[i].Callers = callers
	}
	p.Gap = a.Gap
	if s.noLines != nil {
		p.Gap = fmt.Sprintf("stacks lack files and lines, because %v", s.noLines)
	}
	views := a.Views
	for _, t := range p.Threads {
		if t.captured == nil {
			continue
		}
		t.View = views[0]
		t.captured = nil
		views = views[1:]
		if s.noLines != nil {
			t.View.Gap = p.Gap
		}
	}
}

// TryTracing stops a process for a moment, and returns why its stack could not be taken, or nil.
func TryTracing(pid int) error {
	p := NewProcess(pid, Map{}, Request{Tid: pid})
	(&Sampler{Tracer: &Tracer{}}).capture([]*Process{p})
	return p.Threads[0].Err
}
