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

// This file chooses the threads whose stacks a survey takes, takes them, and hands them to each rank's assessment.

// maxUnwinders is how many surveys of a host may take stacks at once. With two, one that is slow holds up no other.
const maxUnwinders = 2

// minSampleSpan is the time for which a rank with no record must stay in one call before it counts as standing still.
const minSampleSpan = 100 * time.Millisecond

// A tracingLock keeps the stops that a sampler causes from being taken for the ranks' own states. The sampler calls
// Lock and Unlock.
type tracingLock struct {
	states     sync.Mutex  // a survey holds this while it reads states
	isStopping atomic.Bool // Tick, which must not wait, reads this instead
}

func (t *tracingLock) Lock() {
	t.states.Lock()
	t.isStopping.Store(true)
}

func (t *tracingLock) Unlock() {
	t.isStopping.Store(false)
	t.states.Unlock()
}

// NewSampler returns a Sampler for the host's ranks, which has no Deadline yet.
func (w *Watch) NewSampler(ctx context.Context) *stack.Sampler {
	w.mu.Lock()
	defer w.mu.Unlock()
	aliases := map[string]string{recorderName: w.recorderPath}
	return &stack.Sampler{Aliases: aliases, Reaper: w.reaper, Tracer: &w.tracer, Stopping: &w.tracing, Context: ctx}
}

// awaitSampler waits until fewer than maxUnwinders are at work. If that takes until the deadline, the sampler that it
// returns takes no stacks, and gives that as the reason.
func (w *Watch) awaitSampler(ctx context.Context, deadline time.Time) (sampler *stack.Sampler, release func()) {
	sampler = w.NewSampler(ctx)
	sampler.Deadline = deadline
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

// tryStacks takes the stacks, and turns a panic into a gap, so that a bug there does not cost the rest of the evidence.
func (w *Watch) tryStacks(sampler *stack.Sampler, ranks []*surveyedRank, ask *msg.Survey) {
	defer func() {
		if failure := recover(); failure != nil {
			for _, r := range ranks {
				r.noteStackError(fmt.Errorf("rankrun has a fault of its own: %.200v", failure))
			}
		}
	}()
	w.takeStacks(sampler, ranks, ask)
	w.keepSamples(ranks)
	for _, r := range ranks {
		r.noteException(w.FindException)
	}
}

// keepSamples lets the next survey compare its stacks with this one's.
func (w *Watch) keepSamples(ranks []*surveyedRank) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range ranks {
		if kept := w.ranks[r.name]; kept != nil {
			kept.sample = r.watched.sample
		}
	}
}

// those returns the ranks for which keep is true.
func those(ranks []*surveyedRank, keep func(*surveyedRank) bool) []*surveyedRank {
	return slices.DeleteFunc(slices.Clone(ranks), func(r *surveyedRank) bool { return !keep(r) })
}

func (w *Watch) takeStacks(sampler *stack.Sampler, ranks []*surveyedRank, ask *msg.Survey) {
	observeNetwork(ranks)
	quoteSelfReports(ranks, w.began)
	ranks = those(ranks, func(r *surveyedRank) bool { return r.Stage != evidence.Exited && !r.isSelfReported() })
	for _, r := range ranks {
		if fresh := stack.ReadMap(r.program); !r.ended && !fresh.IsEmpty() {
			r.watched.code = fresh
		}
	}
	watchUnrecorded(sampler, ranks)
	sampleAll(sampler, ranks, ask.Stacks >= evidence.AllStacks)
	locateCallers(sampler, ranks)
	// If the files were slow to read, ranks that were passed over may have stood still for long enough by now.
	sampleAll(sampler, those(ranks, func(r *surveyedRank) bool { return len(r.stacks) == 0 }), false)
	watchOtherWaits(sampler, ranks)
	if ask.Stacks == evidence.AllThreads {
		sampleEveryThread(sampler, ranks)
	}

	w.tracing.states.Lock()
	defer w.tracing.states.Unlock()
	for _, r := range ranks {
		r.judgeStacks()
	}
}

// quoteSelfReports adds the text of their lines to the ranks of the Go package, which need no unwinder.
func quoteSelfReports(ranks []*surveyedRank, began time.Time) {
	texts := map[evidence.Frame]string{}
	for _, r := range those(ranks, (*surveyedRank).isSelfReported) {
		if _, isKnown := texts[r.Location]; !isKnown {
			texts[r.Location] = stack.Quote(r.Location, began)
		}
		r.Source = texts[r.Location]
	}
}

// watchUnrecorded takes a series of stacks of the ranks that have no record, since nothing else tells whether those
// move. It skips a rank that earlier surveys have already seen in one call for long enough.
func watchUnrecorded(sampler *stack.Sampler, ranks []*surveyedRank) {
	const samples = 4
	ranks = those(ranks, func(r *surveyedRank) bool {
		isKnownStill := r.watched.sample.stillFor(time.Now()) >= evidence.BlockedAfter
		return !r.Recorded && r.Stage != evidence.BeforeInit && !isKnownStill
	})
	for i := 0; i < samples && len(ranks) > 0; i++ {
		sampleAll(sampler, ranks, true)
		for _, r := range ranks {
			r.updateSample()
		}
		time.Sleep(minSampleSpan / samples)
	}
}

// sampleAll takes the ranks' stacks, and tries again for those that were caught at a bad moment. A rank whose record
// shows recent progress is stopped only if movingToo is set.
func sampleAll(sampler *stack.Sampler, ranks []*surveyedRank, movingToo bool) {
	const maxTries = 5
	for try := 0; try < maxTries && len(ranks) > 0; try++ {
		var processes []*stack.Process
		for _, r := range ranks {
			p := stack.NewProcess(r.program, r.watched.code, r.requests(movingToo)...)
			r.stacks = p.Threads
			processes = append(processes, p)
		}
		sampler.Sample(processes)
		ranks = those(ranks, func(r *surveyedRank) bool { return r.needsAnotherSample(r.stacks) })
		if len(ranks) > 0 {
			time.Sleep(time.Millisecond)
		}
	}
}

