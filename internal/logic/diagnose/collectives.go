package diagnose

import (
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A collective is one call that all members of a communicator make.
type collective struct {
	comm   *comm
	number uint64
}

// sets are the nodes that stand for members of one communicator.
type sets struct {
	*comm
	whole    bool     // all its members are known
	anyone   int32    // goes on once any member does
	sides    [2]int32 // the same, for each group of an intercommunicator
	tallied  [2]bool  // all of that group are counted
	counts   []uint64 // rising: the collectives that members have begun
	all, any []int32  // for each of counts: those that have begun no more
	inside   map[uint64]int32
	link     link // between all its members
	inStep   bool // all members wait in a call of one kind, whatever its number
}

func (b *builder) setsOf(c *comm) *sets {
	if b.sets[c] != nil {
		return b.sets[c]
	}
	g, s := &b.graph, &sets{comm: c, whole: !slices.Contains(c.rankAt, -1), inside: map[uint64]int32{}, tallied: [2]bool{true, true}}
	var sides [2][]int32
	byCount := map[uint64][]int32{}
	for place, n := range c.rankAt {
		side := s.sideOf(int32(place))
		if s.tallied[side] = s.tallied[side] && c.counted(int32(place)); n >= 0 {
			sides[side], byCount[c.histories[place].Count] = append(sides[side], n), append(byCount[c.histories[place].Count], n)
		}
	}
	s.sides = [2]int32{g.set(1, sides[0]), g.set(1, sides[1])}
	s.anyone = g.set(1, s.sides[:])
	s.counts = slices.Sorted(maps.Keys(byCount))
	for i, count := range s.counts {
		all, some := byCount[count], byCount[count]
		if i > 0 {
			all, some = append(slices.Clip(all), s.all[i-1]), append(slices.Clip(some), s.any[i-1])
		}
		s.all, s.any = append(s.all, g.set(len(all), all)), append(s.any, g.set(1, some))
	}
	s.link = b.linkBetween(c.rankAt...)
	s.inStep = s.whole && b.areInStep(c)
	b.sets[c] = s
	return s
}

func (s *sets) sideOf(place int32) int {
	if int(place) < s.Split {
		return 0
	}
	return 1
}

// senders returns the node of those that may send to a place, and whether all their messages are counted.
func (s *sets) senders(place int32) (node int32, counted bool) {
	side := s.sideOf(place)
	if s.Split > 0 {
		side = 1 - side
	}
	return s.sides[side], s.tallied[side]
}

// areInStep reports whether the library, which does not number calls, may be matching those that members are in.
func (b *builder) areInStep(c *comm) bool {
	var first signature
	for place, n := range c.rankAt {
		r := b.ranks[n]
		i := slices.IndexFunc(r.Posted, func(op evidence.Op) bool { return op.Comm == c.ID && op.Kind.IsCollective() })
		if i < 0 {
			return false
		}
		own := signatureOf(evidence.Run{Call: r.Posted[i].Call, Root: int(r.peer(i)), Bytes: r.Posted[i].Bytes})
		if place == 0 {
			first = own
		} else if own != first {
			return false
		}
	}
	return true
}

// insiders returns a node that goes on once any member does that is in a collective.
func (b *builder) insiders(s *sets, number uint64) int32 {
	node, known := s.inside[number]
	if !known {
		node = b.graph.set(1, b.inside[collective{s.comm, number}])
		s.inside[number] = node
	}
	return node
}

// soonAfter is how many collectives after a mismatch a standstill is still put down to it, although the members are in calls that look alike.
const soonAfter = 8

// isLongStill reports whether a sound collective would have ended, even if each host's ranks had only two CPUs between them.
func (w *world) isLongStill() bool {
	const perRank = 500 * time.Millisecond
	still := w.still()
	return !slices.ContainsFunc(w.Hosts, func(h evidence.Host) bool { return still < time.Duration(h.Ranks.Len())*perRank })
}

func (b *builder) collective(n int32, op evidence.Op, c *comm, root int32) claim {
	s := b.setsOf(c)
	if c.miscounted {
		return claim{unclear, s.anyone, -1, false}
	}
	m, insiders := c.mismatch, b.insiders(s, op.Number)
	if m != nil && m.number <= op.Number {
		b.behind[n] = m
	}
	// After a mismatch the numbers no longer tell who has come: any member's next call may fit.
	garbled := b.behind[n] == m && m != nil && !m.past && (!m.sizeOnly || m.number == op.Number)
	absent := sort.Search(len(s.counts), func(i int) bool { return s.counts[i] >= op.Number }) - 1
	mayBeMoving := op.Bytes >= bulky && (garbled || len(b.inside[collective{c, op.Number}]) > 1)
	if m != nil && !garbled && (absent >= 0 || !s.whole) {
		delete(b.behind, n)
	}
	switch {
	case garbled && s.inStep && (op.Number > m.number+soonAfter || !b.longStill):
		return claim{matched, s.anyone, -1, false}
	case garbled && s.whole && !mayBeMoving:
		return claim{mayNeed, s.anyone, -1, false}
	case garbled:
		return claim{unclear, s.anyone, -1, false}
	case absent < 0 && (!s.whole || op.Kind == evidence.OfTwoGroups):
		return claim{unclear, -1, -1, false}
	case absent < 0 && op.Kind == evidence.OfFile:
		return claim{inFile, -1, -1, false}
	case absent < 0:
		return claim{matched, insiders, -1, op.Bytes >= bulky}
	case m != nil && m.past && s.inStep:
		return claim{unclear, s.any[absent], -1, false}
	case op.Kind == evidence.OfAll:
		return claim{needs, s.all[absent], -1, false}
	case op.Kind == evidence.OfRoot && c.rankOf(root) >= 0 && c.histories[root].Count < op.Number:
		return claim{needs, c.rankOf(root), -1, false}
	case !s.whole || mayBeMoving:
		return claim{unclear, s.any[absent], -1, false}
	}
	return claim{mayNeed, s.any[absent], insiders, false}
}
