// Package timeuse joins the hosts' samples into a profile, and says whom a job waits for. It does no I/O.
//
// [Of] puts the ranks in order and works out the efficiencies (timeuse.go). It builds a graph of who waits for whom
// (graph.go), finds the ranks at its ends and why they are slow (blame.go), and adds the places in the program
// (places.go), groups of like ranks (groups.go) and the course over time (timeline.go). Last come the words (words.go,
// advice.go).
package timeuse

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file holds the figures of each rank and of the whole job.

// Input is all that has been gathered about a job. Of takes it over, and empties it.
type Input struct {
	Subject profile.Subject
	Hosts   []*profile.Samples
	// Asked and Answered are the times, by the caller's clock, between which all hosts have answered.
	Asked, Answered time.Time
}

// A job is the Input, arranged for analysis.
type job struct {
	profile.Subject
	hosts   []*profile.Samples
	ranks   []rank  // those that were seen, in order
	indexOf []int32 // by a rank's number: its index in ranks, or -1
	seconds float64
	known   int      // the ranks of which it is known when they were in MPI
	skewed  []string // the hosts whose clocks differ from the caller's
}

type rank struct {
	*profile.RankSamples
	host *profile.Samples
}

// isKnown counts a rank that has only waited in MPI_Finalize, which has done no work.
func (r rank) isKnown() bool { return r.Count > 0 || r.Span == 0 }

// Of returns the profile of a job.
func Of(in Input) *profile.Profile {
	j := arrange(in)
	p := &profile.Profile{Subject: j.Subject, Seconds: round(j.seconds), Efficiency: j.efficiency()}
	j.addPlaces(p)
	p.WaitedFor = j.blame()
	p.Ranks = j.rankFigures()
	for i := range p.WaitedFor {
		p.WaitedFor[i].Frame = j.placeOfExtraTime(p.WaitedFor[i])
	}
	p.Groups = groupRanks(p.Ranks, p.WaitedFor, j.noise(0.5))
	p.Timeline = j.timeline()
	j.explain(p)
	for _, h := range in.Hosts { // Those of a large job take a hundred megabytes, which writing the profile can use.
		*h = profile.Samples{}
	}
	return p
}

func arrange(in Input) *job {
	j := &job{Subject: in.Subject, hosts: in.Hosts}
	for _, h := range in.Hosts {
		j.correctClock(h, in.Asked, in.Answered)
		for i := range h.Ranks {
			if r := (rank{&h.Ranks[i], h}); r.Span+r.InFinalize > 0 && r.Rank >= 0 {
				j.ranks = append(j.ranks, r)
				j.seconds = max(j.seconds, float64(r.Span))
				j.Size = max(j.Size, int(r.Rank)+1)
			}
		}
	}
	if j.seconds == 0 {
		j.ranks = nil
	}
	slices.SortFunc(j.ranks, func(a, b rank) int { return cmp.Compare(a.Rank, b.Rank) })
	j.indexOf = slices.Repeat([]int32{-1}, j.Size)
	for i, r := range j.ranks {
		j.indexOf[r.Rank] = int32(i)
		if r.isKnown() {
			j.known++
		}
	}
	return j
}

// correctClock moves the series of a host whose clock is plainly wrong to about where they belong.
func (j *job) correctClock(h *profile.Samples, asked, answered time.Time) {
	const tolerance = 100 * time.Millisecond
	clock := time.Unix(0, h.Clock)
	if !clock.Before(asked.Add(-tolerance)) && !clock.After(answered.Add(tolerance)) {
		return
	}
	j.skewed = append(j.skewed, h.Host)
	ticks := int64(answered.Sub(clock) / profile.Tick)
	for _, series := range []*profile.Series{&h.Bins, &h.Instants} {
		series.First += ticks / series.Step * series.Step
	}
}

// round keeps the digits that a sample can tell.
func round[F float32 | float64](x F) float64 { return math.Round(float64(x)*1000) / 1000 }

// outside returns the share of the job's span that a rank has spent outside MPI.
func (j *job) outside(r rank) float64 { return float64(r.Span*(1-r.InMPI)) / j.seconds }

func (j *job) efficiency() *profile.Efficiency {
	var sum, most float64
	for _, r := range j.ranks {
		if r.isKnown() {
			sum, most = sum+j.outside(r), max(most, j.outside(r))
		}
	}
	if j.known == 0 {
		return nil
	}
	e := &profile.Efficiency{Parallel: round(sum / float64(j.known)), LoadBalance: 1, Communication: round(most)}
	if most > 0 {
		e.LoadBalance = round(sum / float64(j.known) / most)
	}
	return e
}

// noise returns by how much the largest of the ranks' shares may exceed a common level by chance alone.
func (j *job) noise(level float64) float64 {
	var samples float64
	for _, r := range j.ranks {
		samples += float64(r.Count)
	}
	if samples == 0 {
		return 0
	}
	level = min(max(level, 0.02), 0.98)
	deviation := math.Sqrt(level * (1 - level) * float64(j.known) / samples)
	return deviation * (3 + math.Sqrt(2*math.Log(float64(j.known))))
}

func (j *job) rankFigures() []profile.Rank {
	figures := make([]profile.Rank, len(j.ranks))
	for i, r := range j.ranks {
		f := &figures[i]
		f.Rank, f.Host = int(r.Rank), r.host.Host
		f.Use = profile.Use{
			CPU: round(r.CPU), Denied: round(r.Denied), IO: round(r.IO + r.FileIO), Paging: round(r.Paging),
			PeakBytes: r.PeakBytes,
		}
		if r.isKnown() {
			f.MPI = new(round(r.InMPI))
		}
		for _, c := range r.Calls {
			site := r.host.Sites[c.Site]
			f.Calls = append(f.Calls, profile.Call{Call: site.Call, Share: round(c.Share),
				Frame: r.host.Frames[site.Frame]})
		}
	}
	return figures
}

// numbersOf takes indexes into ranks.
func (j *job) numbersOf(indexes []int32) idset.Set {
	var numbers idset.Builder
	for _, i := range slices.Sorted(slices.Values(indexes)) {
		numbers.Add(int(j.ranks[i].Rank))
	}
	return numbers.Set()
}

// mean averages a figure over some ranks, which are given by their indexes.
func mean(indexes []int32, figure func(int32) float64) (sum float64) {
	for _, i := range indexes {
		sum += figure(i)
	}
	return sum / float64(max(1, len(indexes)))
}
