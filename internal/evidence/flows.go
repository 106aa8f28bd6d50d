package evidence

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

// netFlows adds up the flows of a host's ranks. It drops a channel as soon as all its messages have been received.
type netFlows struct {
	tallies   map[Channel]Tally
	counts    map[CommID]int // of channels in tallies
	uncounted map[CommID]bool
}

func newNetFlows() netFlows {
	return netFlows{map[Channel]Tally{}, map[CommID]int{}, map[CommID]bool{}}
}

func (n netFlows) add(f Flow) {
	if f.Tally == (Tally{}) || n.uncounted[f.Comm] {
		return
	}
	before, known := n.tallies[f.Channel]
	sum := before.Plus(1, f.Tally)
	if sum == (Tally{}) {
		delete(n.tallies, f.Channel)
		n.counts[f.Comm]--
		return
	}
	if !known {
		n.counts[f.Comm]++
	}
	n.tallies[f.Channel] = sum
	if len(n.tallies) > MostFlows {
		n.thinOut()
	}
}

// thinOut gives up the busiest communicators, until a quarter of the room is free.
func (n netFlows) thinOut() {
	busiest := slices.Sorted(maps.Keys(n.counts))
	slices.SortStableFunc(busiest, func(a, b CommID) int { return n.counts[b] - n.counts[a] })
	for left := len(n.tallies); left > MostFlows*3/4; busiest = busiest[1:] {
		left -= n.counts[busiest[0]]
		n.giveUp(busiest[0])
	}
	n.sweep()
}

// giveUp leaves a communicator's messages uncounted. Its channels go at the next sweep.
func (n netFlows) giveUp(id CommID) { n.uncounted[id] = true }

func (n netFlows) sweep() {
	maps.DeleteFunc(n.tallies, func(c Channel, _ Tally) bool { return n.uncounted[c.Comm] })
	maps.DeleteFunc(n.counts, func(id CommID, _ int) bool { return n.uncounted[id] })
}

func (n netFlows) sorted() (flows []Flow) {
	n.sweep()
	flows = slices.Grow(flows, len(n.tallies))
	for channel, tally := range n.tallies {
		flows = append(flows, Flow{channel, tally})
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
