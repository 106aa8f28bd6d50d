package usage

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file has stacks taken, and the lines of MPI calls looked up. Both need the unwinder, which may be slow, so both
// happen off the Sampler's goroutine.

// A program is a rank's process. All but its first two fields belong to whoever has the stackTaker's turn.
type program struct {
	pid, rank int
	code      stack.Map
	codeAt    time.Time
	locations map[uint64]evidence.Frame
	kept      *stack.KeptFiles // nil outside a container
}

// A stackTaker keeps one unwinder for as long as it has work.
type stackTaker struct {
	config     Config
	post       func(func()) // to the Sampler's goroutine
	turn       chan struct{}
	hasStopped atomic.Bool
	isClosed   atomic.Bool
	images     stack.ImageCache

	// These belong to the Sampler's goroutine.
	isBusy            bool
	lastAt, takeAfter time.Time

	// These belong to whoever has put a value into turn.
	sampler *stack.Sampler
	events  stack.Events
	idle    *time.Timer
}

// A stackSample stands for some of a rank's time.
type stackSample struct {
	rank    *rank // not to be touched off the Sampler's goroutine
	program *program
	thread  int
	seconds float64
	address uint64 // of the MPI call that the rank was in, if any

	frames   []evidence.Frame // the outermost first
	location evidence.Frame
	call     string // empty outside MPI
	isVague  bool   // it does not show whether the rank was in MPI
	err      error
}

// offer has some stacks taken unless it is too soon, and passes them to add on the Sampler's goroutine. It pauses so as
// to use about a hundredth of a CPU, or more if they are urgent.
func (t *stackTaker) offer(now time.Time, ranks []*rank, means profile.StackMeans, isUrgent bool,
	add func([]stackSample)) {
	const maxGap, maxPause = time.Second, 250 * time.Millisecond
	if t.isBusy || t.isClosed.Load() || now.Before(t.takeAfter) {
		return
	}
	elapsed := now.Sub(t.lastAt)
	if elapsed > maxGap {
		elapsed = profile.Tick
	}
	t.lastAt = now
	samples := pick(ranks, elapsed.Seconds())
	if samples == nil {
		return
	}
	pauses := time.Duration(180)
	if isUrgent {
		pauses = 25
	}
	t.isBusy = true
	go func() {
		defer t.config.Recover()
		cost := t.take(samples, means)
		t.post(func() {
			t.isBusy, t.takeAfter = false, now.Add(min(pauses*cost, maxPause))
			add(samples)
		})
	}()
}

// pick chooses ranks at random, and weights each by the time that it stands for. It prefers those outside MPI, so that
// one rank which many wait for gets many samples.
func pick(ranks []*rank, seconds float64) (samples []stackSample) {
	const chanceInMPI, maxUnrecorded = 0.2, 8
	byState := map[state][]*rank{}
	for _, r := range ranks {
		byState[r.state] = append(byState[r.state], r)
	}
	add := func(among []*rank, count int, chance float64) {
		count = min(count, len(among))
		for _, i := range rand.Perm(len(among))[:count] {
			r := among[i]
			s := stackSample{rank: r, program: r.program, thread: r.counters.thread}
			s.seconds = seconds * float64(len(among)) / float64(count) / chance
			if r.state == inMPI {
				s.address = r.now.Place
			}
			samples = append(samples, s)
		}
	}
	switch {
	case byState[outside] == nil || byState[inMPI] == nil:
		add(append(byState[outside], byState[inMPI]...), 1, 1)
	case rand.Float64() < chanceInMPI:
		add(byState[inMPI], 1, chanceInMPI)
	default:
		add(byState[outside], 1, 1-chanceInMPI)
	}
	add(byState[unrecorded], maxUnrecorded, 1)
	return samples
}

// awaitTurn reports whether it has got the turn by the deadline. If so, endTurn must follow.
func (t *stackTaker) awaitTurn(deadline time.Time) bool {
	select {
	case t.turn <- struct{}{}:
	case <-time.After(time.Until(deadline)):
		return false
	}
	if t.isClosed.Load() {
		<-t.turn
		return false
	}
	if t.sampler == nil {
		t.sampler = t.config.Watch.NewSampler(context.Background())
		t.sampler.Events = &t.events
	}
	t.sampler.Deadline = deadline
	return true
}

// endTurn keeps the unwinder for a while, because it remembers the files that it has read. One that has given up is
// kept too, so that the next one is not started at once.
func (t *stackTaker) endTurn() {
	const idleTimeout = 5 * time.Second
	switch {
	case t.idle == nil:
		t.idle = time.AfterFunc(idleTimeout, t.close)
	case !t.sampler.HasGivenUp():
		t.idle.Reset(idleTimeout)
	}
	<-t.turn
}

func (t *stackTaker) close() {
	const timeout = time.Second
	select {
	case t.turn <- struct{}{}:
	case <-time.After(timeout): // The unwinder is at work. It does not outlast this process in any case.
		return
	}
	if t.sampler != nil {
		t.sampler.Close()
	}
	t.events.Close()
	t.sampler, t.idle = nil, nil
	<-t.turn
}

// process returns a question about a program. Its map is read again now and then, since it may load further libraries.
func (t *stackTaker) process(p *program, requests ...stack.Request) *stack.Process {
	const maxAge = 3 * time.Second
	if time.Since(p.codeAt) > maxAge {
		p.codeAt = time.Now()
		if code := stack.ReadMap(p.pid); !code.IsEmpty() {
			p.code = code
		} else if p.code.IsEmpty() {
			p.code = t.config.Watch.CodeOf(jobinfo.Proc{World: jobinfo.FirstWorld, Rank: p.rank})
		}
	}
	if p.locations == nil {
		p.locations = map[uint64]evidence.Frame{}
	}
	question := stack.NewProcess(p.pid, p.code, requests...)
	question.Kept = p.kept
	return question
}

