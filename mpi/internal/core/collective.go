package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A callID is what all members' collective must have in common, besides its root and type: its kind, a digest of its size, and its number.
type callID uint64

type callKind uint8

const (
	callBarrier callKind = iota + 1
	callBcast
	callReduce
	callAllreduce
	callGather
	callGatherv
	callScatter
	callScatterv
	callAllgather
	callAllgatherv
	callAlltoall
	callAlltoallv
	callReduceScatter
	callScan
	callDup
	callSplit
)

// names returns a kind's in Go and in C.
func (k callKind) names() (string, string) {
	all := [...][2]string{
		{"an unknown call", "an MPI call"}, {"Barrier", "MPI_Barrier"}, {"Bcast", "MPI_Bcast"}, {"Reduce", "MPI_Reduce"}, {"Allreduce", "MPI_Allreduce"},
		{"Gather", "MPI_Gather"}, {"Gatherv", "MPI_Gatherv"}, {"Scatter", "MPI_Scatter"}, {"Scatterv", "MPI_Scatterv"},
		{"Allgather", "MPI_Allgather"}, {"Allgatherv", "MPI_Allgatherv"}, {"Alltoall", "MPI_Alltoall"}, {"Alltoallv", "MPI_Alltoallv"},
		{"ReduceScatter", "MPI_Reduce_scatter"}, {"Scan", "MPI_Scan"}, {"Dup", "MPI_Comm_dup"}, {"Split", "MPI_Comm_split"},
	}
	return all[int(k)%len(all)][0], all[int(k)%len(all)][1]
}

const sizeBits = 24

func newCallID(kind callKind, count int, number uint64) callID {
	return callID(uint64(kind)<<(32+sizeBits) | uint64(count)%(1<<sizeBits-1)<<32 | uint64(uint32(number)))
}

func (c callID) number() uint32 { return uint32(c) }
func (c callID) kind() callKind { return callKind(c >> (32 + sizeBits)) }

// describe takes the bytes of one of the call's messages, or -1.
func (c callID) describe(root int32, element uint32, bytes int) string {
	name, _ := c.kind().names()
	var details []string
	if count := c >> 32 % (1 << sizeBits); count > 0 && bytes < 1<<sizeBits {
		details = append(details, fmt.Sprintf("%d of %s", count, typeName(element)))
	} else if bytes > 0 {
		details = append(details, fmt.Sprintf("a part of %d bytes of %s", bytes, typeName(element)))
	}
	if root != noRoot {
		details = append(details, fmt.Sprint("root ", root))
	}
	return fmt.Sprintf("%s (%s)", name, strings.Join(append([]string{fmt.Sprint("collective ", c.number())}, details...), ", "))
}

const noRoot = -2

// A collective is the one that a group is in. Once a step of it has failed, the later ones do nothing.
type collective struct {
	busy    bool
	count   uint64 // that have been begun
	call    callID
	root    int32
	element Type
	until   context.Context
	failure error
	pending []*Request
	scratch [2][]byte
	odd     []byte // takes elements that a part of a message could cut in two
	offsets [2][]int
	chosen  choice // the last that was printed
}

type choice struct {
	algorithm string
	call      callID // less its number
}

// run makes a collective of count elements on each rank; 0 if that differs between them.
func (c *Comm) run(kind callKind, root int, element Type, count int, algorithm func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch err := c.usable(); {
	case err != nil:
		return err
	case c.busy:
		return errors.New("another goroutine is in a collective on this communicator; give each its own, with Dup")
	}
	c.count++
	c.busy, c.call, c.root, c.element, c.until = true, newCallID(kind, count, c.count), int32(root), element, c.ctx
	c.noteCollective(kind, root, count*element.Size)
	if len(c.notices) > 0 {
		c.failure = cmp.Or(c.failure, c.fault(&Request{header: header{context: c.id, call: c.call}, group: c.group, rank: c.Rank}))
	}
	if c.failure == nil {
		algorithm()
	}
	c.busy = false
	c.steps++
	if c.failure != nil && !errors.Is(c.failure, ErrRankDead) && !c.closed {
		text := c.failure.Error()
		if !errors.Is(c.failure, ErrMismatch) {
			text = fmt.Sprintf("%s failed on rank %d: %s", c.call.describe(c.root, element.ID, -1), c.place, text)
		}
		c.spread(notice{context: c.id, from: c.call.number(), text: text})
	}
	return c.failure
}

// require fails the collective, on all ranks, over a wrong argument. It reports whether all is well.
func (g *group) require(ok bool, complaint func() error) bool {
	if !ok && g.failure == nil {
		g.failure = complaint()
	}
	return g.failure == nil
}

