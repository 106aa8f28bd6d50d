package core

import (
	"fmt"
	"slices"
)

// blocks are a buffer with a part for each place.
type blocks struct {
	data    []byte
	each    int
	offsets []int // if the parts differ
}

func (b blocks) at(place int) []byte {
	if b.offsets == nil {
		return b.data[place*b.each:][:b.each]
	}
	return b.data[b.offsets[place]:b.offsets[place+1]]
}

// A Transfer is the arguments of a collective that only moves data. With Varies, counts give the parts of In and of Out that have one for each rank.
type Transfer struct {
	In, Out             []byte
	InCounts, OutCounts []int
	Varies              bool
	Type                Type
}

// id returns the kind of call, and its count, given the buffer that has one part.
func (t *Transfer) id(plain callKind, part []byte) (callKind, int) {
	if t.Varies {
		return plain + 1, 0
	}
	return plain, len(part) / t.Type.Size
}

func (g *group) holds(name string, data []byte, bytes int) bool {
	return g.require(len(data) == bytes, func() error {
		return fmt.Errorf("%s has %d elements, and must have %d", name, len(data)/g.element.Size, bytes/g.element.Size)
	})
}

// blocksOf divides a buffer by counts if they vary, and else into parts of so many bytes each.
func (g *group) blocksOf(name string, data []byte, counts []int, vary bool, each int) (blocks, bool) {
	if !vary {
		return blocks{data: data, each: each}, g.holds(name, data, each*len(g.members))
	}
	which := slices.Index([]string{"in", "out"}, name)
	offsets := g.offsets[which][:0]
	offsets = append(offsets, 0)
	for _, count := range counts {
		offsets = append(offsets, offsets[len(offsets)-1]+count*g.element.Size)
	}
	g.offsets[which] = offsets
	return blocks{data: data, offsets: offsets}, g.require(len(counts) == len(g.members) && slices.Min(counts) >= 0 && slices.Max(counts) <= len(data), func() error {
		return fmt.Errorf("the counts for %s must be %d numbers, from 0 to its length", name, len(g.members))
	}) && g.holds(name, data, offsets[len(counts)])
}

// spreadDown is a broadcast in a tree.
func (g *group) spreadDown(t tree, data []byte) {
	span := 1
	for ; span < t.size(); span *= t.radix {
		wide := span * t.radix
		if parent := t.owner(t.own/wide*wide, wide); parent != t.own {
			g.get(t.at(parent), data)
			g.settle()
			break
		}
	}
	for wide := span; wide > 1; wide /= t.radix {
		span, first := wide/t.radix, t.own/wide*wide
		for child := first; child < min(first+wide, t.size()); child += span {
			if child != t.own/span*span {
				g.give(t.at(child), data)
			}
		}
	}
	g.settle()
}

// Bcast copies the root's data to all.
func (c *Comm) Bcast(data []byte, element Type, root int) error {
	return c.run(callBcast, root, element, len(data)/element.Size, func() {
		if c.isPlace(root) {
			c.bcast(data, root)
		}
	})
}

func (g *group) bcast(data []byte, root int) {
	radix, name := radixFor(len(data))
	if !g.spansHosts() {
		g.choose(name, len(data))
		g.spreadDown(tree{g.all, root, radix}, data)
		return
	}
	g.choose("a tree between hosts, and one on each host", len(data))
	host, leads := slices.BinarySearch(g.leaders.places, int32(root))
	if !leads {
		host--
	}
	if g.local.at(0) == g.leaders.at(host) {
		g.spreadDown(tree{g.local, root - g.local.at(0), radix}, data)
	}
	if g.leaders.own >= 0 {
		g.spreadDown(tree{g.leaders, host, 2}, data)
	}
	if g.local.at(0) != g.leaders.at(host) {
		g.spreadDown(tree{g.local, 0, radix}, data)
	}
}

// Gather needs Out and its counts on the root alone.
func (c *Comm) Gather(t *Transfer, root int) error {
	kind, count := t.id(callGather, t.In)
	return c.run(kind, root, t.Type, count, func() {
		out, ok := blocks{}, c.isPlace(root)
		if ok && root == c.place {
			out, ok = c.blocksOf("out", t.Out, t.OutCounts, t.Varies, len(t.In))
			ok = ok && c.holds("in", t.In, len(out.at(root)))
		}
		if ok {
			c.choose("direct", len(t.In))
			c.gather(t.In, out, root)
		}
	})
}

