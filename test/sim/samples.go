package sim

import (
	"fmt"
	"math/rand/v2"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file makes up a host's samples, as large as a real agent's may be.

// SlowHost is the host whose ranks have 30% more work.
const SlowHost = 7

// samplesOf describes a minute of a stencil code. Its ranks wait for two neighbours in each of three directions, and
// for everyone.
func samplesOf(host int, ranks []jobinfo.Assignment, request profile.Request) *profile.Samples {
	const seconds, frames, depth, sites = 60, 100, 12, 8
	limits, random := request.Limits(len(ranks)), rand.New(rand.NewPCG(uint64(host), 0))
	s := &profile.Samples{
		Bins:     profile.Series{Step: 512, Count: limits.Bins},
		Instants: profile.Series{Step: 256, Count: limits.Instants},
		Memory:   make([]profile.Memory, limits.Bins),
	}
	for i := range frames {
		s.Frames = append(s.Frames, evidence.Frame{Function: fmt.Sprint("step", i), File: "/src/model.f90",
			Line: i + 1})
	}
	for i := range int32(sites) {
		s.Sites = append(s.Sites, profile.Site{Call: "MPI_Waitall", Frame: i, Seconds: float32(len(ranks))})
	}
	for i := range limits.Stacks {
		stack := profile.StackSamples{Rank: int32(ranks[i%len(ranks)].Rank), Location: random.Int32N(frames),
			Seconds: 1}
		for range depth {
			stack.Frames = append(stack.Frames, random.Int32N(frames))
		}
		s.Stacks = append(s.Stacks, stack)
	}
	inMPI := 0.27
	if host == SlowHost {
		inMPI = 0.05
	}
	for _, own := range ranks {
		r := profile.RankSamples{
			Rank: int32(own.Rank), Span: seconds, Count: 100 * seconds, CPU: 1, PeakBytes: 1 << 30,
			InMPI: float32(inMPI + 0.006*random.NormFloat64()), Waits: []profile.Wait{{profile.Anyone()}},
		}
		for _, distance := range []int{1, 64, 4096} {
			neighbour := func(by int) profile.Target {
				return profile.Target{Peer: int32((own.Rank + by%request.JobSize + request.JobSize) % request.JobSize),
					IsWhole: true}
			}
			r.Waits = append(r.Waits, profile.Wait{neighbour(-distance), neighbour(distance)})
		}
		for range limits.Bins {
			r.Outside = append(r.Outside, byte(100*(1-inMPI)+3*random.Float64()))
		}
		for range limits.Instants {
			instant := profile.Working
			if random.Float64() < inMPI {
				instant = profile.FirstWait + profile.Instant(random.IntN(len(r.Waits))) | profile.Lasting
			}
			r.Instants = append(r.Instants, byte(instant))
		}
		s.Ranks = append(s.Ranks, r)
	}
	return s
}
