package verdict

import (
	"math"
	"slices"
)

// This file holds the wait graph and the searches in it. It knows nothing of MPI.

// A graph says who waits for whom. Its first nodes are the ranks. Further nodes stand for sets of ranks or for
// threads, so that a million ranks in one collective take a million edges and not the square of that.
//
// A graph is built with addNode, addSet and addEdge, and can be searched once it has been sealed.
type graph struct {
	// needs says for each node how many of its proving edges must lead to nodes that go on, before it can go on
	// itself. 0 is a node that may go on by itself, 1 waits for any, and the number of its edges waits for all.
	needs []int32

	edges   []edge    // until it is sealed
	out, in adjacency // afterwards; the edges of in are reversed
}

// never is the needs of a node that will not go on whatever the others do.
const never = math.MaxInt32

// An edge leads from a node that waits to one that it waits for.
type edge struct {
	from, to int32
	use      edgeUse
}

// An edgeUse is a set of things that an edge may be used for.
type edgeUse uint8

const (
	proves  edgeUse = 1 << iota // it counts toward the needs of its node, and so toward a proof
	blames                      // a report may say that the one waits for the other
	guesses                     // nothing shows whom the node waits for, and it might be this one
	hints                       // the call does not strictly need the other, but can be delayed by it
)

// holdsUp reports whether e is a firm wait for one of the marked nodes.
func (e edge) holdsUp(marked []bool) bool { return e.use == proves|blames && marked[e.to] }

// An adjacency lists the edges of each node.
type adjacency struct {
	start []int32 // by node: where its edges begin
	edges []edge
}

func (a adjacency) of(node int32) []edge { return a.edges[a.start[node]:a.start[node+1]] }

func (g *graph) size() int { return len(g.needs) }

func (g *graph) addNode(needs int) int32 {
	g.needs = append(g.needs, int32(needs))
	return int32(len(g.needs) - 1)
}

func (g *graph) addEdge(from, to int32, use edgeUse) { g.edges = append(g.edges, edge{from, to, use}) }

// addSet returns a new node that goes on once as many members have as needs says.
func (g *graph) addSet(needs int, members []int32) int32 {
	node := g.addNode(needs)
	for _, member := range members {
		g.addEdge(node, member, proves|blames)
	}
	return node
}

func (g *graph) seal() {
	g.out = g.sortEdges(func(e edge) edge { return e })
	g.in = g.sortEdges(func(e edge) edge { return edge{from: e.to, to: e.from, use: e.use} })
	g.edges = nil
}

// sortEdges is a stable counting sort of the oriented edges, by the node that they leave. The counts are kept two
// positions to the right. After the prefix sums, start[n+1] is where node n's edges begin. It then serves as the cursor
// for storing them, which leaves it where node n+1's begin.
func (g *graph) sortEdges(orient func(edge) edge) adjacency {
	a := adjacency{start: make([]int32, g.size()+2), edges: make([]edge, len(g.edges))}
	for _, e := range g.edges {
		a.start[orient(e).from+2]++
	}
	for i := 1; i < len(a.start); i++ {
		a.start[i] += a.start[i-1]
	}
	for _, e := range g.edges {
		e = orient(e)
		a.edges[a.start[e.from+1]] = e
		a.start[e.from+1]++
	}
	return a
}

// stuck marks the nodes that cannot go on, even if those for which isFree holds do. This is the elimination that the
// package comment describes: each node that goes on lowers the needs of the nodes that wait for it.
func (g *graph) stuck(isFree func(node int32) bool) []bool {
	needs := slices.Clone(g.needs)
	stuck := make([]bool, g.size())
	var freed []int32
	for n := range int32(g.size()) {
		if needs[n] > 0 && !isFree(n) {
			stuck[n] = true
		} else {
			freed = append(freed, n)
		}
	}
	for i := 0; i < len(freed); i++ {
		for _, e := range g.in.of(freed[i]) {
			waiter := e.to
			if e.use&proves == 0 || !stuck[waiter] {
				continue
			}
			needs[waiter]--
			if needs[waiter] == 0 {
				stuck[waiter] = false
				freed = append(freed, waiter)
			}
		}
	}
	return stuck
}

