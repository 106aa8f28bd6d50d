package usage

import (
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file corrects for the ways in which taking a sample changes what it shows.
//
// On a full host the Sampler takes its CPU from one rank, and some microseconds pass before it has read the pages. That
// rank stands still meanwhile, so its sample is true. But the others may have begun to wait for it. If they call MPI
// so often that this matters, the Sampler visits the ranks' CPUs in turn, and each rank's own turns count for more.
//
// The kernel may also let the Sampler run only once a rank makes a system call, which many do mostly inside MPI or
// mostly outside. So a sample that comes late counts for less.

// A weigher belongs to the Sampler's goroutine.
type weigher struct {
	delay         time.Duration // from the alarm to the reading, as a running mean of the samples that were not late
	samples, turn int
}

// weigh sets each rank's weight and blur, for a sample that was read some time after it was due.
func (w *weigher) weigh(ranks []*rank, late time.Duration) {
	const maxDelay, lateWeight, smoothing = 300 * time.Microsecond, 0.1, 16
	const notableBlur, samplesPerTurn = 0.02, 8
	base := lateWeight
	if late <= maxDelay {
		base, w.delay = 1, w.delay+(late-w.delay)/smoothing
	}
	cpu, running, displaced := proc.CurrentCPU(), 0, false
	for _, r := range ranks {
		if r.isRunning() {
			running++
			displaced = displaced || r.counters.workCPU == cpu
		}
	}
	var mostBlur float64
	for _, r := range ranks {
		r.weight, r.blur = base, 0
		if !displaced || !r.isRunning() {
			continue
		}
		blur := min(1, r.callRate*w.delay.Seconds())
		mostBlur = max(mostBlur, blur)
		if others := weightOfOthersTurns(blur, running); r.counters.workCPU == cpu {
			r.weight *= 1 + (1-others)*float64(running-1)
		} else {
			r.weight, r.blur = r.weight*others, blur
		}
	}
	w.samples++
	if mostBlur >= notableBlur && running > 1 && w.samples%samplesPerTurn == 0 {
		w.moveOn(ranks)
	}
}

// weightOfOthersTurns weighs a blurred sample against too few samples. Among many ranks, each has few turns of its own.
func weightOfOthersTurns(blur float64, ranks int) float64 {
	const tolerated, least, manyRanks = 0.04, 0.02, 32
	return min(1, max(1/(1+blur*blur/(tolerated*tolerated)), least+float64(ranks-2)/manyRanks))
}

func (w *weigher) moveOn(ranks []*rank) {
	for range ranks {
		w.turn++
		if r := ranks[w.turn%len(ranks)]; r.isRunning() {
			proc.MoveTo(r.counters.workCPU)
			return
		}
	}
}

// isRunning reports whether the rank has a page, and has lately had a CPU to itself.
func (r *rank) isRunning() bool {
	const most = 0.6
	return (r.state == outside || r.state == inMPI) && r.counters.latest.cpu >= most &&
		r.counters.latest.denied < 1-most
}
