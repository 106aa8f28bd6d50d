package verdict

import (
	"maps"
	"slices"
	"sort"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file adds the nodes of the wait graph that stand for sets of a communicator's members.

// commNodes are the nodes of one communicator, and what holds for its members as a whole.
type commNodes struct {
	comm *Comm

	anyMember    int32        // goes on once any member does
	groups       [2]commGroup // of an intercommunicator; any other has all its members in the second
	laggards     []laggards   // in rising order of count
	participants map[uint64]int32

	allSeen bool // all members are known
	inStep  bool // all members are in collectives that look alike, whatever their numbers
	network networkState
}

// A commGroup is one of the two groups of an intercommunicator.
type commGroup struct {
	anyMember  int32
	allCounted bool
}

// laggards are the members that have begun no more than count collectives.
type laggards struct {
	count    uint64
	all, any int32 // nodes that go on once all of them do, and once any does
}

// nodesOf returns the nodes of a communicator, and adds them to the graph on first use.
func (b *builder) nodesOf(c *Comm) *commNodes {
	if nodes := b.commNodes[c]; nodes != nil {
		return nodes
	}
	nodes := &commNodes{
		comm:         c,
		participants: map[uint64]int32{},
		allSeen:      !slices.Contains(c.worldRanks, none),
		network:      b.networkBetween(c.worldRanks...),
	}
	nodes.inStep = nodes.allSeen && b.areInStep(c)
	nodes.groups[0] = b.addGroup(c, 0, c.Split)
	nodes.groups[1] = b.addGroup(c, c.Split, c.Size)
	nodes.anyMember = b.graph.addSet(1, []int32{nodes.groups[0].anyMember, nodes.groups[1].anyMember})
	nodes.laggards = b.addLaggards(c)
	b.commNodes[c] = nodes
	return nodes
}

// addGroup adds a node for the comm ranks from first up to, but not including, end.
func (b *builder) addGroup(c *Comm, first, end int) commGroup {
	var members []int32
	allCounted := true
	for commRank := first; commRank < end; commRank++ {
		allCounted = allCounted && c.isCounted(int32(commRank))
		if n := c.worldRanks[commRank]; n != none {
			members = append(members, n)
		}
	}
	return commGroup{anyMember: b.graph.addSet(1, members), allCounted: allCounted}
}

// addLaggards adds two nodes for each number of collectives that some member has begun. Each has edges to the members
// with exactly that number and to the node for the next lower one, so that each member takes only two edges in all.
func (b *builder) addLaggards(c *Comm) (list []laggards) {
	byCount := map[uint64][]int32{}
	for commRank, n := range c.worldRanks {
		if n != none {
			count := c.historyOf[commRank].Count
			byCount[count] = append(byCount[count], n)
		}
	}
	for i, count := range slices.Sorted(maps.Keys(byCount)) {
		allOf, anyOf := byCount[count], byCount[count]
		if i > 0 {
			allOf = append(slices.Clip(allOf), list[i-1].all)
			anyOf = append(slices.Clip(anyOf), list[i-1].any)
		}
		allNode, anyNode := b.graph.addSet(len(allOf), allOf), b.graph.addSet(1, anyOf)
		list = append(list, laggards{count: count, all: allNode, any: anyNode})
	}
	return list
}

// absentFrom returns the members that have not begun a collective, or nil if all that were seen have.
func (nodes *commNodes) absentFrom(number uint64) *laggards {
	i := sort.Search(len(nodes.laggards), func(i int) bool { return nodes.laggards[i].count >= number })
	if i == 0 {
		return nil
	}
	return &nodes.laggards[i-1]
}

// possibleSenders returns the node of the members that may send to a comm rank, and whether all of them are counted.
// In an intercommunicator those are the other group.
func (nodes *commNodes) possibleSenders(to int32) (node int32, allCounted bool) {
	group := nodes.groups[1]
	if split := nodes.comm.Split; split > 0 && int(to) >= split {
		group = nodes.groups[0]
	}
	return group.anyMember, group.allCounted
}

// anyParticipant returns a node that goes on once any member does that is in a collective.
func (b *builder) anyParticipant(nodes *commNodes, number uint64) int32 {
	node, known := nodes.participants[number]
	if !known {
		node = b.graph.addSet(1, b.participants[collective{nodes.comm, number}])
		nodes.participants[number] = node
	}
	return node
}

// areInStep reports whether each member's oldest open collective has the same call, root and size. The library does
// not number its calls, so it may be matching those even if their numbers differ. All members must be known.
func (b *builder) areInStep(c *Comm) bool {
	isCollectiveHere := func(op evidence.Op) bool { return op.Comm == c.ID && op.Kind.IsCollective() }
	var first signature
	for commRank, n := range c.worldRanks {
		rank := b.Ranks[n]
		i := slices.IndexFunc(rank.Posted, isCollectiveHere)
		if i < 0 {
			return false
		}
		op := rank.Posted[i]
		own := signatureOf(evidence.Run{Call: op.Call, Root: int(rank.peer(i)), Bytes: op.Bytes})
		if commRank == 0 {
			first = own
		} else if own != first {
			return false
		}
	}
	return true
}
