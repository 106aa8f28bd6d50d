package verdict

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

const programsPerCheck = 20

func drawStatement(t *rapid.T, size int, tags []int) statement {
	kinds := []evidence.Kind{
		evidence.Receive, evidence.Buffered, evidence.Receive, evidence.Buffered, evidence.Synchronous, evidence.OfAll,
	}
	kind := rapid.SampledFrom(kinds).Draw(t, "kind")
	minPeer := 0
	if kind == evidence.Receive {
		minPeer = evidence.Any
		tags = append(slices.Clip(tags), evidence.Any)
	}
	return statement{kind, rapid.IntRange(minPeer, size-1).Draw(t, "peer"), rapid.SampledFrom(tags).Draw(t, "tag")}
}

// drawModel runs random programs until they can go no further or, unless toTheEnd, until a random moment.
func drawModel(t *rapid.T, tags []int, toTheEnd bool) model {
	programs := make([][]statement, rapid.IntRange(2, 4).Draw(t, "ranks"))
	for n := range programs {
		for range rapid.IntRange(0, 4).Draw(t, "length") {
			programs[n] = append(programs[n], drawStatement(t, len(programs), tags))
		}
	}
	m := newModel(programs...)
	for {
		next := m.allSteps()
		if len(next) == 0 || !toTheEnd && rapid.IntRange(0, 12).Draw(t, "go on") == 12 {
			return m
		}
		m = next[rapid.IntRange(0, len(next)-1).Draw(t, "step")]
	}
}

func TestNoProofIsFalse(t *testing.T) {
	tagsThatShareABucket := []int{0, 1, evidence.Buckets, 2 * evidence.Buckets}
	rapid.Check(t, func(t *rapid.T) {
		for range programsPerCheck {
			m := drawModel(t, tagsThatShareABucket, false)
			s := snapshotOf(m.ranks(), rapid.IntRange(1, 4).Draw(t, "ranks per host"))
			if lost := rapid.IntRange(0, 9).Draw(t, "silent host"); lost < len(s.Hosts) {
				s.Hosts[lost] = evidence.Host{Name: "silent", Ranks: s.Hosts[lost].Ranks}
			}
			if err := s.Check(); err != nil {
				t.Fatal(err)
			}
			r := Decide(s)
			if !r.Proven {
				continue
			}
			furthest := m.furthest()
			someoneIsStuck := false
			for n, at := range m.at {
				canGoOn := furthest[n] > at
				if canGoOn && (r.Culprits.Has(n) || r.Deadlock.Blocked.Has(n)) {
					t.Fatalf("rank %d is proven to be stuck, but can go on in %+v", n, m)
				}
				someoneIsStuck = someoneIsStuck || m.inside[n] && !canGoOn
			}
			if !someoneIsStuck {
				t.Fatalf("a deadlock is proven, but all ranks can go on in %+v", m)
			}
		}
	})
}

func TestEveryDeadlockIsProven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range programsPerCheck {
			m := drawModel(t, []int{0, 1, 2}, true)
			isDeadlocked := slices.Contains(m.inside, true)
			if r := Decide(snapshotOf(m.ranks(), 2)); r.Proven != isDeadlocked {
				t.Fatalf("got the verdict %s, with proven %v, for %+v", r.Verdict, r.Proven, m)
			}
		}
	})
}
