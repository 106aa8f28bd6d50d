package core

import (
	"fmt"
	"slices"
)

// This file holds the collectives that only move data: Bcast, Gather, Scatter, Allgather and Alltoall.

// A Transfer is the arguments of a collective that only moves data.
type Transfer struct {
	In, Out []byte
	// With Varies, the call is the v form, and these give the elements of each rank's block of In and of Out.
	InCounts, OutCounts []int
	Varies              bool
	Type                Type
}

// kindAndCount returns what identifies the call. block is one rank's block, whose size all ranks must agree on, except
// in the v form.
func (t *Transfer) kindAndCount(plain, varying callKind, block []byte) (callKind, int) {
	if t.Varies {
		return varying, 0
	}
	return plain, len(block) / t.Type.Size
}

// blocks are a buffer that has one block for each comm rank.
type blocks struct {
	data      []byte
	blockSize int   // used if offsets is nil
	offsets   []int // where each block starts, and where the last one ends
}

func (b blocks) at(commRank int) []byte {
	if b.offsets == nil {
		return b.data[commRank*b.blockSize:][:b.blockSize]
	}
	return b.data[b.offsets[commRank]:b.offsets[commRank+1]]
}

// A side is one of a collective's two buffers.
type side int

const (
	sideIn side = iota
	sideOut
)

func (s side) name() string {
	if s == sideIn {
		return "in"
	}
	return "out"
}

// divide cuts a buffer into blocks of counts elements if they vary, and else of blockSize bytes. If the blocks do not
// add up to the buffer, it fails the collective and reports false.
func (c *communicator) divide(s side, data []byte, counts []int, varies bool, blockSize int) (blocks, bool) {
	if !varies {
		return blocks{data: data, blockSize: blockSize}, c.requireLength(s.name(), data, blockSize*len(c.members))
	}
	offsets := c.offsets[s][:0]
	offsets = append(offsets, 0)
	for _, count := range counts {
		offsets = append(offsets, offsets[len(offsets)-1]+count*c.element.Size)
	}
	c.offsets[s] = offsets
	inRange := len(counts) == len(c.members) && slices.Min(counts) >= 0 && slices.Max(counts) <= len(data)
	ok := c.require(inRange, func() error {
		return fmt.Errorf("the counts for %s must be %d numbers, from 0 to its length", s.name(), len(c.members))
	})
	return blocks{data: data, offsets: offsets}, ok && c.requireLength(s.name(), data, offsets[len(counts)])
}

// forOthers calls post for every other member. Each rank begins with its successor, which spreads the load.
func (c *communicator) forOthers(post func(commRank int)) {
	for distance := 1; distance < len(c.members); distance++ {
		post((c.commRank + distance) % len(c.members))
		c.throttle()
	}
}

// Bcast copies the root's data to all ranks.
func (c *Comm) Bcast(data []byte, element Type, root int) error {
	return c.runCollective(callBcast, root, element, len(data)/element.Size, func() {
		if c.requireRoot(root) {
			c.bcast(data, root)
		}
	})
}

// bcast uses one tree, or in a hierarchy three: on the root's host, between the leaders, and on each other host.
func (c *communicator) bcast(data []byte, root int) {
	radix, algorithm := radixFor(len(data))
	if !c.isHierarchical() {
		c.logAlgorithm(algorithm, len(data))
		c.treeBcast(tree{c.all, root, radix}, data)
		return
	}
	c.logAlgorithm("a tree between hosts, and one on each host", len(data))
	rootHost, rootIsLeader := slices.BinarySearch(c.leaders.commRanks, int32(root))
	if !rootIsLeader {
		rootHost--
	}
	onRootHost := c.local.at(0) == c.leaders.at(rootHost)
	if onRootHost {
		c.treeBcast(tree{c.local, root - c.local.at(0), radix}, data)
	}
	if c.leaders.self >= 0 {
		c.treeBcast(tree{c.leaders, rootHost, 2}, data)
	}
	if !onRootHost {
		c.treeBcast(tree{c.local, 0, radix}, data)
	}
}

// treeBcast climbs to the first level at which another member owns this rank's range, and receives from that member.
// It then sends to the owners of the other ranges at each level below, the largest first.
func (c *communicator) treeBcast(t tree, data []byte) {
	owned := 1 // the span of the largest range that this rank owns
	for ; owned < t.size(); owned *= t.radix {
		span := owned * t.radix
		if parent := t.owner(t.self/span*span, span); parent != t.self {
			c.recvFrom(t.at(parent), data)
			c.waitSteps()
			break
		}
	}
	for span := owned; span > 1; span /= t.radix {
		childSpan := span / t.radix
		first := t.self / span * span
		for child := first; child < min(first+span, t.size()); child += childSpan {
			if child != t.self/childSpan*childSpan {
				c.sendTo(t.at(child), data)
			}
		}
	}
	c.waitSteps()
}

