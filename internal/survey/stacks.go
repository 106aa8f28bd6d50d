package survey

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/evidence"
	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/proc"
	"github.com/rankrun/rankrun/internal/stack"
)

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

func (w *Watch) takeStacks(sampler *stack.Sampler, looks []*look, ask *msg.Survey) {
	looks = slices.DeleteFunc(slices.Clone(looks), func(l *look) bool { return l.Stage == evidence.Exited || l.Recorded && l.reading.Told })
	for _, l := range looks {
		if fresh := stack.ReadMap(l.program); !l.ended && !fresh.IsEmpty() {
			l.code = fresh
		}
	}
	// Without a record, only further samples can tell whether a rank moves.
	const earlier = 4
	unsure := slices.DeleteFunc(slices.Clone(looks), func(l *look) bool {
		return l.Recorded || l.Stage == evidence.BeforeInit || !l.sample.since.IsZero() && time.Since(l.sample.since) >= evidence.Settling
	})
	for i := 0; i < earlier && len(unsure) > 0; i++ {
		sampleAll(sampler, unsure, true)
		for _, l := range unsure {
			l.view(false)
		}
		time.Sleep(betweenSamples / earlier)
	}
	sampleAll(sampler, looks, ask.Stacks == msg.AllStacks)
	// A library's unwind tables and symbols are read only for the first rank that is in it.
	detailed := map[string]bool{}
	for _, l := range looks {
		if l.Recorded {
			l.Seats = l.page.Read(l.pulse, ask.Scope, l.process.Locate).Seats
		}
		v, ok := l.view(false)
		if key := fmt.Sprint(v.Outer); ok && !detailed[key] {
			detailed[key] = true
			v, _ = l.view(true)
		}
		if !ok && l.Recorded && l.sample.steps == l.pulse.Steps && l.sample.view.Outer != nil {
			v, ok = l.sample.view, true
		}
		if ok {
			l.apply(v)
		} else if len(l.process.Threads) > 0 {
			if l.note(l.process.Threads[0].Err); l.Stage == evidence.InFinalize {
				l.Doubt = evidence.Unseen
			}
		}
		if waiters := l.waiting(); len(waiters) > 0 && len(l.Waits) > 0 && (!ok || !v.InMPI) {
			l.Place = cmp.Or(l.process.Locate(waiters[0].Caller), l.Place)
		}
	}
}

// sampleAll tries again for ranks that poll, which may have been caught between two calls.
func sampleAll(sampler *stack.Sampler, looks []*look, movingToo bool) {
	const tries = 5
	for try := 0; try < tries && len(looks) > 0; try++ {
		var processes []*stack.Process
		for _, l := range looks {
			l.process = sampler.Process(l.program, l.code, l.threadsToSample(movingToo)...)
			processes = append(processes, l.process)
		}
		sampler.Sample(processes)
		looks = slices.DeleteFunc(slices.Clone(looks), func(l *look) bool {
			return l.Doubt != evidence.Polls || len(l.process.Threads) == 0 || l.process.Threads[0].Err != nil || l.process.Threads[0].IsInMPI()
		})
		if len(looks) > 0 {
			time.Sleep(time.Millisecond)
		}
	}
}

func (l *look) threadsToSample(movingToo bool) []int {
	const most = 64
	switch waiters := l.waiting(); {
	case l.ended || l.Recorded && !movingToo && time.Since(l.since) < evidence.Settling:
		return nil
	case len(waiters) > 0 && len(l.Waits) > 0:
		return []int{l.threadOf(waiters[0])}
	case l.Recorded && !l.reading.Multiple || l.Stage == evidence.BeforeInit:
		return []int{l.program}
	}
	threads := slices.DeleteFunc(proc.Threads(l.program), func(tid int) bool { return slices.Contains(l.reading.Helpers, tid) })
	return threads[:min(len(threads), most)]
}

// view names the stack of the thread that says most about the rank, and remembers it.
func (l *look) view(withInner bool) (v stack.View, ok bool) {
	threads := slices.DeleteFunc(slices.Clone(l.process.Threads), func(t *stack.Thread) bool { return t.Err != nil })
	if len(threads) == 0 {
		l.sample.since = cmp.Or(l.sample.since, time.Now())
		return v, false
	}
	chosen := slices.IndexFunc(threads, func(t *stack.Thread) bool {
		if l.Recorded {
			return !t.IsInMPI() && proc.TaskOf(l.program, t.Tid).State == 'R'
		}
		return t.IsInMPI() && l.process.View(t, false).Call != "" // the library's own threads are in no call
	})
	v = l.process.View(threads[max(0, chosen)], withInner)
	l.sample.view, l.sample.steps = v, l.pulse.Steps
	if !l.Recorded && (l.sample.since.IsZero() || l.sample.mark != v.Mark) {
		if !l.sample.since.IsZero() {
			l.sample.moves++
		}
		l.sample.mark, l.sample.since = v.Mark, time.Now()
	}
	return v, true
}

// apply adds what a stack shows. Where it contradicts the record, it wins.
func (l *look) apply(v stack.View) {
	l.Stack, l.Inner, l.Place = v.Outer, v.Inner, v.Place
	if v.Gap != "" {
		l.Gaps = append(l.Gaps, v.Gap)
	}
	call := cmp.Or(v.Call, "an MPI call")
	switch {
	case l.ended:
	case !v.InMPI && v.Complete && len(l.Waits) > 0 && l.Doubt != evidence.Polls: // an exception has left the call
		l.Waits, l.Activity = nil, activityOf(l.program, l.program)
	case !v.InMPI || l.Stage == evidence.InInit:
	case v.Callback:
		if l.Activity = cmp.Or(hindrance(l.Activity), evidence.Callback); len(l.Waits) == 0 && l.Stage != evidence.InFinalize {
			l.Waits = []evidence.Wait{{Call: call, Kind: evidence.ForAll, Strangers: true}}
		}
	case len(l.Waits) > 0 || l.Stage == evidence.InFinalize:
	case strings.HasPrefix(call, "MPI_Init") && call != "MPI_Initialized":
		l.Stage, l.Activity = evidence.InInit, hindrance(l.Activity)
	case call == "MPI_Finalize":
		l.Stage, l.Activity = evidence.InFinalize, hindrance(l.Activity)
	case isBrief(call) || l.Recorded && len(l.reading.Waiters) > 0: // it polls between pieces of work
	default:
		l.Waits, l.Activity = []evidence.Wait{{Call: call, Kind: evidence.ForAll, Strangers: true}}, hindrance(l.Activity)
	}
}

// isBrief reports whether a call waits for nobody, so that a rank in it is just passing through.
func isBrief(call string) bool {
	return slices.Contains([]string{"MPI_Wtime", "MPI_Comm_rank", "MPI_Comm_size", "MPI_Pack", "MPI_Unpack", "MPI_Reduce_local", "MPI_Initialized"}, call) ||
		strings.HasPrefix(call, "MPI_Type_")
}
