// Package usage finds out where the time of a host's ranks goes, by sampling them from outside.
//
// A [Sampler] wakes at the same moments on all hosts (sampler.go). Each time it reads a few words of every rank's page
// (rank.go, polls.go, weights.go), and now and then the kernel's counters of one rank (kernel.go). If a rank is denied
// its CPU, it looks for the cause (rivals.go). If a profile has been asked for, it also has some stacks taken
// (stacks.go). All of that goes to collectors of a fixed size: one for the whole run, and one for each request to watch
// for a while (collector.go). A collector then becomes an answer (answer.go).
//
// One goroutine owns that state, and the others leave it tasks. So a read of /proc that hangs holds up no rank and no
// exit.
//
// The package reads the ranks' pages, /proc and /sys/fs/cgroup. Through package stack it starts a child process, and it
// stops a rank only for a profile that the user has asked for, on a kernel that refuses perf events.
package usage

import (
	"context"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds the Sampler, and decides when it samples.

// fastTicks is how long a run is sampled at the full rate.
const fastTicks = int64(time.Minute / profile.Tick)

// A Config is what a Sampler needs from its agent.
type Config struct {
	Watch *survey.Watch // of the same ranks
	// OnDenied is called now and then while some rank has long been denied its CPU.
	OnDenied func()
	// Recover is deferred on the Sampler's goroutines.
	Recover func()
}

// A Sampler serves the ranks of one world on one host. It is safe for concurrent use.
type Sampler struct {
	config Config
	stacks *stackTaker
	start  sync.Once
	ended  chan struct{} // closed after a fault

	mu    sync.Mutex
	tasks []func()
	alarm *proc.Alarm // nil until the goroutine has made it

	// The rest belongs to the goroutine.
	began      time.Time
	lastTick   int64
	fastUntil  int64 // the tick at which a run has had enough samples to go on with fewer
	ranks      []*rank
	collectors []*collector // the first is for the whole run
	kernel     kernelReader
	weigher    weigher
	isCrowded  bool
	prefetched uint64 // is kept only so that the compiler does not drop the reads
}

// New returns a Sampler of no ranks, which does nothing until it has one.
func New(config Config) *Sampler {
	s := &Sampler{config: config, ended: make(chan struct{}), began: time.Now()}
	s.stacks = &stackTaker{config: config, post: s.post, turn: make(chan struct{}, 1)}
	s.lastTick = s.tickAt(s.began)
	s.collectors = []*collector{newCollector(s.lastTick, profile.NoStacks)}
	return s
}

// Attach returns a Sampler of the ranks of another launcher's job. onPanic is as in a Config.
func Attach(watch *survey.Watch, onPanic func()) *Sampler {
	s := New(Config{Watch: watch, OnDenied: func() {}, Recover: onPanic})
	for rank, pid := range watch.Pids() {
		s.Started(rank.Rank, pid)
	}
	return s
}

// post leaves a task for the goroutine, and does not wait for it.
func (s *Sampler) post(task func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.ended:
		return
	default:
		s.tasks = append(s.tasks, task)
	}
	if s.alarm != nil {
		s.alarm.Set(0)
	}
	s.start.Do(func() { go s.run() })
}

// Configure comes before the ranks. With withStacks, their stacks are sampled for the whole run.
func (s *Sampler) Configure(withStacks, isCrowded bool) {
	s.post(func() {
		s.isCrowded = isCrowded
		if withStacks {
			s.collectors[0].means = profile.AnyMeans
		}
	})
}

// Started adds a rank.
func (s *Sampler) Started(number, pid int) {
	s.post(func() { s.rank(number).started(pid) })
}

// Recorded takes over the page of a rank's MPI program. An error says why that could not be mapped.
func (s *Sampler) Recorded(number, pid int, page *record.Live, err error) {
	s.post(func() {
		r := s.rank(number)
		if r.page == nil && page != nil { // What came before MPI_Init is no part of the span.
			for _, c := range s.collectors {
				c.forget(r)
			}
		}
		r.recorded(pid, page, err)
		r.program.kept = s.stacks.images.For(pid)
		if s.fastUntil == 0 {
			s.lastTick = s.tickAt(time.Now())
			s.fastUntil = s.lastTick + fastTicks
		}
	})
}

// Ended notes a rank's end.
func (s *Sampler) Ended(number int) { s.post(func() { s.rank(number).hasEnded = true }) }

// Close takes no more stacks, and kills the child process if there is one.
func (s *Sampler) Close() {
	s.stacks.isClosed.Store(true)
	s.stacks.close()
}

func (s *Sampler) rank(number int) *rank {
	at := slices.IndexFunc(s.ranks, func(r *rank) bool { return r.number == number })
	if at < 0 {
		at = len(s.ranks)
		s.ranks = append(s.ranks, newRank(number, at))
	}
	return s.ranks[at]
}