// choose tells of an algorithm, on the first rank, unless the last collective was the same.
func (g *group) choose(algorithm string, bytes int) {
	if now := (choice{algorithm, g.call >> 32}); g.Verbose != nil && g.place == 0 && now != g.chosen && g.id != finalID {
		g.chosen = now
		name, _ := g.call.kind().names()
		hosts := map[int32]bool{}
		for _, rank := range g.members {
			hosts[g.Hosts[rank]] = true
		}
		_, _ = fmt.Fprintf(g.Verbose, "mpi: %s of %d bytes, on %d ranks and %d hosts: %s\n", name, bytes, len(g.members), len(hosts), algorithm)
	}
}

func (g *group) step(role role, place int, data []byte, f fold) {
	if g.failure != nil {
		return
	}
	r := g.newRequest()
	r.group, r.role, r.rank, r.data, r.size1, r.fold = g, role, int(g.members[place]), data, g.element.Size, f
	r.context, r.call, r.tag, r.element = g.id, g.call, g.root, g.element.ID
	if g.pending = append(g.pending, r); role == receives {
		g.receive(r)
	} else {
		g.send(r)
	}
}

func (g *group) give(place int, data []byte) {
	if g.failure == nil && !g.sendAtOnce(g.members[place], &header{context: g.id, size: int64(len(data)), call: g.call, tag: g.root, element: g.element.ID}, data) {
		g.step(sends, place, data, fold{})
	}
}

func (g *group) get(place int, data []byte) { g.step(receives, place, data, fold{}) }

// foldAtOnce spares a request, for a message of one line that is the next from a rank of this host, and comes within a microsecond or so.
// It reports whether it has taken that. All that is unusual is left to a step.
func (g *group) foldAtOnce(place int, dst []byte, f *fold) bool {
	p, looks := g.peers[g.members[place]], 4000
	switch {
	case len(dst) == 0 || len(dst) > line-headerSize || g.failure != nil || g.closed || g.until.Err() != nil,
		len(g.pending) > 0 || g.active > 0 || len(g.blocked) > 0, // those move only in a step's wait
		p == nil || p.ring == nil || p.into != nil || p.unexpected.head != nil:
		return false
	case g.crowded || g.InProcess:
		looks = 1
	}
	h, record := p.ring.peek(looks)
	if h == nil || h.kind != eager || h.context != g.id || h.call != g.call || h.tag != g.root || h.element != g.element.ID || h.size != int64(len(dst)) {
		return false
	}
	f.apply(dst, record[headerSize:][:len(dst)], 0, g.element.Size)
	p.ring.pass(line)
	g.repay(p, int64(len(dst)))
	g.steps++
	return true
}

// settle waits for the steps that have been begun.
func (g *group) settle() {
	steps, next := g.pending, 0
	err := g.await(g.until, func() bool {
		for g.failure == nil && next < len(steps) && g.isOver(steps[next]) {
			g.failure = steps[next].err
			next++
		}
		return g.failure != nil || next == len(steps)
	}, func() {
		for _, r := range steps[next:] {
			g.watchPeer(r)
			g.failure = cmp.Or(g.failure, r.err)
		}
		g.failure = cmp.Or(g.failure, g.strays())
	})
	if err != nil {
		g.failure = err
	}
	for _, r := range steps {
		if !r.done {
			g.abandon(r, g.failure)
		}
		g.recycle(r)
	}
	g.pending = steps[:0]
}

// throttle bounds the steps that are under way.
func (g *group) throttle() {
	const most = 64
	if len(g.pending) >= most {
		g.settle()
	}
}

// room returns one of two buffers that last from call to call.
func (g *group) room(which, size int) []byte {
	g.scratch[which] = slices.Grow(g.scratch[which][:0], size)
	return g.scratch[which][:size]
}

// A team is some places of a group, in rising order.
type team struct {
	places []int32
	own    int // an index into places; -1 if this rank is not among them
}

func (t team) size() int    { return len(t.places) }
func (t team) at(i int) int { return int(t.places[i]) }

// A layout is how a group lies on hosts. Only neighbours in rank order count as sharing one, so that reductions keep that order.
type layout struct {
	all, local, leaders team
	widest              int // the most ranks on one host
}

func (g *group) findLayout() layout {
	l := layout{all: team{make([]int32, len(g.members)), g.place}, leaders: team{own: -1}}
	first := 0
	for place := range g.members {
		if l.all.places[place] = int32(place); place+1 < len(g.members) && g.Hosts[g.members[place+1]] == g.Hosts[g.members[place]] {
			continue
		}
		if first <= g.place && g.place <= place {
			l.local = team{l.all.places[first : place+1], g.place - first}
		}
		if first == g.place {
			l.leaders.own = l.leaders.size()
		}
		l.leaders.places, l.widest, first = append(l.leaders.places, int32(first)), max(l.widest, place+1-first), place+1
	}
	return l
}

// spansHosts reports whether it pays to work within each host first.
func (l *layout) spansHosts() bool { return l.leaders.size() > 1 && l.widest > 1 }
