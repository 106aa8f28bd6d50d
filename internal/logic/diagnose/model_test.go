package diagnose

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	ev "github.com/rankrun/rankrun/internal/model/evidence"
)

// A statement is a blocking call on MPI_COMM_WORLD.
type statement struct {
	kind      ev.Kind
	peer, tag int
}

type letter struct{ from, to, tag, at int }

// A machine runs programs by MPI's rules, with every standard send buffered.
type machine struct {
	programs [][]statement
	at       []int
	inside   []bool
	barriers []uint64
	letters  []letter // that have not been received, in the order sent
}

func newMachine(programs ...[]statement) machine {
	n := len(programs)
	return machine{programs: programs, at: make([]int, n), inside: make([]bool, n), barriers: make([]uint64, n)}
}

func (m machine) clone() machine {
	return machine{m.programs, slices.Clone(m.at), slices.Clone(m.inside), slices.Clone(m.barriers), slices.Clone(m.letters)}
}

// steps returns every state that one step of rank n can lead to.
func (m machine) steps(n int) (next []machine) {
	if m.at[n] == len(m.programs[n]) {
		return nil
	}
	s := m.programs[n][m.at[n]]
	after := m.clone()
	if after.inside[n] = !m.inside[n]; !m.inside[n] {
		if s.kind.IsSend() {
			after.letters = append(after.letters, letter{n, s.peer, s.tag, m.at[n]})
		} else if s.kind == ev.OfAll {
			after.barriers[n]++
		}
		return []machine{after}
	}
	after.at[n]++
	switch s.kind {
	case ev.Receive:
		senders := map[int]bool{}
		for i, l := range m.letters {
			if l.to == n && (s.peer == ev.Any || s.peer == l.from) && (s.tag == ev.Any || s.tag == l.tag) && !senders[l.from] {
				senders[l.from], next = true, append(next, after.clone())
				next[len(next)-1].letters = slices.Delete(next[len(next)-1].letters, i, i+1)
			}
		}
		return next
	case ev.Synchronous:
		if slices.Contains(m.letters, letter{n, s.peer, s.tag, m.at[n]}) {
			return nil
		}
	case ev.OfAll:
		if slices.Min(m.barriers) < m.barriers[n] {
			return nil
		}
	}
	return []machine{after}
}

func (m machine) allSteps() (next []machine) {
	for n := range m.programs {
		next = append(next, m.steps(n)...)
	}
	return next
}

// furthest returns how far each rank can get, in any order of events.
func (m machine) furthest() []int {
	best, seen := slices.Clone(m.at), map[string]bool{}
	for queue := []machine{m}; len(queue) > 0; queue = queue[1:] {
		for _, next := range queue[0].allSteps() {
			if key := fmt.Sprint(next.at, next.inside, next.letters); !seen[key] {
				seen[key], queue = true, append(queue, next)
				for n, at := range next.at {
					best[n] = max(best[n], at)
				}
			}
		}
	}
	return best
}

const worldID = 1

// ranks is what the recorder would say, had the machine stood still.
func (m machine) ranks() []ev.Rank {
	ranks := make([]ev.Rank, len(m.programs))
	for n := range ranks {
		history := ev.Members{Count: m.barriers[n], Counted: true}
		if history.Count > 0 {
			history.Runs = []ev.Run{{From: 1, Call: "MPI_Barrier", Root: ev.Nobody, Bytes: -1}}
		}
		r := ev.Rank{Number: n, Still: time.Minute, State: ev.State{Stage: ev.Running, Recorded: true},
			Memberships: []ev.Membership{{Comm: ev.Comm{ID: worldID, MadeBy: ev.World, Size: len(ranks)}, CommRank: int32(n), History: history}}}
		switch {
		case m.at[n] == len(m.programs[n]):
			r.Stage = ev.InFinalize
		case !m.inside[n]:
			r.Activity = ev.Computing
		default:
			s := m.programs[n][m.at[n]]
			op := ev.Op{Call: map[ev.Kind]string{ev.Buffered: "MPI_Bsend", ev.Synchronous: "MPI_Ssend", ev.Receive: "MPI_Recv"}[s.kind], Kind: s.kind, Comm: worldID, Tag: s.tag, Bytes: 4}
			if s.kind == ev.OfAll {
				op, s.peer = ev.Op{Call: "MPI_Barrier", Kind: s.kind, Comm: worldID, Bytes: -1, Number: m.barriers[n]}, ev.Nobody
			}
			r.Posted, r.Peers, r.Waits = []ev.Op{op}, []int32{int32(s.peer)}, []ev.Wait{{Call: op.Call, Kind: ev.ForAll, Ops: []int{0}}}
		}
		for _, l := range m.letters {
			if tag := int64(l.tag); l.from == n {
				channel := ev.Channel{Comm: worldID, From: int32(n), To: int32(l.to), Bucket: int32(l.tag % ev.Buckets)}
				r.Flows = append(r.Flows, ev.Flow{Channel: channel, Tally: ev.Tally{Count: 1, Sum: tag, Squares: tag * tag}})
			}
		}
		ranks[n] = r
	}
	return ranks
}