func (g *group) gather(in []byte, out blocks, root int) {
	if root != g.place {
		g.give(root, in)
	} else {
		move(out.at(root), in)
		g.forOthers(func(place int) { g.get(place, out.at(place)) })
	}
	g.settle()
}

func (g *group) forOthers(step func(place int)) {
	for distance := 1; distance < len(g.members); distance++ {
		step((g.place + distance) % len(g.members))
		g.throttle()
	}
}

// Scatter needs In and its counts on the root alone.
func (c *Comm) Scatter(t *Transfer, root int) error {
	kind, count := t.id(callScatter, t.Out)
	return c.run(kind, root, t.Type, count, func() {
		in, ok := blocks{}, c.isPlace(root)
		if ok && root == c.place {
			in, ok = c.blocksOf("in", t.In, t.InCounts, t.Varies, len(t.Out))
			ok = ok && c.holds("out", t.Out, len(in.at(root)))
		}
		if ok {
			c.choose("direct", len(t.Out))
			c.scatter(in, t.Out, root)
		}
	})
}

func (g *group) scatter(in blocks, out []byte, root int) {
	if root != g.place {
		g.get(root, out)
		g.settle()
		return
	}
	g.forOthers(func(place int) { g.give(place, in.at(place)) })
	g.settle()
	move(out, in.at(root))
}

// Allgather gives all ranks every rank's In.
func (c *Comm) Allgather(t *Transfer) error {
	kind, count := t.id(callAllgather, t.In)
	return c.run(kind, noRoot, t.Type, count, func() {
		if out, ok := c.blocksOf("out", t.Out, t.OutCounts, t.Varies, len(t.In)); ok && c.holds("in", t.In, len(out.at(c.place))) {
			move(out.at(c.place), t.In)
			c.allgather(out)
		}
	})
}

func (g *group) allgather(all blocks) {
	n := len(g.members)
	if len(all.data) < large && n > 2 {
		g.choose("a gather, then a broadcast", len(all.data))
		g.gather(all.at(g.place), all, 0)
		radix, _ := radixFor(len(all.data))
		g.spreadDown(tree{g.all, 0, radix}, all.data)
		return
	}
	g.choose("ring", len(all.data))
	for turn := range n - 1 {
		g.get((g.place+n-1)%n, all.at((g.place+n-1-turn)%n))
		g.give((g.place+1)%n, all.at((g.place+n-turn)%n))
		g.settle()
	}
}

// Alltoall gives each rank its part of every rank's In.
func (c *Comm) Alltoall(t *Transfer) error {
	n := len(c.members)
	each := len(t.In) / t.Type.Size / n * t.Type.Size
	kind, count := t.id(callAlltoall, t.In[:each])
	return c.run(kind, noRoot, t.Type, count, func() {
		if !c.require(t.Varies || each*n == len(t.In), func() error {
			return fmt.Errorf("in has %d elements, which %d ranks cannot share evenly", len(t.In)/t.Type.Size, n)
		}) {
			return
		}
		in, okIn := c.blocksOf("in", t.In, t.InCounts, t.Varies, each)
		out, okOut := c.blocksOf("out", t.Out, t.OutCounts, t.Varies, each)
		if !okIn || !okOut || !c.holds("this rank's part of out", out.at(c.place), len(in.at(c.place))) {
			return
		}
		if overlap(t.In, t.Out) {
			in.data = c.room(0, len(t.In))
			copy(in.data, t.In)
		}
		// Ranks need not agree on this, since both ways take their peers in one order.
		inPairs := each >= large
		c.choose(map[bool]string{false: "many exchanges at once", true: "pairwise exchanges"}[inPairs], len(t.In))
		copy(out.at(c.place), in.at(c.place))
		c.forOthers(func(to int) {
			from := (2*c.place + n - to) % n
			c.get(from, out.at(from))
			if c.give(to, in.at(to)); inPairs {
				c.settle()
			}
		})
		c.settle()
	})
}
