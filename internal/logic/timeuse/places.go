package timeuse

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file adds up the time at each place in the program.

const (
	maxListed  = 40 // of calls, and of hot spots
	leastShare = 0.001
)

// addPlaces sets the profile's calls, hot spots and stacks.
func (j *job) addPlaces(p *profile.Profile) {
	type site struct {
		call  string
		frame evidence.Frame
	}
	var known float64
	for _, r := range j.ranks {
		if r.isKnown() {
			known += float64(r.Span)
		}
	}
	seconds, frameIndex := map[site]float64{}, map[evidence.Frame]int32{}
	for _, h := range j.hosts {
		for _, s := range h.Sites {
			seconds[site{s.Call, h.Frames[s.Frame]}] += float64(s.Seconds)
		}
		j.scaleStacks(h)
		addStacks(p, h, frameIndex)
	}
	p.Calls = []profile.Call{}
	for s, seconds := range seconds {
		if share := round(seconds / known); share > 0 {
			p.Calls = append(p.Calls, profile.Call{Call: s.call, Share: share, Frame: s.frame})
		}
	}
	slices.SortFunc(p.Calls, func(a, b profile.Call) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Call, b.Call), compareFrames(a.Frame, b.Frame))
	})
	p.Calls = p.Calls[:min(len(p.Calls), maxListed)]
	p.Hot = j.hotSpots(func(int32) float64 { return 1 })
	p.Hot = p.Hot[:min(len(p.Hot), maxListed)]
}

// scaleStacks makes each rank's stacks in MPI and outside add up to the times that its page has shown. Those are known
// much better, since there are far fewer stacks than samples.
func (j *job) scaleStacks(h *profile.Samples) {
	type part struct {
		rank  int32
		inMPI bool
	}
	sums := map[part]float32{}
	for _, s := range h.Stacks {
		sums[part{s.Rank, s.InMPI}] += s.Seconds
	}
	for i, s := range h.Stacks {
		if index := j.find(s.Rank); index >= 0 && j.ranks[index].Count > 0 && s.Seconds > 0 {
			r := j.ranks[index]
			share := r.InMPI
			if !s.InMPI {
				share = 1 - share
			}
			h.Stacks[i].Seconds *= r.Span * share / sums[part{s.Rank, s.InMPI}]
		}
	}
}

func compareFrames(a, b evidence.Frame) int {
	return cmp.Or(cmp.Compare(a.Function, b.Function), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line),
		cmp.Compare(a.Module, b.Module), cmp.Compare(a.Offset, b.Offset))
}

func addStacks(p *profile.Profile, h *profile.Samples, frameIndex map[evidence.Frame]int32) {
	common := slices.Repeat([]int32{-1}, len(h.Frames)) // for each of the host's frames, its index in the profile
	for _, s := range h.Stacks {
		stack := profile.Stack{Rank: int(s.Rank), Seconds: round(s.Seconds), Frames: make([]int32, len(s.Frames))}
		for i, own := range s.Frames {
			if f := h.Frames[own]; common[own] < 0 {
				if _, isKnown := frameIndex[f]; !isKnown {
					frameIndex[f], p.Frames = int32(len(p.Frames)), append(p.Frames, f)
				}
				common[own] = frameIndex[f]
			}
			stack.Frames[i] = common[own]
		}
		p.Stacks = append(p.Stacks, stack)
	}
}

// hotSpots returns the functions outside MPI by their weighted time, as a share of all ranks' time. It
// leaves out those whose weighted time is not above zero.
func (j *job) hotSpots(weightOf func(rank int32) float64) (spots []profile.HotSpot) {
	var all float64
	byLine := map[evidence.Frame]float64{}
	for _, h := range j.hosts {
		byFrame := make([]float64, len(h.Frames))
		for _, s := range h.Stacks {
			if !s.InMPI {
				all += float64(s.Seconds)
				byFrame[s.Location] += weightOf(s.Rank) * float64(s.Seconds)
			}
		}
		for i, seconds := range byFrame {
			if seconds != 0 && h.Frames[i] != (evidence.Frame{}) {
				byLine[h.Frames[i]] += seconds
			}
		}
	}
	if j.known > 0 {
		all /= max(1-j.inMPI(), leastShare)
	}
	byFunction := map[evidence.Frame]profile.HotSpot{}
	for line, seconds := range byLine {
		function := evidence.Frame{Function: line.Function, File: line.File, Module: line.Module}
		spot, isKnown := byFunction[function]
		if !isKnown || cmp.Or(cmp.Compare(seconds, byLine[spot.Frame]), compareFrames(spot.Frame, line)) > 0 {
			spot.Frame = line
		}
		spot.Share += seconds / all
		byFunction[function] = spot
	}
	for _, spot := range byFunction {
		if spot.Share = round(spot.Share); spot.Share > 0 {
			spots = append(spots, spot)
		}
	}
	slices.SortFunc(spots, func(a, b profile.HotSpot) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), compareFrames(a.Frame, b.Frame))
	})
	return spots
}

// placeOfExtraTime returns the function in which the slow ranks spend most time beyond what the others spend there. It
// returns none if that explains little of the waiting.
func (j *job) placeOfExtraTime(b profile.Blame) evidence.Frame {
	const fairPart = 0.2
	slow, count := b.Ranks, b.Ranks.Len()
	if first := j.ranks[j.find(int32(slow[0].Lo))]; b.Cause == profile.IO && first.FileIO > first.IO {
		for _, c := range first.Calls {
			if site := first.host.Sites[c.Site]; strings.HasPrefix(site.Call, "MPI_File_") {
				return first.host.Frames[site.Frame]
			}
		}
		return evidence.Frame{}
	}
	spots := j.hotSpots(func(rank int32) float64 {
		if slow.Has(int(rank)) {
			return float64(len(j.ranks)) / float64(count)
		}
		return -float64(len(j.ranks)) / float64(max(1, len(j.ranks)-count))
	})
	if len(spots) == 0 || spots[0].Share < fairPart*b.Share {
		return evidence.Frame{}
	}
	return spots[0].Frame
}