// threadToSample takes the thread that seems to do the work. In PyTorch only the first thread tells work from waiting,
// since gloo's own threads spin while it waits.
func (p *program) threadToSample(working int) int {
	if p.code.HasTorch() {
		return p.pid
	}
	return working
}

// want adds an address to a question, unless it has been looked up.
func (p *program) want(question *stack.Process, address uint64) {
	const maxLocations = 1024
	if _, isKnown := p.locations[address]; !isKnown && address != 0 && len(p.locations) < maxLocations {
		question.Locations[address] = evidence.Frame{}
	}
}

func (p *program) remember(question *stack.Process) {
	for address, f := range question.Locations {
		if f != (evidence.Frame{}) {
			p.locations[address] = f
		}
	}
}

// take fills in the samples, and returns the CPU time that this has cost.
func (t *stackTaker) take(samples []stackSample, means profile.StackMeans) (cost time.Duration) {
	const timeout = 20 * time.Second
	ownBefore := proc.ClockOf(0)
	if !t.awaitTurn(time.Now().Add(timeout)) {
		for i := range samples {
			samples[i].err = errors.New("the program and its libraries could not be read in time")
		}
		return timeout
	}
	defer t.endTurn()
	t.events.MayStop = means == profile.AnyMeans
	var questions []*stack.Process
	for _, s := range samples {
		question := t.process(s.program, stack.Request{Tid: s.program.threadToSample(s.thread)})
		s.program.want(question, s.address) // A place in Python can be looked up only while its rank lives.
		questions = append(questions, question)
	}
	before := t.sampler.CPUTime()
	t.sampler.Sample(questions)
	for i, question := range questions {
		samples[i].program.remember(question)
		samples[i].read(question.Threads[0])
	}
	t.hasStopped.Store(t.events.HasStopped)
	return t.sampler.CPUTime() - before + proc.ClockOf(0) - ownBefore
}

// read takes what it needs of a thread's view. A wait in a library such as gloo counts as one in MPI.
func (s *stackSample) read(thread *stack.Thread) {
	const maxDepth = 64
	v := thread.View
	switch {
	case errors.Is(thread.Err, stack.ErrNotInOwnCode):
		s.location, s.isVague = evidence.Frame{Function: "(in the kernel, or waiting for a CPU)"}, true
		s.frames = []evidence.Frame{s.location}
		return
	case thread.Err != nil:
		s.err = thread.Err
		return
	case v.InMPI && !v.Callback:
		s.call = cmp.Or(v.Call, "an MPI call")
	case v.OtherWait.Activity != "" && v.OtherWait.Activity != evidence.OnGPU:
		s.call = cmp.Or(v.OtherWait.Call, string(v.OtherWait.Activity))
	}
	s.frames, s.location = v.Outer, v.Location
	if slices.ContainsFunc(s.frames, func(f evidence.Frame) bool { return f.Function == "runtime.goexit" }) {
		s.trimGo()
	}
	if len(s.frames) > 0 && isGoRuntime(s.frames[0]) { // The thread runs no goroutine, or sleeps without its registers.
		s.err = errors.New("it shows only Go's runtime")
	}
	s.frames = s.frames[max(0, len(s.frames)-maxDepth):]
	if s.location == (evidence.Frame{}) && len(s.frames) > 0 {
		s.location = s.frames[len(s.frames)-1]
	}
	// Without this, each instruction of a function that has no lines would be a frame of its own.
	s.location.Offset = 0
	for i := range s.frames {
		s.frames[i].Offset = 0
	}
}

func isGoRuntime(f evidence.Frame) bool {
	return words.HasPrefix(f.Function, "runtime.", "internal/runtime/")
}

// trimGo treats the Go package as the MPI library, and Go's runtime as the system's.
func (s *stackSample) trimGo() {
	const ownPackage = "/rankrun/mpi."
	isCall := func(f evidence.Frame) bool { return strings.Contains(f.Function, ownPackage) }
	if at := slices.IndexFunc(s.frames, isCall); at >= 0 {
		name, _, _ := strings.Cut(s.frames[at].Function, "[")
		s.call = "MPI_" + name[strings.LastIndex(name, ".")+1:]
		s.frames = append(s.frames[:at], evidence.Frame{Function: s.call})
	}
	s.frames = slices.DeleteFunc(s.frames, isGoRuntime)
	for _, f := range s.frames {
		if f.Line > 0 {
			s.location = f
		}
	}
}

// locate sets the locations of the sites that it can look up in time.
func (t *stackTaker) locate(sitesOfRanks [][]siteTime, timeout time.Duration) {
	needsLookup := func(s siteTime) bool { return s.address != 0 }
	sites := slices.Concat(sitesOfRanks...)
	if timeout <= 0 || !slices.ContainsFunc(sites, needsLookup) || !t.awaitTurn(time.Now().Add(timeout)) {
		return
	}
	defer t.endTurn()
	var questions []*stack.Process
	questionOf := map[*program]*stack.Process{}
	for _, s := range sites {
		if needsLookup(s) && questionOf[s.program] == nil {
			questionOf[s.program] = t.process(s.program)
			questions = append(questions, questionOf[s.program])
		}
		if needsLookup(s) {
			s.program.want(questionOf[s.program], s.address)
		}
	}
	t.sampler.Sample(questions)
	for p, question := range questionOf {
		p.remember(question)
	}
	for _, sites := range sitesOfRanks {
		for i, s := range sites {
			if needsLookup(s) {
				sites[i].location = new(s.program.locations[s.address])
			}
		}
	}
}
