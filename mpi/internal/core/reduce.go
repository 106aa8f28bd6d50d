package core

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"unsafe"
)

// Every algorithm here combines ranks in their order, so an operator need not commute,
// and is chosen by sizes and the layout alone, so that results repeat.

// The sizes at which algorithms change.
const (
	tiny  = 1 << 10
	large = 128 << 10
)

// A Reduction is the arguments of one. In and Out may be the same.
type Reduction struct {
	In, Out []byte
	Type    Type
	Op      Op
}

func (r *Reduction) count() int { return len(r.In) / r.Type.Size }

// fits requires that Out is as long as In, and is In or apart from it.
func (g *group) fits(r *Reduction) bool {
	return g.require(len(r.Out) == len(r.In), func() error {
		return fmt.Errorf("in has %d elements and out has %d; they must have the same", r.count(), len(r.Out)/r.Type.Size)
	}) && g.require(!overlap(r.In, r.Out) || &r.In[0] == &r.Out[0], func() error { return errors.New("in and out overlap; they must be the same, or apart") })
}

func (g *group) isPlace(root int) bool {
	return g.require(root >= 0 && root < len(g.members), func() error {
		return fmt.Errorf("there is no root %d: the communicator has ranks 0 to %d", root, len(g.members)-1)
	})
}

// combine sets dst to own combined with what a place sends, and settles. If to is not negative, it sends meanwhile, from bytes that are not dst's.
func (g *group) combine(from int, dst, own []byte, op Op, to int, sent []byte) {
	f, into := fold{op, own, from > g.place}, dst
	fuses := grain%g.element.Size == 0
	if to >= 0 { // first, so that it is on its way meanwhile
		g.give(to, sent)
	}
	if g.foldAtOnce(from, dst, &f) {
		return
	}
	if fuses {
		g.step(receives, from, dst, f)
	} else {
		g.odd = slices.Grow(g.odd[:0], len(dst))
		into = g.odd[:len(dst)]
		g.get(from, into)
	}
	if g.settle(); !fuses && g.failure == nil {
		f.apply(dst, into, 0, g.element.Size)
	}
}

// A tree joins radix blocks of neighbours at each level. A block's owner is the root if that is in it, and else its first.
type tree struct {
	team
	root, radix int
}

func (t tree) owner(first, span int) int {
	if first <= t.root && t.root < first+span {
		return t.root
	}
	return first
}

// reduce leaves the result in the root's out. The others use theirs for partial results, and if it is nil, scratch.
func (g *group) reduce(t tree, in, out []byte, op Op) {
	sum := in
	for span := 1; span < t.size(); span *= t.radix {
		wide := span * t.radix
		first := t.own / wide * wide
		if parent := t.owner(first, wide); parent != t.own {
			g.give(t.at(parent), sum)
			g.settle()
			return
		}
		if out == nil {
			out = g.room(0, len(in))
		}
		own := t.own / span * span
		for child := own - span; child >= first; child -= span {
			g.combine(t.at(child), out, sum, op, -1, nil)
			sum = out
		}
		for child := own + span; child < min(first+wide, t.size()); child += span {
			g.combine(t.at(child), out, sum, op, -1, nil)
			sum = out
		}
	}
	move(out, sum)
}

// move spares the copy of bytes onto themselves.
func move(dst, src []byte) {
	if unsafe.SliceData(dst) != unsafe.SliceData(src) {
		copy(dst, src)
	}
}

// radixFor is wide for tiny messages: that takes fewer turns, which is what counts where ranks share CPUs.
func radixFor(bytes int) (radix int, name string) {
	if bytes <= tiny {
		return 32, "tree of radix 32"
	}
	return 2, "binomial tree"
}

// Reduce needs Out on the root alone.
func (c *Comm) Reduce(r *Reduction, root int) error {
	return c.run(callReduce, root, r.Type, r.count(), func() {
		if !c.isPlace(root) || root == c.place && !c.fits(r) {
			return
		}
		radix, name := radixFor(len(r.In))
		if c.choose(name, len(r.In)); root == c.place {
			c.reduce(tree{c.all, root, radix}, r.In, r.Out, r.Op)
		} else {
			c.reduce(tree{c.all, root, radix}, r.In, nil, r.Op)
		}
	})
}

// Barrier is a reduction of nothing.
func (c *Comm) Barrier() error {
	return c.run(callBarrier, noRoot, Type{Size: 1}, 0, func() { c.allreduce(nil, nil, nil) })
}

// Allreduce gives all ranks the same bytes.
func (c *Comm) Allreduce(r *Reduction) error {
	return c.run(callAllreduce, noRoot, r.Type, r.count(), func() {
		if c.fits(r) {
			c.allreduce(r.In, r.Out, r.Op)
		}
	})
}

