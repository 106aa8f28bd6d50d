package survey

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// mostUnwinders is how many surveys of a host may take stacks at once. With two, one that is slow holds up no other.
const mostUnwinders = 2

// betweenSamples is the least time for which a rank with no record is watched.
const betweenSamples = 100 * time.Millisecond

// A sample is the last stack that was taken of a rank.
type sample struct {
	view  stack.View
	steps uint64    // of its page at the time
	mark  uint64    // of a rank with no page
	since time.Time // it has had that mark
	moves uint64    // how often its mark has changed
}

// A tracingLock keeps those who read the states of ranks from seeing the stops that a sampler causes.
type tracingLock struct {
	states sync.Mutex  // for those who can wait
	stops  atomic.Bool // for those who cannot: ranks may be stopped now
}

func (t *tracingLock) Lock() {
	t.states.Lock()
	t.stops.Store(true)
}

func (t *tracingLock) Unlock() {
	t.stops.Store(false)
	t.states.Unlock()
}

// newSampler waits for its turn. If that does not come in time, the sampler takes no stacks, and says why.
func (w *Watch) newSampler(ctx context.Context, deadline time.Time) (sampler *stack.Sampler, release func()) {
	w.mu.Lock()
	aliases := map[string]string{"rankrun-recorder": w.recorder}
	w.mu.Unlock()
	sampler = &stack.Sampler{
		Aliases: aliases, Reaper: w.reaper, Tracer: &w.tracer, Stopping: &w.tracing, Deadline: deadline, Context: ctx,
	}
	select {
	case w.unwinders <- struct{}{}:
		return sampler, func() {
			sampler.Close()
			<-w.unwinders
		}
	case <-ctx.Done():
	case <-time.After(time.Until(deadline)):
	}
	return sampler, sampler.Close
}

// tryStacks keeps a fault in the taking of stacks from costing the rest of the evidence.
func (w *Watch) tryStacks(sampler *stack.Sampler, looks []*look, ask *msg.Survey) {
	defer func() {
		if failure := recover(); failure != nil {
			for _, l := range looks {
				l.note(fmt.Errorf("rankrun has a fault of its own: %.200v", failure))
			}
		}
	}()
	w.takeStacks(sampler, looks, ask)
	w.keepSamples(looks)
}

func (w *Watch) takeStacks(sampler *stack.Sampler, looks []*look, ask *msg.Survey) {
	looks = slices.DeleteFunc(slices.Clone(looks), func(l *look) bool { return l.Stage == evidence.Exited || l.Recorded && l.reading.SelfReported })
	for _, l := range looks {
		if fresh := stack.ReadMap(l.program); !l.ended && !fresh.IsEmpty() {
			l.code = fresh
		}
	}
	// Without a record, only further samples can tell whether a rank moves.
	const earlier = 4
	unsure := slices.DeleteFunc(slices.Clone(looks), func(l *look) bool {
		return l.Recorded || l.Stage == evidence.BeforeInit || !l.sample.since.IsZero() && time.Since(l.sample.since) >= evidence.BlockedAfter
	})
	for i := 0; i < earlier && len(unsure) > 0; i++ {
		sampleAll(sampler, unsure, true)
		for _, l := range unsure {
			l.view()
		}
		time.Sleep(betweenSamples / earlier)
	}
	traffic := proc.ReadTraffic(evidence.BlockedAfter / 2)
	for _, l := range looks {
		l.judgeTraffic(traffic)
	}
	sampleAll(sampler, looks, ask.Stacks == evidence.AllStacks)
	locateCallers(sampler, looks)
	// If the files were slow to read, more ranks have stood still for long enough by now.
	sampleAll(sampler, slices.DeleteFunc(slices.Clone(looks), func(l *look) bool { return len(l.threads) > 0 }), false)
	w.tracing.states.Lock()
	defer w.tracing.states.Unlock()
	for _, l := range looks {
		l.judgeStacks()
	}
}

// sampleAll tries again for the ranks that need it.
func sampleAll(sampler *stack.Sampler, looks []*look, movingToo bool) {
	const tries = 5
	for try := 0; try < tries && len(looks) > 0; try++ {
		var processes []*stack.Process
		for _, l := range looks {
			p := stack.NewProcess(l.program, l.code, l.requests(movingToo)...)
			l.threads, processes = p.Threads, append(processes, p)
		}
		sampler.Sample(processes)
		looks = slices.DeleteFunc(slices.Clone(looks), func(l *look) bool { return !l.needsAnotherSample() })
		if len(looks) > 0 {
			time.Sleep(time.Millisecond)
		}
	}
}

// locateCallers finds where in the source the calls on record were made. That needs no ptrace, and no living rank.
func locateCallers(sampler *stack.Sampler, looks []*look) {
	processes := make([]*stack.Process, len(looks))
	for i, l := range looks {
		processes[i] = stack.NewProcess(l.program, l.code)
		for _, waiter := range l.waiting() {
			processes[i].Locations[waiter.Caller] = evidence.Frame{}
		}
		l.callers = processes[i].Locations
	}
	sampler.Sample(processes)
	for i, l := range looks {
		if gap := processes[i].Gap; gap != "" {
			l.Gaps = append(l.Gaps, gap)
		}
	}
}
