package timeuse

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/model/profile"
)

// A model is a job of steps, which is played through and sampled as an agent would.
type model struct {
	ranks, perHost int
	work           func(rank, step int) float64 // in ticks
	awaits         func(rank int) []int         // nil for a collective of all ranks
	transfer       float64                      // the ticks that each exchange takes
	seed           uint64
}

const modelTicks = 1000

// phases returns when each rank begins to wait in each step, and when it ends that.
func (m model) phases() (arrivals, departures [][]float64) {
	now := make([]float64, m.ranks)
	for step := 0; slices.Min(now) < modelTicks; step++ {
		arrived := make([]float64, m.ranks)
		for r := range arrived {
			arrived[r] = now[r] + m.work(r, step)
		}
		now = slices.Repeat([]float64{slices.Max(arrived) + m.transfer}, m.ranks)
		for r := 0; m.awaits != nil && r < m.ranks; r++ {
			now[r] = arrived[r]
			for _, peer := range m.awaits(r) {
				now[r] = max(now[r], arrived[peer]) + m.transfer
			}
		}
		arrivals, departures = append(arrivals, arrived), append(departures, now)
	}
	return arrivals, departures
}

func (m model) input() Input {
	in := Input{Subject: profile.Subject{Size: m.ranks}, Asked: time.Unix(0, 0), Answered: time.Unix(0, 0)}
	arrivals, departures := m.phases()
	for r := range m.ranks {
		if r%m.perHost == 0 {
			in.Hosts = append(in.Hosts, &profile.Samples{
				Host: fmt.Sprint("n", len(in.Hosts)), Bins: profile.Series{Step: 1},
				Instants: profile.Series{Step: 1, Count: modelTicks},
			})
		}
		s := profile.RankSamples{Rank: int32(r), Span: 10, Count: modelTicks, Waits: []profile.Wait{{profile.Anyone()}}}
		if m.awaits != nil {
			s.Waits[0] = nil
			for _, peer := range m.awaits(r) {
				s.Waits[0] = append(s.Waits[0], profile.Target{Peer: int32(peer), IsWhole: true})
			}
		}
		jitter, step := rand.New(rand.NewPCG(m.seed, 0)), 0
		for tick := range modelTicks {
			at, instant := float64(tick)+jitter.Float64(), profile.Working
			for departures[step][r] < at {
				step++
			}
			if at > arrivals[step][r] {
				instant = profile.FirstWait | profile.Lasting
				s.InMPI += 1.0 / modelTicks
			}
			s.Instants = append(s.Instants, byte(instant))
		}
		host := in.Hosts[len(in.Hosts)-1]
		host.Ranks = append(host.Ranks, s)
	}
	return in
}

// slowing returns the work of a job in which some ranks take 30% longer.
func slowing(ticks float64, ranks ...int) func(rank, step int) float64 {
	return func(rank, _ int) float64 {
		if slices.Contains(ranks, rank) {
			return 1.3 * ticks
		}
		return ticks
	}
}

func ring(size int) func(int) []int {
	return func(rank int) []int { return []int{(rank + size - 1) % size} }
}
