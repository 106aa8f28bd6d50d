package timeuse

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
)

func blamed(p *profile.Profile) string {
	var parts []string
	for _, b := range p.WaitedFor {
		parts = append(parts, fmt.Sprint(b.Ranks, " ", b.Cause, b.Hosts, " ", b.Moves))
	}
	return strings.Join(parts, "; ")
}

func drawModel(t *rapid.T) (m model, stepTicks float64) {
	m.ranks = rapid.IntRange(2, 24).Draw(t, "ranks")
	m.perHost, m.seed = m.ranks, rapid.Uint64().Draw(t, "seed")
	if rapid.Bool().Draw(t, "in a ring") {
		m.awaits = ring(m.ranks)
	}
	return m, rapid.Float64Range(0.3, 2).Draw(t, "ticks of a step")
}

func TestTheSlowRankIsNamedAndNotThoseThatItDelays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, ticks := drawModel(t)
		slow := rapid.IntRange(0, m.ranks-1).Draw(t, "the slow rank")
		m.work = slowing(ticks, slow)
		p := Of(m.input())
		share := 0.3 / 1.3 * float64(m.ranks-1) / float64(m.ranks)
		if blamed(p) != fmt.Sprint(slow, " work[] false") || math.Abs(p.WaitedFor[0].Share-share) > 0.05 {
			t.Fatalf("got %+v, and want rank %d with %.2f", p.WaitedFor, slow, share)
		}
		if e := p.Efficiency; math.Abs(e.Parallel-e.LoadBalance*e.Communication) > 0.002 || p.Check() != nil {
			t.Fatalf("got %+v, %v", e, p.Check())
		}
	})
}

func TestBalancedJobsDrawNoBlame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, ticks := drawModel(t)
		random := rand.New(rand.NewPCG(m.seed, 1))
		m.transfer = ticks * rapid.Float64Range(0, 3).Draw(t, "transfer")
		m.work = func(int, int) float64 { return ticks * (1 + 0.05*random.Float64()) }
		if p := Of(m.input()); len(p.WaitedFor) > 0 || len(p.Groups) != 1 {
			t.Fatalf("got %+v and %+v", p.WaitedFor, p.Groups)
		}
	})
}

