package core

import "math/bits"

// This file holds Allreduce, and Barrier, which is an Allreduce of no data.

// Barrier returns once all ranks have called it.
func (c *Comm) Barrier() error {
	return c.runCollective(callBarrier, noRoot, Type{Size: 1}, 0, func() { c.barrier() })
}

func (c *communicator) barrier() { c.allreduce(nil, nil, nil) }

// Allreduce combines all ranks' In, and gives every rank the same bytes in Out.
func (c *Comm) Allreduce(r *Reduction) error {
	return c.runCollective(callAllreduce, noRoot, r.Type, r.count(), func() {
		if c.requireOut(r) {
			c.allreduce(r.In, r.Out, r.Op)
		}
	})
}

// allreduce chooses the algorithm. Small data take the one with the fewest turns, and large data the one that moves
// the fewest bytes.
func (c *communicator) allreduce(in, out []byte, op Op) {
	const fewPerHost = 4
	switch {
	case len(in) <= tinySize && c.maxPerHost > fewPerHost || len(in) < largeSize && c.isHierarchical():
		c.logAlgorithm("a tree on each host, and recursive doubling between hosts", len(in))
		radix, _ := radixFor(len(in))
		c.treeReduce(tree{c.local, 0, radix}, in, out, op)
		if c.leaders.self >= 0 {
			c.butterfly(c.leaders, out, out, op, useDoubling)
		}
		c.treeBcast(tree{c.local, 0, radix}, out)
	case len(in) < largeSize && (len(in) <= mediumSize || len(c.members) <= 2):
		c.logAlgorithm("recursive doubling", len(in))
		c.butterfly(c.all, in, out, op, useDoubling)
	default:
		c.logAlgorithm("recursive halving, then doubling", len(in))
		c.butterfly(c.all, in, out, op, useHalving)
	}
}

type butterflyAlgorithm int

const (
	useDoubling butterflyAlgorithm = iota
	useHalving
)

// butterfly is an allreduce in a subgroup, by exchanges along each dimension of a hypercube.
//
// A hypercube needs a power of two of ranks. To leave that many, the first ranks form one pair for each extra rank.
// The odd rank of a pair gives its data to the even one, and later gets the result from it.
func (c *communicator) butterfly(s subgroup, in, out []byte, op Op, algorithm butterflyAlgorithm) {
	width := 1 << (bits.Len(uint(s.size())) - 1)
	cube := hypercube{subgroup: s, width: width, pairs: s.size() - width}
	isPaired := s.self < 2*cube.pairs
	switch {
	case !isPaired:
		cube.corner = s.self - cube.pairs
	case s.self%2 == 1:
		c.sendTo(s.at(s.self-1), in)
		c.waitSteps()
		c.recvFrom(s.at(s.self-1), out)
		c.waitSteps()
		return
	default:
		cube.corner = s.self / 2
		c.recvCombine(s.at(s.self+1), out, in, op)
		in = out
	}
	if algorithm == useHalving && width > 1 {
		c.recursiveHalving(cube, 1, in, out, op)
	} else {
		c.recursiveDoubling(cube, in, out, op)
	}
	if isPaired {
		c.sendTo(s.at(s.self+1), out)
		c.waitSteps()
	}
}

// A hypercube is the members of a subgroup that take part in the exchanges of a butterfly.
type hypercube struct {
	subgroup
	corner int // this rank's number among them
	width  int // how many they are, which is a power of two
	pairs  int // the first so many corners each stand for two members
}

// partner returns the comm rank at the corner that differs from this rank's in one bit.
func (h hypercube) partner(bit int) int {
	corner := h.corner ^ bit
	return h.at(corner + min(corner, h.pairs))
}

// recursiveDoubling exchanges the whole sum with a partner in each dimension. The new sum must not overwrite the one
// that is being sent, so it goes into out and a scratch buffer by turns.
func (c *communicator) recursiveDoubling(cube hypercube, sum, out []byte, op Op) {
	for bit := 1; bit < cube.width; bit *= 2 {
		next := out
		if overlap(sum, out) {
			next = c.scratchBuffer(scratchPartial, len(out))
		}
		partner := cube.partner(bit)
		c.sendTo(partner, sum)
		c.recvCombine(partner, next, sum, op)
		sum = next
	}
	copyIfApart(out, sum)
}

// recursiveHalving is Rabenseifner's algorithm. Two partners each take one half of the data, and combine both ranks'
// copies of it. Each reduces its half over the remaining dimensions, and then they exchange the results.
func (c *communicator) recursiveHalving(cube hypercube, bit int, in, out []byte, op Op) {
	if bit == cube.width {
		return
	}
	middle := len(in) / c.element.Size / 2 * c.element.Size
	ownIn, theirIn := in[:middle], in[middle:]
	ownOut, theirOut := out[:middle], out[middle:]
	if cube.corner&bit != 0 {
		ownIn, theirIn = theirIn, ownIn
		ownOut, theirOut = theirOut, ownOut
	}
	partner := cube.partner(bit)
	c.sendTo(partner, theirIn)
	c.recvCombine(partner, ownOut, ownIn, op)
	c.recursiveHalving(cube, 2*bit, ownOut, ownOut, op)
	c.recvFrom(partner, theirOut)
	c.sendTo(partner, ownOut)
	c.waitSteps()
}
