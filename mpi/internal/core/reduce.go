package core

import (
	"errors"
	"fmt"
	"slices"
)

// This file holds the step that all reductions share, and Reduce, ReduceScatter and Scan.
//
// Every reduction combines the ranks in their order, so an operator need not commute. Its algorithm depends only on
// sizes and on the layout, so floating-point results are the same from run to run.

// A Reduction is the arguments of a collective that combines data. In and Out may be the same.
type Reduction struct {
	In, Out []byte
	Type    Type
	Op      Op
}

func (r *Reduction) count() int { return len(r.In) / r.Type.Size }

// requireOut requires that Out is as long as In, and is either In itself or apart from it.
func (c *communicator) requireOut(r *Reduction) bool {
	sameLength := c.require(len(r.Out) == len(r.In), func() error {
		outCount := len(r.Out) / r.Type.Size
		return fmt.Errorf("in has %d elements and out has %d; they must have the same", r.count(), outCount)
	})
	return sameLength && c.require(!overlap(r.In, r.Out) || &r.In[0] == &r.Out[0], func() error {
		return errors.New("in and out overlap; they must be the same, or apart")
	})
}

// recvCombine sets dst to local combined with what a comm rank sends, with the lower rank's data on the left.
// It also waits for the pending steps. A send that is among them must not be from dst.
func (c *communicator) recvCombine(from int, dst, local []byte, op Op) {
	f := fusedOp{op: op, operand: local, operandIsLeft: from > c.commRank}
	if c.tryCombineInline(from, dst, &f) {
		return
	}
	if partAlignment%c.element.Size == 0 {
		c.postStep(roleRecv, from, dst, f)
		c.waitSteps()
		return
	}
	// A part of the message could end inside an element, so the whole message is received first.
	c.unfusedBuffer = slices.Grow(c.unfusedBuffer[:0], len(dst))
	remote := c.unfusedBuffer[:len(dst)]
	c.recvFrom(from, remote)
	c.waitSteps()
	if c.failure == nil {
		f.apply(dst, remote, 0, c.element.Size)
	}
}

// tryCombineInline is the fast path of recvCombine, for a message that fits in its header's cache line. It combines the
// sender's next record straight from its ring, if that is the expected message. If it reports false, it has taken
// nothing.
func (c *communicator) tryCombineInline(from int, dst []byte, f *fusedOp) bool {
	p := c.peers[c.members[from]]
	isInline := len(dst) > 0 && len(dst) <= maxInline
	if !isInline || c.failure != nil || len(c.pending) > 0 || !c.mayPeek(p) || c.callCtx.Err() != nil {
		return false
	}
	h, record := c.peek(p)
	if h == nil || h.commID != c.id || h.call != c.call {
		return false
	}
	if h.tag != c.root || h.typeID != c.element.ID || h.size != int64(len(dst)) {
		return false
	}
	f.apply(dst, record[headerSize:][:len(dst)], 0, c.element.Size)
	c.takePeeked(p, h.size)
	return true
}

// treeReduce leaves the result in the root's out. Other ranks use their out for partial results, or a scratch buffer
// if out is nil.
//
// At each level, a rank that does not own its range sends its sum to the owner, and is done. The owner takes in the
// other ranges from the nearest outwards, so that its sum always covers consecutive ranks.
func (c *communicator) treeReduce(t tree, in, out []byte, op Op) {
	sum := in
	for childSpan := 1; childSpan < t.size(); childSpan *= t.radix {
		span := childSpan * t.radix
		first := t.self / span * span
		if parent := t.owner(first, span); parent != t.self {
			c.sendTo(t.at(parent), sum)
			c.waitSteps()
			return
		}
		if out == nil {
			out = c.scratchBuffer(scratchPartial, len(in))
		}
		own := t.self / childSpan * childSpan
		for child := own - childSpan; child >= first; child -= childSpan {
			c.recvCombine(t.at(child), out, sum, op)
			sum = out
		}
		for child := own + childSpan; child < min(first+span, t.size()); child += childSpan {
			c.recvCombine(t.at(child), out, sum, op)
			sum = out
		}
	}
	copyIfApart(out, sum)
}

// Reduce combines all ranks' In into the root's Out. Out is used on the root alone.
func (c *Comm) Reduce(r *Reduction, root int) error {
	return c.runCollective(callReduce, root, r.Type, r.count(), func() {
		if !c.requireRoot(root) {
			return
		}
		var out []byte
		if root == c.commRank {
			if !c.requireOut(r) {
				return
			}
			out = r.Out
		}
		radix, algorithm := radixFor(len(r.In))
		c.logAlgorithm(algorithm, len(r.In))
		c.treeReduce(tree{c.all, root, radix}, r.In, out, r.Op)
	})
}

// ReduceScatter gives each rank its block of the result. Out may lie anywhere in In.
func (c *Comm) ReduceScatter(r *Reduction, counts []int) error {
	return c.runCollective(callReduceScatter, noRoot, r.Type, r.count(), func() {
		in, ok := c.divide(sideIn, r.In, counts, true, 0)
		if !ok || !c.requireLength("out", r.Out, len(in.at(c.commRank))) {
			return
		}
		if len(r.In) < largeSize {
			c.logAlgorithm("a reduction, then a scatter", len(r.In))
			radix, _ := radixFor(len(r.In))
			result := blocks{data: c.scratchBuffer(scratchResult, len(r.In)), offsets: in.offsets}
			c.treeReduce(tree{c.all, 0, radix}, r.In, result.data, r.Op)
			c.scatter(result, r.Out, 0)
			return
		}
		c.logAlgorithm("a binomial tree for each block", len(r.In))
		result := c.scratchBuffer(scratchResult, len(r.Out)) // Out may overlap blocks that are still to be reduced.
		for root := range c.members {
			if root == c.commRank {
				c.treeReduce(tree{c.all, root, 2}, in.at(root), result, r.Op)
			} else {
				c.treeReduce(tree{c.all, root, 2}, in.at(root), nil, r.Op)
			}
		}
		copy(r.Out, result)
	})
}

// Scan gives each rank the result for the ranks up to itself.
//
// In each turn a rank sends its sum to the rank that is distance above it, and takes in that of the rank as far below.
// Its sum then covers twice as many ranks.
func (c *Comm) Scan(r *Reduction) error {
	return c.runCollective(callScan, noRoot, r.Type, r.count(), func() {
		if !c.requireOut(r) {
			return
		}
		c.logAlgorithm("recursive doubling", len(r.In))
		sum := r.In
		for distance := 1; distance < len(c.members); distance *= 2 {
			from, to := c.commRank-distance, c.commRank+distance
			next := r.Out
			if to < len(c.members) {
				if overlap(sum, r.Out) { // The new sum must not overwrite the one that is being sent.
					next = c.scratchBuffer(scratchPartial, len(sum))
				}
				c.sendTo(to, sum)
			}
			if from >= 0 {
				c.recvCombine(from, next, sum, r.Op)
				sum = next
			} else if to < len(c.members) {
				c.waitSteps()
			}
		}
		copyIfApart(r.Out, sum)
	})
}