func TestBlameFollowsTheWaits(t *testing.T) {
	inTurn := func(steps int) func(rank, step int) float64 {
		return func(rank, step int) float64 {
			if rank == step/steps%4 {
				return 2
			}
			return 1
		}
	}
	apart := func(rank int) []int { return [][]int{{1}, {0}, nil, nil}[rank] }
	for name, c := range map[string]struct {
		model
		want string
	}{
		"a whole host":          {model{ranks: 12, perHost: 4, work: slowing(1, 4, 5, 6, 7)}, "4-7 work[n1] false"},
		"two hosts, in part":    {model{ranks: 12, perHost: 4, work: slowing(1, 3, 4)}, "3-4 work[] false"},
		"another at each step":  {model{ranks: 4, perHost: 1, work: inTurn(1)}, "0-3 work[] true"},
		"each for a while":      {model{ranks: 4, perHost: 4, work: inTurn(125)}, "0-3 work[] true"},
		"busy, but not awaited": {model{ranks: 4, perHost: 4, work: slowing(1, 1, 3), awaits: apart}, "1 work[] false"},
	} {
		if got := blamed(Of(c.input())); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestPeersInAnotherCommunicator(t *testing.T) {
	inPairs := func(rank int) []int { return []int{rank ^ 1} }
	in := model{ranks: 4, perHost: 4, work: slowing(1, 1), awaits: inPairs}.input()
	h := in.Hosts[0]
	for i := range h.Ranks { // There, the ranks are numbered backwards.
		h.Members = append(h.Members, profile.Member{Comm: 7, CommRank: int32(3 - i), Rank: int32(i)})
		h.Ranks[i].Waits[0] = profile.Wait{{Comm: 7, Peer: int32(3 - i ^ 1), IsWhole: true}}
	}
	if got := blamed(Of(in)); got != "1 work[] false" {
		t.Errorf("got %q", got)
	}
}

// Each case has words that must be among the sentences, and words that must not.
func TestCausesAndAdvice(t *testing.T) {
	type ranks = []profile.RankSamples
	denied := func(kind profile.RivalKind) func(ranks) {
		return func(r ranks) { r[0].Denied, r[0].Rival = 0.23, &profile.Rival{Kind: kind, Name: "gzip", Pid: 7} }
	}
	for _, c := range []struct {
		change      func(ranks)
		cause       profile.Cause
		says, lacks string
	}{
		{func(ranks) {}, profile.Work, "Divide the work", "CPU"},
		{func(r ranks) { r[0].Denied, r[1].Denied = 0.15, 0.15 }, profile.Work, "has more work", "denied"},
		{denied(profile.OtherProcess), profile.CPU, "by the process gzip (pid 7)", "Divide"},
		{denied(profile.OtherRank), profile.CPU, "a core of its own", "gzip"},
		{denied(profile.OwnThreads), profile.CPU, "OMP_NUM_THREADS", "gzip"},
		{denied(profile.Quota), profile.CPU, "by a CPU quota", "OMP_NUM_THREADS"},
		{func(r ranks) { r[0].Denied = 0.23 }, profile.CPU, "Look with ps", "quota"},
		{func(r ranks) { r[0].IO = 0.23 }, profile.IO, "larger pieces", "memory"},
		{func(r ranks) { r[0].IO, r[1].IO = 0.3, 0.3 }, profile.Work, "30% of this job's time goes in I/O", "MPI-IO"},
		{func(r ranks) { r[0].InMPI, r[0].FileIO = 0.23, 0.23 }, profile.IO, "busy with I/O", "more work"},
		{func(r ranks) { r[0].Paging = 0.23 }, profile.Paging, "more memory", "I/O"},
	} {
		in := model{ranks: 2, perHost: 2, work: slowing(1, 0)}.input()
		c.change(in.Hosts[0].Ranks)
		p := Of(in)
		text := fmt.Sprint(p.Summary, p.Findings, p.Advice)
		if blamed(p) != fmt.Sprint("0 ", c.cause, "[] false") || !strings.Contains(text, c.says) ||
			strings.Contains(text, c.lacks) {
			t.Errorf("got %s and %s; want %s, with %q and without %q", blamed(p), text, c.cause, c.says, c.lacks)
		}
	}
}

func TestARankThatIsDeniedItsCPUInsideMPI(t *testing.T) {
	in := model{ranks: 2, perHost: 2, work: slowing(0.1), transfer: 0.9}.input()
	in.Hosts[0].Ranks[1].Denied = 0.5
	if got := blamed(Of(in)); got != "1 cpu[] false" {
		t.Errorf("got %q", got)
	}
}

func TestThePlaceIsWhereTheExtraTimeGoes(t *testing.T) {
	in := model{ranks: 2, perHost: 2, work: slowing(1, 0)}.input()
	h := in.Hosts[0]
	h.Frames = []evidence.Frame{{Function: "usual"}, {Function: "extra", Line: 1}, {Function: "extra", Line: 2}}
	h.Stacks = []profile.StackSamples{
		{Rank: 0, Location: 0, Seconds: 7}, {Rank: 0, Location: 1, Seconds: 1}, {Rank: 0, Location: 2, Seconds: 2},
		{Rank: 1, Location: 0, Seconds: 7}, {Rank: 1, Location: 1, Seconds: 3, InMPI: true},
	}
	frames := h.Frames
	if p := Of(in); p.WaitedFor[0].Frame != frames[2] ||
		p.Hot[0].Frame != frames[0] || math.Abs(p.Hot[0].Share-0.73) > 0.02 {
		t.Errorf("got %+v and %+v", p.WaitedFor, p.Hot)
	}
}

func TestAHostWithAWrongClock(t *testing.T) {
	in := model{ranks: 4, perHost: 2, work: slowing(1, 3)}.input()
	in.Hosts[1].Clock, in.Hosts[1].Instants.First = int64(time.Hour), int64(time.Hour/profile.Tick)
	if p := Of(in); blamed(p) != "3 work[] false" || !strings.Contains(p.Notes[0], "The clock of n1") {
		t.Errorf("got %q and %q", blamed(p), p.Notes)
	}
}

func TestNoSamples(t *testing.T) {
	if p := Of(Input{Subject: profile.Subject{Size: 4}}); p.Efficiency != nil ||
		!strings.HasPrefix(p.Summary, "No rank") {
		t.Errorf("got %+v", p)
	}
}

func TestRanksThatWaitInFinalize(t *testing.T) {
	in := model{ranks: 2, perHost: 2, work: slowing(1)}.input()
	early := &in.Hosts[0].Ranks[1]
	early.Span, early.Count, early.InFinalize = 0, 0, 10
	early.Instants = slices.Repeat([]byte{byte(profile.FirstWait)}, modelTicks)
	if p := Of(in); blamed(p) != "0 work[] false" || p.Efficiency.LoadBalance != 0.5 {
		t.Errorf("got %q and %+v", blamed(p), p.Efficiency)
	}
}

func TestSharingCoresOnPurposeIsNothingToWarnOf(t *testing.T) {
	for kind, want := range map[profile.RivalKind]time.Duration{profile.OtherRank: 0,
		profile.OtherProcess: time.Minute} {
		in := model{ranks: 2, perHost: 2, work: slowing(1, 0)}.input()
		h := in.Hosts[0]
		h.IsCrowded, h.Ranks[0].Denied, h.Ranks[0].DeniedFor = true, 0.23, 60
		h.Ranks[0].Rival = &profile.Rival{Kind: kind}
		if got := Of(in).WaitedFor[0].DeniedFor; got != want {
			t.Errorf("%s: got %v", kind, got)
		}
	}
}

func TestWaitsThatTheSamplingHasCausedDrawNoBlame(t *testing.T) {
	in := model{ranks: 2, perHost: 2, work: slowing(1, 0)}.input()
	in.Hosts[0].Ranks[1].Blur = 0.3
	if p := Of(in); len(p.WaitedFor) > 0 || !strings.Contains(p.Notes[0], "sampling disturbs") {
		t.Errorf("got %q and %q", blamed(p), p.Notes)
	}
}
