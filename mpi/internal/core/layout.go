package core

// This file arranges a communicator's members for the collectives: by host, and in trees.

// A subgroup is some members of a communicator.
type subgroup struct {
	commRanks []int32 // in rising order
	self      int     // this rank's index in commRanks, or -1
}

func (s subgroup) size() int    { return len(s.commRanks) }
func (s subgroup) at(i int) int { return int(s.commRanks[i]) }

// A layout is how a communicator's members are spread over hosts. Only consecutive comm ranks count as sharing a host,
// so that a reduction which works on each host first still combines the ranks in their order.
type layout struct {
	all        subgroup
	local      subgroup // the members on this rank's host
	leaders    subgroup // the first member on each host
	maxPerHost int
}

func (c *communicator) findLayout() layout {
	l := layout{
		all:     subgroup{commRanks: make([]int32, len(c.members)), self: c.commRank},
		leaders: subgroup{self: -1},
	}
	first := 0 // the first member on the current host
	for last := range c.members {
		l.all.commRanks[last] = int32(last)
		if last+1 < len(c.members) && c.Hosts[c.members[last+1]] == c.Hosts[c.members[last]] {
			continue
		}
		if first <= c.commRank && c.commRank <= last {
			l.local = subgroup{commRanks: l.all.commRanks[first : last+1], self: c.commRank - first}
		}
		if first == c.commRank {
			l.leaders.self = l.leaders.size()
		}
		l.leaders.commRanks = append(l.leaders.commRanks, int32(first))
		l.maxPerHost = max(l.maxPerHost, last+1-first)
		first = last + 1
	}
	return l
}

// isHierarchical reports whether there are several hosts and one has several ranks, so that it pays to work on each
// host apart from between hosts.
func (l *layout) isHierarchical() bool { return l.leaders.size() > 1 && l.maxPerHost > 1 }

// A tree is a k-nomial tree over a subgroup. At the lowest level each member is a range of its own, and each level
// joins radix consecutive ranges into one. One member, the owner, stands for a range at the level above.
// Since ranges are consecutive whatever the root is, a reduction keeps the order of the ranks.
type tree struct {
	subgroup
	root  int // an index into the subgroup
	radix int
}

// owner returns the owner of the span members from first on: the root if it is among them, and else the first.
func (t tree) owner(first, span int) int {
	if first <= t.root && t.root < first+span {
		return t.root
	}
	return first
}

// radixFor chooses a tree for a message. A tiny one gets a flat tree, since the number of levels is what takes time,
// above all where ranks share CPUs.
func radixFor(bytes int) (radix int, algorithm string) {
	if bytes <= tinySize {
		return 32, "tree of radix 32"
	}
	return 2, "binomial tree"
}