// Gather puts each rank's In into its block of the root's Out. Out and OutCounts are used on the root alone.
func (c *Comm) Gather(t *Transfer, root int) error {
	kind, count := t.kindAndCount(callGather, callGatherv, t.In)
	return c.runCollective(kind, root, t.Type, count, func() {
		var out blocks
		ok := c.requireRoot(root)
		if ok && root == c.commRank {
			out, ok = c.divide(sideOut, t.Out, t.OutCounts, t.Varies, len(t.In))
			ok = ok && c.requireLength("in", t.In, len(out.at(root)))
		}
		if ok {
			c.logAlgorithm("direct", len(t.In))
			c.gather(t.In, out, root)
		}
	})
}

func (c *communicator) gather(in []byte, out blocks, root int) {
	if root != c.commRank {
		c.sendTo(root, in)
	} else {
		copyIfApart(out.at(root), in)
		c.forOthers(func(from int) { c.recvFrom(from, out.at(from)) })
	}
	c.waitSteps()
}

// Scatter puts each block of the root's In into that rank's Out. In and InCounts are used on the root alone.
func (c *Comm) Scatter(t *Transfer, root int) error {
	kind, count := t.kindAndCount(callScatter, callScatterv, t.Out)
	return c.runCollective(kind, root, t.Type, count, func() {
		var in blocks
		ok := c.requireRoot(root)
		if ok && root == c.commRank {
			in, ok = c.divide(sideIn, t.In, t.InCounts, t.Varies, len(t.Out))
			ok = ok && c.requireLength("out", t.Out, len(in.at(root)))
		}
		if ok {
			c.logAlgorithm("direct", len(t.Out))
			c.scatter(in, t.Out, root)
		}
	})
}

func (c *communicator) scatter(in blocks, out []byte, root int) {
	if root != c.commRank {
		c.recvFrom(root, out)
		c.waitSteps()
		return
	}
	c.forOthers(func(to int) { c.sendTo(to, in.at(to)) })
	c.waitSteps()
	copyIfApart(out, in.at(root)) // This comes last, since out may overlap blocks that were being sent.
}

// Allgather puts each rank's In into its block of every rank's Out.
func (c *Comm) Allgather(t *Transfer) error {
	kind, count := t.kindAndCount(callAllgather, callAllgatherv, t.In)
	return c.runCollective(kind, noRoot, t.Type, count, func() {
		out, ok := c.divide(sideOut, t.Out, t.OutCounts, t.Varies, len(t.In))
		if ok && c.requireLength("in", t.In, len(out.at(c.commRank))) {
			copyIfApart(out.at(c.commRank), t.In)
			c.allgather(out)
		}
	})
}

// allgather fills in the other ranks' blocks. This rank's own must be there already.
func (c *communicator) allgather(all blocks) {
	n := len(c.members)
	if len(all.data) < largeSize && n > 2 {
		c.logAlgorithm("a gather, then a broadcast", len(all.data))
		c.gather(all.at(c.commRank), all, 0)
		radix, _ := radixFor(len(all.data))
		c.treeBcast(tree{c.all, 0, radix}, all.data)
		return
	}
	// In each turn, a rank passes on to the right the block that it last got from the left.
	c.logAlgorithm("ring", len(all.data))
	left, right := (c.commRank+n-1)%n, (c.commRank+1)%n
	for turn := range n - 1 {
		c.recvFrom(left, all.at((c.commRank+n-1-turn)%n))
		c.sendTo(right, all.at((c.commRank+n-turn)%n))
		c.waitSteps()
	}
}

// Alltoall sends block j of rank i's In to block i of rank j's Out. In and Out may overlap.
func (c *Comm) Alltoall(t *Transfer) error {
	n := len(c.members)
	blockSize := len(t.In) / t.Type.Size / n * t.Type.Size
	kind, count := t.kindAndCount(callAlltoall, callAlltoallv, t.In[:blockSize])
	return c.runCollective(kind, noRoot, t.Type, count, func() {
		isEven := c.require(t.Varies || blockSize*n == len(t.In), func() error {
			return fmt.Errorf("in has %d elements, which %d ranks cannot share evenly", len(t.In)/t.Type.Size, n)
		})
		if !isEven {
			return
		}
		in, okIn := c.divide(sideIn, t.In, t.InCounts, t.Varies, blockSize)
		out, okOut := c.divide(sideOut, t.Out, t.OutCounts, t.Varies, blockSize)
		if !okIn || !okOut || !c.requireLength("this rank's part of out", out.at(c.commRank), len(in.at(c.commRank))) {
			return
		}
		if overlap(t.In, t.Out) {
			in.data = c.scratchBuffer(scratchPartial, len(t.In))
			copy(in.data, t.In)
		}
		// Ranks need not agree on this choice, since both algorithms take their peers in the same order.
		pairwise := blockSize >= largeSize
		if pairwise {
			c.logAlgorithm("pairwise exchanges", len(t.In))
		} else {
			c.logAlgorithm("many exchanges at once", len(t.In))
		}
		copy(out.at(c.commRank), in.at(c.commRank))
		c.forOthers(func(to int) {
			from := (2*c.commRank + n - to) % n // It is as far below this rank as to is above.
			c.recvFrom(from, out.at(from))
			c.sendTo(to, in.at(to))
			if pairwise {
				c.waitSteps()
			}
		})
		c.waitSteps()
	})
}