func (g *group) allreduce(in, out []byte, op Op) {
	const few = 4
	switch {
	case len(in) <= tiny && g.widest > few || len(in) < large && g.spansHosts():
		g.choose("a tree on each host, and recursive doubling between hosts", len(in))
		radix, _ := radixFor(len(in))
		if g.reduce(tree{g.local, 0, radix}, in, out, op); g.leaders.own >= 0 {
			g.butterfly(g.leaders, out, out, op, false)
		}
		g.spreadDown(tree{g.local, 0, radix}, out)
	case len(in) < large && (len(in) <= 8*tiny || len(g.members) <= 2):
		g.choose("recursive doubling", len(in))
		g.butterfly(g.all, in, out, op, false)
	default:
		g.choose("recursive halving, then doubling", len(in))
		g.butterfly(g.all, in, out, op, true)
	}
}

// butterfly is an allreduce in a team. To leave a power of two, some ranks first give their part to a neighbour.
func (g *group) butterfly(t team, in, out []byte, op Op, halves bool) {
	width := 1 << (bits.Len(uint(t.size())) - 1)
	extra, own := t.size()-width, t.own/2
	switch {
	case t.own >= 2*extra:
		own = t.own - extra
	case t.own%2 == 1:
		g.give(t.at(t.own-1), in)
		g.settle()
		g.get(t.at(t.own-1), out)
		g.settle()
		return
	default:
		g.combine(t.at(t.own+1), out, in, op, -1, nil)
		in = out
	}
	if w := (wing{t, own, width, extra}); halves && width > 1 {
		g.halve(w, 1, in, out, op)
	} else {
		g.double(w, in, out, op)
	}
	if t.own < 2*extra {
		g.give(t.at(t.own+1), out)
		g.settle()
	}
}

// A wing is the ranks of a team that take part in its butterfly.
type wing struct {
	team
	index, width, extra int
}

func (w wing) partner(mask int) int {
	other := w.index ^ mask
	return w.at(other + min(other, w.extra))
}

// double writes each round's sum beside the last, which is still being sent.
func (g *group) double(w wing, sum, out []byte, op Op) {
	for mask := 1; mask < w.width; mask *= 2 {
		next := out
		if overlap(sum, out) {
			next = g.room(0, len(out))
		}
		g.combine(w.partner(mask), next, sum, op, w.partner(mask), sum)
		sum = next
	}
	move(out, sum)
}

// halve has each of two partners sum one half, with the others of its wing, and then swaps the halves.
func (g *group) halve(w wing, mask int, in, out []byte, op Op) {
	if mask == w.width {
		return
	}
	middle, partner := len(in)/g.element.Size/2*g.element.Size, w.partner(mask)
	ownIn, ownOut, theirIn, theirOut := in[:middle], out[:middle], in[middle:], out[middle:]
	if w.index&mask != 0 {
		ownIn, ownOut, theirIn, theirOut = theirIn, theirOut, ownIn, ownOut
	}
	g.combine(partner, ownOut, ownIn, op, partner, theirIn)
	g.halve(w, 2*mask, ownOut, ownOut, op)
	g.get(partner, theirOut)
	g.give(partner, ownOut)
	g.settle()
}

// ReduceScatter gives each rank its block of the result. Out may lie anywhere in In.
func (c *Comm) ReduceScatter(r *Reduction, counts []int) error {
	return c.run(callReduceScatter, noRoot, r.Type, r.count(), func() {
		in, ok := c.blocksOf("in", r.In, counts, true, 0)
		if !ok || !c.holds("out", r.Out, len(in.at(c.place))) {
			return
		}
		if len(r.In) < large {
			c.choose("a reduction, then a scatter", len(r.In))
			radix, _ := radixFor(len(r.In))
			in.data = c.room(1, len(r.In))
			c.reduce(tree{c.all, 0, radix}, r.In, in.data, r.Op)
			c.scatter(in, r.Out, 0)
			return
		}
		c.choose("a binomial tree for each block", len(r.In))
		own := c.room(1, len(r.Out))
		for root := range c.members {
			if root == c.place {
				c.reduce(tree{c.all, root, 2}, in.at(root), own, r.Op)
			} else {
				c.reduce(tree{c.all, root, 2}, in.at(root), nil, r.Op)
			}
		}
		copy(r.Out, own)
	})
}

// Scan gives each rank the result for the ranks up to itself.
func (c *Comm) Scan(r *Reduction) error {
	return c.run(callScan, noRoot, r.Type, r.count(), func() {
		if !c.fits(r) {
			return
		}
		c.choose("recursive doubling", len(r.In))
		sum := r.In
		for distance := 1; distance < len(c.members); distance *= 2 {
			to, next := c.place+distance, r.Out
			if to >= len(c.members) {
				to = -1
			} else if overlap(sum, r.Out) {
				next = c.room(0, len(sum))
			}
			if c.place >= distance {
				c.combine(c.place-distance, next, sum, r.Op, to, sum)
				sum = next
			} else if to >= 0 {
				c.give(to, sum)
				c.settle()
			}
		}
		move(r.Out, sum)
	})
}