func snapshotOf(ranks []ev.Rank, perHost int) *ev.Snapshot {
	s := &ev.Snapshot{Size: len(ranks)}
	for part := range slices.Chunk(ranks, perHost) {
		s.Hosts = append(s.Hosts, ev.Merge(fmt.Sprint("n", len(s.Hosts)), part))
	}
	return s
}

// drawMachine stops a random program at a random moment, or where it can go no further.
func drawMachine(t *rapid.T, tags []int, toTheEnd bool) machine {
	programs := make([][]statement, rapid.IntRange(2, 4).Draw(t, "ranks"))
	for n := range programs {
		for range rapid.IntRange(0, 4).Draw(t, "length") {
			kind := rapid.SampledFrom([]ev.Kind{ev.Receive, ev.Buffered, ev.Receive, ev.Buffered, ev.Synchronous, ev.OfAll}).Draw(t, "kind")
			least, allowed := 0, tags
			if kind == ev.Receive {
				least, allowed = ev.Any, append(slices.Clip(tags), ev.Any)
			}
			programs[n] = append(programs[n], statement{kind, rapid.IntRange(least, len(programs)-1).Draw(t, "peer"), rapid.SampledFrom(allowed).Draw(t, "tag")})
		}
	}
	m := newMachine(programs...)
	for next := m.allSteps(); len(next) > 0 && (toTheEnd || rapid.IntRange(0, 12).Draw(t, "go on") < 12); next = m.allSteps() {
		m = next[rapid.IntRange(0, len(next)-1).Draw(t, "step")]
	}
	return m
}

func TestNoProofIsFalse(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			m := drawMachine(t, []int{0, 1, ev.Buckets, 2 * ev.Buckets}, false)
			s := snapshotOf(m.ranks(), rapid.IntRange(1, 4).Draw(t, "ranks per host"))
			if lost := rapid.IntRange(0, 9).Draw(t, "silent host"); lost < len(s.Hosts) {
				s.Hosts[lost] = ev.Host{Name: "silent", Ranks: s.Hosts[lost].Ranks}
			}
			if err := s.Check(); err != nil {
				t.Fatal(err)
			}
			d := Of(s)
			if !d.Proven {
				continue
			}
			furthest, someoneIsStuck := m.furthest(), false
			for n, at := range m.at {
				if someoneIsStuck = someoneIsStuck || m.inside[n] && furthest[n] == at; d.Culprits.Has(n) && furthest[n] > at {
					t.Fatalf("rank %d can go on in %+v, but: %s", n, m, d.Summary)
				}
			}
			if !someoneIsStuck {
				t.Fatalf("all can go on in %+v, but: %s", m, d.Summary)
			}
		}
	})
}

func TestEveryDeadlockIsProven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			m := drawMachine(t, []int{0, 1, 2}, true)
			if d := Of(snapshotOf(m.ranks(), 2)); d.Proven != slices.Contains(m.inside, true) {
				t.Fatalf("%+v: %s", m, d.Summary)
			}
		}
	})
}
