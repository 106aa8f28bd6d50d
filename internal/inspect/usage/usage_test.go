package usage

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
)

func TestACollectorStaysSmallAndLosesNoTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tick := rapid.Int64Range(0, 1<<40).Draw(t, "first tick")
		c, r := newCollector(tick, profile.NoStacks), newRank(0, 0)
		r.state, r.weight = outside, 1
		gaps := rapid.SliceOfN(rapid.OneOf(rapid.Int64Range(1, 8), rapid.Int64Range(1, 1e6)), 1, 400).Draw(t, "gaps")
		for _, gap := range gaps {
			tick += gap
			c.addSample(tick, time.Second, []*rank{r})
		}
		var binned float64
		for _, b := range c.of(r).bins {
			binned += b.outside
		}
		if int(binned) != len(gaps) || len(c.of(r).bins) > profile.MaxBins ||
			len(c.of(r).instants) > profile.MaxInstants {
			t.Fatalf("%d samples have left %+v", len(gaps), c.of(r))
		}
		for _, s := range []profile.Series{c.bins, c.instants} {
			if s.First%s.Step != 0 || (tick-s.First)/s.Step != int64(s.Count-1) {
				t.Fatalf("the series %+v does not end at %d", s, tick)
			}
		}
	})
}

func TestStacksAndSitesAreBounded(t *testing.T) {
	const many = 2 * profile.MaxStacks
	c, r := newCollector(0, profile.AnyMeans), newRank(0, 0)
	for i := range many {
		f := evidence.Frame{Line: i}
		c.addStacks(1, []stackSample{{rank: r, seconds: 1, location: f, frames: []evidence.Frame{{Line: i % 7}, f}}})
		r.indexOf(site{call: "MPI_Send", address: uint64(i)})
	}
	var seconds float64
	for _, s := range c.stacks {
		seconds += s
	}
	if seconds != many || len(c.stacks) > profile.MaxStacks+1 || len(c.frames) > maxFrames || len(r.sites) > 300 {
		t.Errorf("got %v s in %d stacks, %d frames and %d sites", seconds, len(c.stacks), len(c.frames), len(r.sites))
	}
}

func TestEachRanksStacksStandForAllItsTime(t *testing.T) {
	const rounds = 100_000
	var ranks []*rank
	for i, s := range []state{outside, inMPI, inMPI, inMPI, unrecorded, absent} {
		ranks = append(ranks, &rank{number: i, state: s})
	}
	seconds := make([]float64, len(ranks))
	for range rounds {
		for _, s := range pick(ranks, 1.0/rounds) {
			seconds[s.rank.number] += s.seconds
		}
	}
	if slices.ContainsFunc(seconds[:5], func(s float64) bool { return math.Abs(s-1) > 0.1 }) || seconds[5] != 0 {
		t.Errorf("got %v", seconds)
	}
}

func TestADenialOutlastsAShortPause(t *testing.T) {
	var c counters
	now := time.Unix(1000, 0)
	pass := func(seconds int, denied float64) time.Duration {
		for range seconds {
			now, c.latest = now.Add(time.Second), interval{length: time.Second, denied: denied}
			c.noteDenial(now)
		}
		return c.deniedFor() / time.Second
	}
	got := []time.Duration{pass(5, 0), pass(10, 0.5), pass(1, 0), pass(4, 0.5), pass(3, 0), pass(2, 0.5)}
	if !slices.Equal(got, []time.Duration{0, 10, 10, 15, 0, 2}) {
		t.Errorf("got %d", got)
	}
}

func TestCPUCgroups(t *testing.T) {
	for text, want := range map[string][]string{
		"0::/job/step\n": {"sys/fs/cgroup/job/step", "sys/fs/cgroup/job", "sys/fs/cgroup"},
		"0::/a\n3:cpuset:/b\n2:cpu,cpuacct:/job\n": {"sys/fs/cgroup/cpu,cpuacct/job", "sys/fs/cgroup/cpu,cpuacct"},
		"": {"sys/fs/cgroup"},
	} {
		if got := cpuCgroups(text); !slices.Equal(got, want) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}