// flood marks and returns the nodes that can be reached from start without passing one that is already marked.
func (a adjacency) flood(start int32, marked []bool, follow func(edge) bool) []int32 {
	if marked[start] {
		return nil
	}
	marked[start] = true
	found := []int32{start}
	for i := 0; i < len(found); i++ {
		for _, e := range a.of(found[i]) {
			if !marked[e.to] && follow(e) {
				marked[e.to] = true
				found = append(found, e.to)
			}
		}
	}
	return found
}

// reachable marks the nodes that can be reached from starts, by edges that have any of uses.
func (g *graph) reachable(starts []int32, uses edgeUse) []bool {
	marked := make([]bool, g.size())
	for _, start := range starts {
		g.out.flood(start, marked, func(e edge) bool { return e.use&uses != 0 })
	}
	return marked
}

// sinks returns where the waits of some stuck nodes end. Each sink is a strongly connected component with no way out:
// nodes that wait only for each other, or one node that waits for none.
//
// It avoids recursion, which a chain of a million ranks would make too deep. A first pass searches backward from
// each node that no earlier search has found, and calls that node a root. Every sink holds a root, since its nodes can
// be found only from within it. A root outside the sinks leads to a sink's root that comes later, or it would have been
// found from there. So a second pass over the roots, from the last to the first, starts afresh only in the sinks.
func (g *graph) sinks(starts []int32, stuck []bool) (sinks [][]int32) {
	reached := make([]bool, g.size())
	var nodes []int32
	for _, start := range starts {
		nodes = append(nodes, g.out.flood(start, reached, func(e edge) bool { return e.holdsUp(stuck) })...)
	}
	follow := func(e edge) bool { return e.holdsUp(reached) }

	var roots []int32
	found := make([]bool, g.size())
	for _, n := range nodes {
		if g.in.flood(n, found, follow) != nil {
			roots = append(roots, n)
		}
	}

	leadsToSink := make([]bool, g.size())
	inSink := make([]bool, g.size())
	for _, root := range slices.Backward(roots) {
		if g.in.flood(root, leadsToSink, follow) != nil {
			sinks = append(sinks, g.out.flood(root, inSink, follow))
		}
	}
	return sinks
}

// A pathStep is a node as a breadth-first search has reached it.
type pathStep struct {
	node       int32
	previous   int32 // an index into the search's steps, or none
	passedRank bool  // the path has passed a rank other than its start
}

// shortestCycle returns the ranks on a shortest path from start through another rank and back. If there is no such
// path, it returns start alone.
//
// A set such as the senders of a wildcard receive contains start itself, which would give a cycle that explains
// nothing. So the search may visit each node twice: before it has passed another rank, and after.
func (g *graph) shortestCycle(start int32, stuck []bool, isRank func(int32) bool) []int {
	steps := []pathStep{{node: start, previous: none}}
	seenBefore, seenAfter := make([]bool, g.size()), make([]bool, g.size())
	for i := 0; i < len(steps); i++ {
		step := steps[i]
		for _, e := range g.out.of(step.node) {
			next := pathStep{node: e.to, previous: int32(i), passedRank: step.passedRank || isRank(e.to)}
			seen := seenBefore
			if next.passedRank {
				seen = seenAfter
			}
			switch {
			case !e.holdsUp(stuck) || seen[e.to]:
			case e.to != start:
				seen[e.to] = true
				steps = append(steps, next)
			case step.passedRank:
				return ranksOnPath(steps, int32(i), isRank)
			}
		}
	}
	return []int{int(start)}
}

// ranksOnPath returns the ranks on the path that ends with steps[last], from its start on.
func ranksOnPath(steps []pathStep, last int32, isRank func(int32) bool) (ranks []int) {
	for i := last; i != none; i = steps[i].previous {
		if isRank(steps[i].node) {
			ranks = append(ranks, int(steps[i].node))
		}
	}
	slices.Reverse(ranks)
	return ranks
}
