package usage

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file turns a collector into an answer. The larger the job, the less each host sends.

// A draft is an answer whose sites have no locations yet. It shares nothing with the Sampler's goroutine.
type draft struct {
	samples *profile.Samples
	sites   [][]siteTime // for each of its Ranks, the largest first
	keeps   int          // how many of a rank's sites are sent with it
}

type siteTime struct {
	site
	share, seconds float32
}

func (s *Sampler) draft(whole *collector, limits profile.Limits) *draft {
	c := *whole
	c.totals = nil
	for _, r := range s.ranks {
		*c.of(r) = *whole.of(r)
	}
	c.limit(limits.Bins, limits.Instants)
	answer := &profile.Samples{
		Bins: c.bins, Instants: c.instants, Memory: slices.Clone(c.memory), IsCrowded: s.isCrowded,
		Stacks: c.largestStacks(limits.Stacks),
	}
	for _, f := range c.frames {
		answer.Frames = append(answer.Frames, *f)
	}
	d := &draft{samples: answer, keeps: limits.Calls}
	for _, r := range s.ranks {
		answer.Ranks = append(answer.Ranks, c.of(r).samplesOf(r))
		d.sites = append(d.sites, c.of(r).sitesOf(r))
		if r.page != nil {
			answer.Members = append(answer.Members, r.page.Members(r.number, limits.Members)...)
		}
		if r.whyUnmapped != nil && answer.Gaps == nil {
			answer.Gaps = []string{fmt.Sprintf("The records of MPI calls could not be sampled: %v.", r.whyUnmapped)}
		}
	}
	if c.stackGap != nil && len(c.stacks) == 0 {
		answer.Gaps = append(answer.Gaps, fmt.Sprintf("No stack could be taken: %v.", c.stackGap))
	}
	if c.hasBorrowed {
		answer.Gaps = append(answer.Gaps, "The functions are those of the time in which the job was watched.")
	}
	answer.HasStopped = c.means == profile.AnyMeans && s.stacks.hasStopped.Load()
	return d
}

func share(part, whole float64) float32 {
	if whole <= 0 {
		return 0
	}
	return float32(part / whole)
}

func (t *totals) samplesOf(r *rank) profile.RankSamples {
	samples := profile.RankSamples{
		Rank: int32(r.number), Span: float32(t.span), InFinalize: float32(t.inFinalize), Blur: share(t.blur, t.known),
		Count: int32(math.Ceil(float64(share(t.known*t.known, t.squares)))),
		InMPI: share(t.inMPI, t.known), FileIO: share(t.files, t.known),
		CPU: share(t.cpu, t.measured), Denied: share(t.denied, t.measured),
		IO: share(t.io, t.measured), Paging: share(t.paging, t.measured),
		DeniedFor: float32(r.counters.deniedFor().Seconds()), PeakBytes: r.counters.peak,
		Instants: slices.Clone(t.instants), Waits: slices.Clone(r.waits),
	}
	if t.measured == 0 { // It has been watched for less than the time between two readings.
		samples.CPU, samples.Denied = float32(r.counters.latest.cpu), float32(r.counters.latest.denied)
	}
	for rival, seconds := range t.rivals {
		if samples.Rival == nil || seconds > t.rivals[*samples.Rival] {
			samples.Rival = &rival
		}
	}
	for _, b := range t.bins {
		percent := byte(profile.NoSample)
		if b.known > 0 {
			percent = byte(math.Round(100 * b.outside / b.known))
		}
		samples.Outside = append(samples.Outside, percent)
	}
	return samples
}

// sitesOf leaves out the locations of all but a rank's largest sites, which are not worth looking up.
func (t *totals) sitesOf(r *rank) (sites []siteTime) {
	const maxLocated = 32
	for i, seconds := range t.bySite {
		if part := share(seconds, t.known); part > 0 {
			sites = append(sites, siteTime{site: r.sites[i], share: part, seconds: part * float32(t.span)})
		}
	}
	slices.SortFunc(sites, func(a, b siteTime) int { return cmp.Compare(b.share, a.share) })
	for i := maxLocated; i < len(sites); i++ {
		sites[i].site = site{call: sites[i].call}
	}
	return sites
}

func (c *collector) largestStacks(limit int) (stacks []profile.StackSamples) {
	keys := slices.Collect(maps.Keys(c.stacks))
	slices.SortFunc(keys, func(a, b stackKey) int { return cmp.Compare(c.stacks[b], c.stacks[a]) })
	for _, key := range keys[:min(len(keys), limit)] {
		s := profile.StackSamples{Rank: key.rank, Location: key.location, InMPI: key.inMPI,
			Seconds: float32(c.stacks[key])}
		for index := range slices.Chunk([]byte(key.frames), 4) {
			s.Frames = append(s.Frames, int32(binary.NativeEndian.Uint32(index)))
		}
		stacks = append(stacks, s)
	}
	return stacks
}

// finish looks up the sites, for no longer than timeout, and joins those that are the same in the source.
func (d *draft) finish(stacks *stackTaker, timeout time.Duration) *profile.Samples {
	type place struct {
		call  string
		frame evidence.Frame
	}
	answer := d.samples
	stacks.locate(d.sites, timeout)
	indexOf := map[place]int32{}
	for i, sites := range d.sites {
		rank := &answer.Ranks[i]
		for _, s := range sites {
			p := place{call: s.call}
			if s.location != nil {
				p.frame = *s.location
			}
			index, isKnown := indexOf[p]
			if !isKnown {
				index = int32(len(answer.Sites))
				indexOf[p] = index
				answer.Sites = append(answer.Sites, profile.Site{Call: p.call, Frame: int32(len(answer.Frames))})
				answer.Frames = append(answer.Frames, p.frame)
			}
			answer.Sites[index].Seconds += s.seconds
			if at := slices.IndexFunc(rank.Calls, func(c profile.SiteShare) bool { return c.Site == index }); at >= 0 {
				rank.Calls[at].Share += s.share
			} else if len(rank.Calls) < d.keeps {
				rank.Calls = append(rank.Calls, profile.SiteShare{Site: index, Share: s.share})
			}
		}
	}
	dropUnusedFrames(answer)
	answer.Clock = time.Now().UnixNano()
	return answer
}

// dropUnusedFrames keeps only the frames of the stacks and the sites that are sent.
func dropUnusedFrames(s *profile.Samples) {
	var kept []evidence.Frame
	newIndex := map[int32]int32{}
	keep := func(index *int32) {
		if _, isKept := newIndex[*index]; !isKept {
			newIndex[*index] = int32(len(kept))
			kept = append(kept, s.Frames[*index])
		}
		*index = newIndex[*index]
	}
	for i := range s.Sites {
		keep(&s.Sites[i].Frame)
	}
	for i := range s.Stacks {
		keep(&s.Stacks[i].Location)
		for j := range s.Stacks[i].Frames {
			keep(&s.Stacks[i].Frames[j])
		}
	}
	s.Frames = kept
}