// maxThreads is how many threads of one rank are looked at, unless a proof needs more.
const maxThreads = 64

// sampleEveryThread keeps the distinct stacks of each rank's threads. They are for display, and are not judged.
func sampleEveryThread(sampler *stack.Sampler, ranks []*surveyedRank) {
	var processes []*stack.Process
	for _, r := range ranks {
		tids := proc.Threads(r.program)
		var requests []stack.Request
		for _, tid := range tids[:min(len(tids), maxThreads)] {
			requests = append(requests, stack.Request{Tid: tid})
		}
		processes = append(processes, stack.NewProcess(r.program, r.watched.code, requests...))
	}
	sampler.Sample(processes)
	for i, r := range ranks {
		for _, t := range processes[i].Threads {
			isSame := func(frames []evidence.Frame) bool { return slices.Equal(frames, t.View.Outer) }
			if t.Err == nil && !slices.ContainsFunc(r.Threads, isSame) {
				r.Threads = append(r.Threads, t.View.Outer)
			}
		}
	}
}

// requests returns the threads of the rank whose stacks are to be taken.
func (r *surveyedRank) requests(movingToo bool) (requests []stack.Request) {
	var tids []int
	switch {
	case r.ended:
	case r.Recorded && !movingToo && time.Since(r.watched.lastProgress) < evidence.BlockedAfter:
		// The rank is marked now. Otherwise a slow survey could end with a rank that is still, and has no stack.
		r.Moving = true
	case r.isInCall() && r.Activity != evidence.Computing:
		return r.requestsForProof()
	case r.Stage == evidence.BeforeInit:
		tids = []int{r.program}
	default:
		tids = slices.DeleteFunc(proc.Threads(r.program), r.premises.isInitThread)
	}
	for _, tid := range tids[:min(len(tids), maxThreads)] {
		requests = append(requests, stack.Request{Tid: tid, Inner: true, BeforeSignal: r.beforeSignal})
	}
	return requests
}

// requestsForProof returns all the stacks that doubtOfStacks needs, in its order. If the rank is in doubt for another
// reason, so that there can be no proof, it returns only the first.
func (r *surveyedRank) requestsForProof() (requests []stack.Request) {
	inCleanUp := len(r.premises.waiters) == 0 && !r.reading.CleanedUp
	for i, w := range r.premises.calls() {
		requests = append(requests, stack.Request{
			Tid: r.watched.threadOf(w), Inner: i == 0, Caller: w.Caller, Frame: w.Frame, CleanUp: inCleanUp,
			BeforeSignal: r.beforeSignal,
		})
	}
	if r.Doubt != evidence.Unchecked {
		return requests[:1]
	}
	for _, tid := range r.premises.otherThreads() {
		requests = append(requests, stack.Request{Tid: tid})
	}
	return requests
}

// chooseStack returns the best of the stacks that were just taken, or false if there is none.
func (r *surveyedRank) chooseStack() (*stack.Thread, bool) {
	var running []int
	for _, t := range r.stacks {
		if r.Recorded && t.Err == nil && !t.View.InMPI && r.runsProgram(t.Tid) {
			running = append(running, t.Tid)
		}
	}
	return r.chooseThread(r.stacks, running)
}

// updateSample keeps the result of chooseStack as the rank's sample, and returns it.
func (r *surveyedRank) updateSample() (*stack.Thread, bool) {
	last := &r.watched.sample
	chosen, ok := r.chooseStack()
	if !ok {
		last.noteMark(stack.View{}, time.Now())
		return nil, false
	}
	last.view = chosen.View
	last.steps = r.watched.counters.Steps
	if !r.Recorded {
		last.noteMark(chosen.View, time.Now())
	}
	return chosen, true
}

// judgeStacks is the second step of the judging, in a survey that asks for stacks. It runs even if none could be had.
func (r *surveyedRank) judgeStacks() {
	r.confirmByStacks(r.stacks)
	var v stack.View
	tid := r.program
	chosen, ok := r.updateSample()
	if ok {
		v, tid = chosen.View, chosen.Tid
	}
	// An earlier survey's stack is still good for display if the rank has made no progress since.
	last := r.watched.sample
	if !ok && r.Recorded && last.steps == r.watched.counters.Steps && last.view.Outer != nil {
		v, ok = last.view, true
	}
	switch {
	case ok && v.InMPI:
		r.applyView(v, "")
	case ok:
		r.applyView(v, activityOf(r.program, tid))
	case len(r.stacks) > 0:
		r.noteStackError(r.stacks[0].Err)
	}
	if !r.ended && !r.Moving && r.Activity != "" {
		// The rank is shown as its chosen thread, and not as a first thread that only waits for that one.
		if tid != r.program && len(r.Waits) == 0 && !v.InMPI {
			r.Activity = activityOf(r.program, tid)
		}
		r.Resource = resourceOf(r.program, tid)
		if r.Activity == evidence.Sleeping && r.Resource.Kind != "" { // It polls that.
			r.Activity = evidence.InIO
		}
		r.applyOtherWait(v.OtherWait)
	}
	// If no stack shows the call that the rank waits in, its location comes from the return address on record.
	if waiters := r.currentWaiters(); len(waiters) > 0 && len(r.Waits) > 0 && (!ok || !v.InMPI) {
		if caller := r.callers[waiters[0].Caller]; caller != (evidence.Frame{}) && caller != r.Location {
			r.Location = caller
			r.Source = ""
		}
	}
}
