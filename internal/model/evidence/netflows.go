package evidence

import (
	"cmp"
	"maps"
	"slices"
)

// This file adds up the flows of a host's ranks for a Merger, in bounded memory.

// netFlows adds up the flows of a host's ranks. It drops a channel as soon as all its messages have been received.
type netFlows struct {
	comms     map[CommID]map[route]Tally
	size      int // the number of tallies in comms
	uncounted map[CommID]bool
}

// A route is a Channel within its communicator.
type route struct{ from, to, bucket int32 }

func newNetFlows() *netFlows {
	return &netFlows{comms: map[CommID]map[route]Tally{}, uncounted: map[CommID]bool{}}
}

func (n *netFlows) add(f Flow) {
	if f.Tally == (Tally{}) || n.uncounted[f.Comm] {
		return
	}
	key := route{f.From, f.To, f.Bucket}
	tallies := n.comms[f.Comm]
	if tallies == nil {
		tallies = map[route]Tally{}
		n.comms[f.Comm] = tallies
	}
	n.size -= len(tallies)
	if sum := tallies[key].Plus(1, f.Tally); sum != (Tally{}) {
		tallies[key] = sum
	} else {
		delete(tallies, key)
	}
	n.size += len(tallies)
	if n.size > MaxFlows {
		n.stopCounting(n.busiest())
	}
}

func (n *netFlows) busiest() CommID {
	return slices.MaxFunc(slices.Collect(maps.Keys(n.comms)), func(a, b CommID) int {
		return cmp.Or(len(n.comms[a])-len(n.comms[b]), cmp.Compare(a, b))
	})
}

// stopCounting drops a communicator's flows, and ignores those that come later.
func (n *netFlows) stopCounting(id CommID) {
	n.size -= len(n.comms[id])
	n.uncounted[id] = true
	delete(n.comms, id)
}

func (n *netFlows) sorted() (flows []Flow) {
	flows = slices.Grow(flows, n.size)
	for id, tallies := range n.comms {
		for r, tally := range tallies {
			flows = append(flows, Flow{Channel{id, r.from, r.to, r.bucket}, tally})
		}
	}
	slices.SortFunc(flows, func(a, b Flow) int { return a.Compare(b.Channel) })
	return flows
}
