package evidence

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

// netFlows adds up the flows of a host's ranks. It drops a channel as soon as all its messages have been received.
type netFlows struct {
	comms     map[CommID]map[route]Tally
	size      int // of all those maps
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
	tallies, key := n.comms[f.Comm], route{f.From, f.To, f.Bucket}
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
		n.giveUp(n.busiest())
	}
}

func (n *netFlows) busiest() CommID {
	return slices.MaxFunc(slices.Collect(maps.Keys(n.comms)), func(a, b CommID) int {
		return cmp.Or(len(n.comms[a])-len(n.comms[b]), cmp.Compare(a, b))
	})
}

// giveUp leaves a communicator's messages uncounted.
func (n *netFlows) giveUp(id CommID) {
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

// MarshalBinary returns the form in which an agent sends a Flow. With its fields' names, it is four times as long.
func (f Flow) MarshalBinary() ([]byte, error) {
	data := make([]byte, 0, 32)
	for _, n := range [...]int64{int64(f.Comm), int64(f.From), int64(f.To), int64(f.Bucket), f.Count, f.Sum, f.Squares} {
		data = binary.AppendVarint(data, n)
	}
	return data, nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (f *Flow) UnmarshalBinary(data []byte) error {
	var n [7]int64
	for i := range n {
		value, size := binary.Varint(data)
		if size <= 0 {
			return errors.New("a flow is cut short")
		}
		n[i], data = value, data[size:]
	}
	*f = Flow{Channel{CommID(n[0]), int32(n[1]), int32(n[2]), int32(n[3])}, Tally{n[4], n[5], n[6]}}
	return nil
}
