package verdict

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds a small model of MPI, which knows the truth about whether ranks can go on.

// A statement is a blocking call on MPI_COMM_WORLD. The kind OfAll is a barrier.
type statement struct {
	kind      evidence.Kind
	peer, tag int
}

type message struct {
	from, to, tag int
	statement     int // the index of its send in the sender's program
}

// A model runs programs by MPI's rules. Each statement takes two steps: one to enter it and one to leave it.
type model struct {
	programs [][]statement

	// These are by rank.
	at       []int
	inside   []bool
	barriers []uint64

	unreceived []message // in the order in which they were sent
}

func newModel(programs ...[]statement) model {
	n := len(programs)
	return model{programs: programs, at: make([]int, n), inside: make([]bool, n), barriers: make([]uint64, n)}
}

func (m model) clone() model {
	m.at = slices.Clone(m.at)
	m.inside = slices.Clone(m.inside)
	m.barriers = slices.Clone(m.barriers)
	m.unreceived = slices.Clone(m.unreceived)
	return m
}

// steps returns every state that one step of rank n can lead to.
func (m model) steps(n int) []model {
	switch {
	case m.at[n] == len(m.programs[n]):
		return nil
	case m.inside[n]:
		return m.leave(n)
	}
	return []model{m.enter(n)}
}

func (m model) enter(n int) model {
	s := m.programs[n][m.at[n]]
	after := m.clone()
	after.inside[n] = true
	if s.kind.IsSend() {
		after.unreceived = append(after.unreceived, message{n, s.peer, s.tag, m.at[n]})
	} else if s.kind == evidence.OfAll {
		after.barriers[n]++
	}
	return after
}

func (m model) leave(n int) (next []model) {
	s := m.programs[n][m.at[n]]
	after := m.clone()
	after.inside[n] = false
	after.at[n]++
	switch s.kind {
	case evidence.Receive:
		// It may take the first matching message of any sender.
		tried := map[int]bool{}
		for i, msg := range m.unreceived {
			fitsSource := s.peer == evidence.Any || s.peer == msg.from
			fitsTag := s.tag == evidence.Any || s.tag == msg.tag
			if msg.to == n && fitsSource && fitsTag && !tried[msg.from] {
				tried[msg.from] = true
				received := after.clone()
				received.unreceived = slices.Delete(received.unreceived, i, i+1)
				next = append(next, received)
			}
		}
		return next
	case evidence.Synchronous:
		if slices.Contains(m.unreceived, message{n, s.peer, s.tag, m.at[n]}) {
			return nil
		}
	case evidence.OfAll:
		if slices.Min(m.barriers) < m.barriers[n] {
			return nil
		}
	}
	return []model{after}
}

func (m model) allSteps() (next []model) {
	for n := range m.programs {
		next = append(next, m.steps(n)...)
	}
	return next
}

// furthest returns how far each rank can get, in any order of events.
func (m model) furthest() []int {
	furthest := slices.Clone(m.at)
	seen := map[string]bool{}
	for queue := []model{m}; len(queue) > 0; queue = queue[1:] {
		for _, next := range queue[0].allSteps() {
			key := fmt.Sprint(next.at, next.inside, next.unreceived)
			if seen[key] {
				continue
			}
			seen[key] = true
			queue = append(queue, next)
			for n, at := range next.at {
				furthest[n] = max(furthest[n], at)
			}
		}
	}
	return furthest
}

const worldID = 1

// ranks returns what the recorder would show, had the model stood still for a minute.
func (m model) ranks() []evidence.Rank {
	ranks := make([]evidence.Rank, len(m.programs))
	for n := range ranks {
		ranks[n] = evidence.Rank{
			Number:      n,
			Still:       time.Minute,
			State:       evidence.State{Stage: evidence.Running, Recorded: true},
			Memberships: []evidence.Membership{m.membership(n)},
			Flows:       m.flows(n),
		}
		switch r := &ranks[n]; {
		case m.at[n] == len(m.programs[n]):
			r.Stage = evidence.InFinalize
		case !m.inside[n]:
			r.Activity = evidence.Computing
		default:
			op, peer := m.op(n)
			r.Posted = []evidence.Op{op}
			r.Peers = []int32{peer}
			r.Waits = []evidence.Wait{{Call: op.Call, Kind: evidence.ForAll, Ops: []int{0}}}
		}
	}
	return ranks
}

func (m model) membership(n int) evidence.Membership {
	history := evidence.Members{Count: m.barriers[n], Counted: true}
	if history.Count > 0 {
		history.Runs = []evidence.Run{{From: 1, Call: "MPI_Barrier", Root: evidence.Nobody, Bytes: -1}}
	}
	world := evidence.Comm{ID: worldID, MadeBy: evidence.World, Size: len(m.programs)}
	return evidence.Membership{Comm: world, CommRank: int32(n), History: history}
}

func (m model) op(n int) (op evidence.Op, peer int32) {
	s := m.programs[n][m.at[n]]
	if s.kind == evidence.OfAll {
		op = evidence.Op{Call: "MPI_Barrier", Kind: s.kind, Comm: worldID, Bytes: -1, Number: m.barriers[n]}
		return op, evidence.Nobody
	}
	calls := map[evidence.Kind]string{
		evidence.Send:        "MPI_Send",
		evidence.Buffered:    "MPI_Bsend",
		evidence.Synchronous: "MPI_Ssend",
		evidence.Receive:     "MPI_Recv",
	}
	return evidence.Op{Call: calls[s.kind], Kind: s.kind, Comm: worldID, Tag: s.tag, Bytes: 4}, int32(s.peer)
}

func (m model) flows(n int) (flows []evidence.Flow) {
	for _, msg := range m.unreceived {
		if msg.from == n {
			flows = append(flows, flowOf(n, msg.to, msg.tag))
		}
	}
	return flows
}

// flowOf returns one unreceived message on the world.
func flowOf(from, to, tag int) evidence.Flow {
	bucket := int32(tag % evidence.Buckets)
	return evidence.Flow{
		Channel: evidence.Channel{Comm: worldID, From: int32(from), To: int32(to), Bucket: bucket},
		Tally:   evidence.Tally{Count: 1, Sum: int64(tag), Squares: int64(tag * tag)},
	}
}

func snapshotOf(ranks []evidence.Rank, perHost int) *evidence.Snapshot {
	s := &evidence.Snapshot{Size: len(ranks)}
	for part := range slices.Chunk(ranks, perHost) {
		s.Hosts = append(s.Hosts, evidence.Merge(fmt.Sprint("n", len(s.Hosts)), part))
	}
	return s
}
