package diagnose

import "slices"

// A graph says who waits for whom. Its first nodes are the ranks. Further nodes
// stand for sets of them, so that a million ranks in one collective take a million edges.
type graph struct {
	needs   []int32 // by node: how many of the nodes that it has a proving edge to must go on, before it can
	edges   []edge
	out, in adjacency // once sealed
}

type edge struct {
	from, to int32
	use      use
}

// A use is what an edge may be used for.
type use uint8

const (
	proves  use = 1 << iota // that a rank is stuck
	blames                  // to say whom it waits for
	guesses                 // to find whom it may be waiting for
	hints                   // its call is matched, but needs the other to take part
)

// never is the needs of a node that will not go on.
const never = 1<<31 - 1

// An adjacency is the edges of each node.
type adjacency struct {
	start []int32
	edges []edge
}

func (a adjacency) of(node int32) []edge { return a.edges[a.start[node]:a.start[node+1]] }

func (g *graph) node(needs int) int32 {
	g.needs = append(g.needs, int32(needs))
	return int32(len(g.needs) - 1)
}

func (g *graph) link(from, to int32, use use) { g.edges = append(g.edges, edge{from, to, use}) }

// set returns a node that goes on once so many of members have.
func (g *graph) set(needs int, members []int32) int32 {
	node := g.node(needs)
	for _, member := range members {
		g.link(node, member, proves|blames)
	}
	return node
}

// seal sorts the edges by node. Those of in are turned round.
func (g *graph) seal() {
	g.out = g.sorted(func(e edge) edge { return e })
	g.in = g.sorted(func(e edge) edge { return edge{e.to, e.from, e.use} })
	g.edges = nil
}

func (g *graph) sorted(turn func(edge) edge) adjacency {
	a := adjacency{make([]int32, len(g.needs)+2), make([]edge, len(g.edges))}
	for _, e := range g.edges {
		a.start[turn(e).from+2]++
	}
	for i := 1; i < len(a.start); i++ {
		a.start[i] += a.start[i-1]
	}
	for _, e := range g.edges {
		e = turn(e)
		a.edges[a.start[e.from+1]] = e
		a.start[e.from+1]++
	}
	return a
}

// stuck returns the nodes that cannot go on, if those that are free can.
func (g *graph) stuck(free func(node int32) bool) []bool {
	needs, stuck := slices.Clone(g.needs), make([]bool, len(g.needs))
	var going []int32
	for n := range int32(len(needs)) {
		if stuck[n] = needs[n] > 0 && !free(n); !stuck[n] {
			going = append(going, n)
		}
	}
	for i := 0; i < len(going); i++ {
		for _, e := range g.in.of(going[i]) {
			if e.use&proves != 0 && stuck[e.to] {
				if needs[e.to]--; needs[e.to] == 0 {
					stuck[e.to], going = false, append(going, e.to)
				}
			}
		}
	}
	return stuck
}

// flood marks and returns what can be reached from start and is not yet marked.
func (a adjacency) flood(start int32, marked []bool, follow func(edge) bool) []int32 {
	if marked[start] {
		return nil
	}
	found := []int32{start}
	marked[start] = true
	for i := 0; i < len(found); i++ {
		for _, e := range a.of(found[i]) {
			if !marked[e.to] && follow(e) {
				marked[e.to], found = true, append(found, e.to)
			}
		}
	}
	return found
}

// reach marks what can be reached from starts, by edges of any of some uses.
func (g *graph) reach(starts []int32, uses use) []bool {
	marked := make([]bool, len(g.needs))
	for _, start := range starts {
		g.out.flood(start, marked, func(e edge) bool { return e.use&uses != 0 })
	}
	return marked
}

func holds(e edge, stuck []bool) bool { return e.use == proves|blames && stuck[e.to] }

// sinks returns where the waits of some stuck nodes end: each is nodes that wait only on each other.
func (g *graph) sinks(starts []int32, stuck []bool) (sinks [][]int32) {
	reached := make([]bool, len(g.needs))
	var nodes, roots []int32
	for _, start := range starts {
		nodes = append(nodes, g.out.flood(start, reached, func(e edge) bool { return holds(e, stuck) })...)
	}
	// A node from which a backward search had to begin afresh is in a sink, unless it leads to a later such node.
	follow := func(e edge) bool { return holds(e, reached) }
	searched, leading, taken := make([]bool, len(g.needs)), make([]bool, len(g.needs)), make([]bool, len(g.needs))
	for _, n := range nodes {
		if g.in.flood(n, searched, follow) != nil {
			roots = append(roots, n)
		}
	}
	for _, root := range slices.Backward(roots) {
		if g.in.flood(root, leading, follow) != nil {
			sinks = append(sinks, g.out.flood(root, taken, follow))
		}
	}
	return sinks
}

// cycle returns the ranks on a shortest way from start back to it, through another rank if there is such a way.
func (g *graph) cycle(start int32, stuck []bool, isRank func(int32) bool) []int {
	type step struct{ node, before, ranks int32 }
	steps, seen := []step{{start, -1, 1}}, map[[2]int32]bool{}
	for i := 0; i < len(steps); i++ {
		for _, e := range g.out.of(steps[i].node) {
			next := step{e.to, int32(i), steps[i].ranks}
			if isRank(e.to) {
				next.ranks = 2
			}
			switch key := [2]int32{next.node, next.ranks}; {
			case !holds(e, stuck) || seen[key]:
			case e.to != start:
				seen[key], steps = true, append(steps, next)
			case steps[i].ranks > 1:
				var ranks []int
				for at := int32(i); at >= 0; at = steps[at].before {
					if isRank(steps[at].node) {
						ranks = append(ranks, int(steps[at].node))
					}
				}
				slices.Reverse(ranks)
				return ranks
			}
		}
	}
	return []int{int(start)}
}
