package usage

import (
	"encoding/binary"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file adds samples up, in memory that does not grow with the length of the run.

// A collector holds what has been seen since it was made.
type collector struct {
	means          profile.StackMeans
	bins, instants profile.Series
	totals         []*totals // by a rank's index
	memory         []profile.Memory

	frames      []*evidence.Frame
	frameIndex  map[evidence.Frame]int32
	stacks      map[stackKey]float64 // seconds
	hasBorrowed bool                 // its stacks are another collector's
	stackGap    error                // why the latest stack that could not be taken was not
}

const (
	firstBinStep = 32 // When a series is full, its step is doubled.
	maxFrames    = 20_000
)

// totals are one rank's. Their times are in seconds.
type totals struct {
	span, inFinalize    float64
	known, inMPI, files float64   // the time for which it is known whether the rank was in MPI, and parts of that
	squares, blur       float64   // the sums of the samples' squared times, and of their blur by their times
	bySite              []float64 // by the rank's index of a site
	bins                []bin
	instants            []byte

	measured                float64 // the time for which the kernel's counters are known
	cpu, denied, io, paging float64
	rivals                  map[profile.Rival]float64
}

type bin struct{ known, outside float64 }

type stackKey struct {
	rank     int32
	frames   string // their indexes, in four bytes each
	location int32
	inMPI    bool
}

func newCollector(tick int64, means profile.StackMeans) *collector {
	c := &collector{
		means: means, frameIndex: map[evidence.Frame]int32{}, stacks: map[stackKey]float64{},
		bins:     profile.Series{First: tick - tick%firstBinStep, Step: firstBinStep},
		instants: profile.Series{First: tick, Step: 1},
	}
	c.indexOf(evidence.Frame{}) // Index 0 stands for a place that is not known.
	return c
}

func (c *collector) of(r *rank) *totals {
	for len(c.totals) <= r.index {
		c.totals = append(c.totals, &totals{})
	}
	return c.totals[r.index]
}

func (c *collector) forget(r *rank) {
	*c.of(r) = totals{}
	for key := range c.stacks {
		if int(key.rank) == r.number {
			delete(c.stacks, key)
		}
	}
}

// at returns an element of a list that grows as needed.
func at[T any](list *[]T, index int) *T {
	if missing := index + 1 - len(*list); missing > 0 {
		*list = append(*list, make([]T, missing)...)
	}
	return &(*list)[index]
}

// double doubles the step of a series. It returns by how many of the old periods the new series begins earlier.
func double(s *profile.Series) (shift int) {
	shift = int(s.First / s.Step % 2)
	*s = profile.Series{First: s.First - int64(shift)*s.Step, Step: 2 * s.Step, Count: (s.Count + shift + 1) / 2}
	return shift
}

// joinPairs returns the list for a series that has been doubled.
func joinPairs[T any](list []T, shift int, join func(into *T, from T, isFirst bool)) (joined []T) {
	for i, from := range list {
		join(at(&joined, (i+shift)/2), from, (i+shift)%2 == 0)
	}
	return joined
}

// limit makes the series coarser until they are no longer than that. It replaces lists, and changes none in place.
func (c *collector) limit(bins, instants int) {
	for c.bins.Count > bins {
		shift := double(&c.bins)
		c.memory = joinPairs(c.memory, shift, func(into *profile.Memory, from profile.Memory, _ bool) {
			into.Total, into.Largest = max(into.Total, from.Total), max(into.Largest, from.Largest)
		})
		for _, t := range c.totals {
			t.bins = joinPairs(t.bins, shift, func(into *bin, from bin, _ bool) {
				*into = bin{into.known + from.known, into.outside + from.outside}
			})
		}
	}
	for c.instants.Count > instants {
		shift := double(&c.instants)
		for _, t := range c.totals {
			t.instants = joinPairs(t.instants, shift, func(into *byte, from byte, isFirst bool) {
				if isFirst {
					*into = from
				}
			})
		}
	}
}

// reach makes a tick the last of both series, and returns the index of its bin.
func (c *collector) reach(tick int64) int {
	c.bins.Count = int((tick-c.bins.First)/c.bins.Step) + 1
	c.instants.Count = int((tick-c.instants.First)/c.instants.Step) + 1
	c.limit(profile.MaxBins, profile.MaxInstants)
	return c.bins.Count - 1
}

func (c *collector) addSample(tick int64, elapsed time.Duration, ranks []*rank) {
	if tick <= c.instants.First { // The time before it belongs to the time before this collector.
		return
	}
	bin, seconds := c.reach(tick), elapsed.Seconds()
	isInstant := tick%c.instants.Step == 0
	var held profile.Memory
	for _, r := range ranks {
		t := c.of(r)
		if isInstant && r.state != absent && r.state != unrecorded {
			*at(&t.instants, c.instants.Count-1) = byte(r.instant())
		}
		if r.state == finalizing {
			t.inFinalize += seconds
		}
		if !r.state.isInSpan() {
			continue
		}
		t.span += seconds
		held.Total, held.Largest = held.Total+r.counters.resident, max(held.Largest, r.counters.resident)
		if r.state != unrecorded {
			t.add(bin, seconds*r.weight, r.state == inMPI, r.site)
			t.blur += seconds * r.weight * r.blur
		}
		if r.state == inMPI && r.now.IsFileIO {
			t.files += seconds * r.weight
		}
	}
	most := at(&c.memory, bin)
	most.Total, most.Largest = max(most.Total, held.Total), max(most.Largest, held.Largest)
}

// add takes some time for which it is known whether the rank was in MPI.
func (t *totals) add(binIndex int, seconds float64, isInMPI bool, site int) {
	b := at(&t.bins, binIndex)
	t.squares += seconds * seconds
	t.known += seconds
	b.known += seconds
	if isInMPI {
		t.inMPI += seconds
		*at(&t.bySite, site) += seconds
	} else {
		b.outside += seconds
	}
}

func (c *collector) addInterval(r *rank) {
	const maxRivals = 16
	t, i := c.of(r), r.counters.latest
	seconds := i.length.Seconds()
	t.measured += seconds
	t.cpu += i.cpu * seconds
	t.denied += i.denied * seconds
	t.io += i.io * seconds
	t.paging += i.paging * seconds
	if _, isKnown := t.rivals[i.rival]; i.rival.Kind != "" && (isKnown || len(t.rivals) < maxRivals) {
		if t.rivals == nil {
			t.rivals = map[profile.Rival]float64{}
		}
		t.rivals[i.rival] += i.denied * seconds
	}
}

// indexOf returns a frame's index, or that of the unknown place if there are too many.
func (c *collector) indexOf(f evidence.Frame) int32 {
	index, isKnown := c.frameIndex[f]
	if !isKnown && len(c.frames) < maxFrames {
		index = int32(len(c.frames))
		c.frameIndex[f], c.frames = index, append(c.frames, &f)
	}
	return index
}

// addStacks keeps only the location of a stack, or even less, once there are very many different ones.
func (c *collector) addStacks(tick int64, samples []stackSample) {
	for _, s := range samples {
		if s.err != nil {
			c.stackGap = s.err
			continue
		}
		key := stackKey{rank: int32(s.rank.number), location: c.indexOf(s.location), inMPI: s.call != ""}
		var frames []byte
		for _, f := range s.frames {
			frames = binary.NativeEndian.AppendUint32(frames, uint32(c.indexOf(f)))
		}
		key.frames = string(frames)
		if _, isKnown := c.stacks[key]; !isKnown && len(c.stacks) >= profile.MaxStacks*3/4 {
			if len(c.stacks) >= profile.MaxStacks {
				key.location = 0
			}
			key.frames = string(binary.NativeEndian.AppendUint32(nil, uint32(key.location)))
		}
		c.stacks[key] += s.seconds
		if s.rank.state == unrecorded && !s.isVague && tick >= c.bins.First {
			index := 0
			if key.inMPI {
				index = s.rank.indexOf(site{call: s.call, location: c.frames[key.location]})
			}
			c.of(s.rank).add(c.reach(tick), s.seconds, key.inMPI, index)
		}
	}
}