// Answer returns the samples that are asked for, after any time for which it is to watch. The end of ctx cuts
// that short. It returns nil after a fault, and if the Sampler's goroutine hangs.
func (s *Sampler) Answer(ctx context.Context, request profile.Request) *profile.Samples {
	const timeout = 10 * time.Second
	var watching *collector
	if request.Span > 0 {
		s.post(func() {
			watching = newCollector(s.tickAt(time.Now()), request.Stacks)
			s.collectors = append(s.collectors, watching)
		})
		select {
		case <-time.After(request.Span):
		case <-ctx.Done():
		}
	}
	drafts := make(chan *draft, 1)
	s.post(func() {
		c := s.collectors[0]
		if watching != nil {
			c = watching
			s.collectors = slices.DeleteFunc(s.collectors, func(other *collector) bool { return other == c })
		}
		drafts <- s.draft(s.withStacks(c), request.Limits(len(s.ranks)))
	})
	select {
	case d := <-drafts:
		return d.finish(s.stacks, request.Lines)
	case <-s.ended:
	case <-time.After(timeout):
	}
	return nil
}

// withStacks lends the whole run the stacks of a watch that is under way, which the job's end may be about to cut
// short.
func (s *Sampler) withStacks(c *collector) *collector {
	for _, watching := range s.collectors[1:] {
		if c == s.collectors[0] && c.means == profile.NoStacks && len(watching.stacks) > 0 {
			both := *c
			both.frames, both.stacks, both.hasBorrowed = watching.frames, watching.stacks, true
			return &both
		}
	}
	return c
}

func (s *Sampler) run() {
	defer close(s.ended)
	defer s.config.Recover()
	debug.SetPanicOnFault(true)
	alarm, err := proc.NewAlarm()
	if err != nil { // The job does without a profile.
		return
	}
	var tick int64
	var due time.Time
	set := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.alarm = alarm
		if len(s.tasks) > 0 {
			alarm.Set(0)
		} else {
			alarm.Set(time.Until(due))
		}
	}
	for {
		s.runTasks()
		tick, due = s.nextSample()
		alarm.Wait(set)
		if !time.Now().Before(due) {
			s.takeSample(tick, due)
		}
	}
}

func (s *Sampler) runTasks() {
	s.mu.Lock()
	tasks := s.tasks
	s.tasks = nil
	s.mu.Unlock()
	for _, task := range tasks {
		task()
	}
}

// tickAt goes by the time of day at the start, and by the steady clock since.
func (s *Sampler) tickAt(t time.Time) int64 {
	return (s.began.UnixNano() + int64(t.Sub(s.began))) / int64(profile.Tick)
}

// stride returns the ticks from one sample to the next.
func (s *Sampler) stride() int64 {
	const usual, withoutPages, manyRanks = 8, 64, 48
	switch {
	case len(s.collectors) > 1 || s.lastTick < s.fastUntil && len(s.ranks) <= manyRanks:
		return 1
	case s.lastTick < s.fastUntil:
		return 2
	case s.fastUntil == 0 && s.collectors[0].means == profile.NoStacks:
		return withoutPages
	case s.fastUntil == 0 && s.isYoung():
		return 2
	}
	return usual
}

// nextSample returns a moment within the next stride. It is chosen at random, so that it cannot keep step with the
// program's loops, but from a seed that all hosts share.
func (s *Sampler) nextSample() (tick int64, due time.Time) {
	stride := s.stride()
	tick = max(s.lastTick/stride+1, s.tickAt(time.Now())/stride-1) * stride
	jitter := rand.NewPCG(uint64(tick), 0).Uint64() % uint64(stride*int64(profile.Tick))
	return tick, s.began.Add(time.Duration(tick*int64(profile.Tick) + int64(jitter) - s.began.UnixNano()))
}

// takeSample reads the pages before anything else, since the ranks soon notice that one of them has lost its CPU to it.
func (s *Sampler) takeSample(tick int64, due time.Time) {
	const maxGap = 2 * time.Second // After a longer one, this process has been suspended.
	if tick <= s.lastTick {
		return
	}
	for _, r := range s.ranks {
		if r.page != nil {
			s.prefetched += r.page.Prefetch()
		}
	}
	for _, r := range s.ranks {
		r.readPage()
	}
	now, elapsed := time.Now(), min(time.Duration(tick-s.lastTick)*profile.Tick, maxGap)
	s.lastTick = tick
	for _, r := range s.ranks {
		r.interpret(elapsed)
	}
	s.weigher.weigh(s.ranks, now.Sub(due))
	means := profile.NoStacks
	for _, c := range s.collectors {
		c.addSample(tick, elapsed, s.ranks)
		means = max(means, c.means)
	}
	s.readKernel(now)
	if means != profile.NoStacks {
		s.stacks.offer(now, s.ranks, means, len(s.collectors) > 1 || s.isYoung(), s.addStacks)
	}
}

// isYoung reports whether the run is still so short that it needs as many stacks as a watch does. That lasts longer for
// ranks that have no pages, since their stacks must also tell how long they wait.
func (s *Sampler) isYoung() bool {
	const withPages, withoutPages = int64(4 * time.Second / profile.Tick), int64(30 * time.Second / profile.Tick)
	if s.fastUntil == 0 {
		return s.lastTick < s.tickAt(s.began)+withoutPages
	}
	return s.lastTick < s.fastUntil-fastTicks+withPages
}

func (s *Sampler) addStacks(samples []stackSample) {
	for _, c := range s.collectors {
		if c.means != profile.NoStacks {
			c.addStacks(s.lastTick, samples)
		}
	}
}
