package evidence

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// The limits on a Snapshot.
const (
	MaxRanks       = 1 << 24
	MaxMemberships = 1 << 26 // the sizes of all its communicators, added up
)

// Check reports what would keep a Snapshot from being read, as one from a damaged file might.
func (s *Snapshot) Check() error {
	if s.Size < 0 || s.Size > MaxRanks {
		return fmt.Errorf("it has %d ranks, and the limit is %d", s.Size, MaxRanks)
	}
	within := func(ranks idset.Set) bool { return len(ranks) > 0 && ranks[len(ranks)-1].Hi < s.Size }
	sizes, seats, listed, grouped := map[CommID]int{}, 0, 0, 0
	for _, h := range s.Hosts {
		if listed += h.Ranks.Len(); !within(h.Ranks) || listed > s.Size || h.Pids != nil && len(h.Pids) != h.Ranks.Len() {
			return fmt.Errorf("the ranks of %.80q are not the job's", h.Name)
		}
		for _, g := range h.Groups {
			if grouped += g.Ranks.Len(); !within(g.Ranks) || grouped > s.Size || len(g.Peers) != g.Ranks.Len()*len(g.Posted) || !g.waitsHold() {
				return fmt.Errorf("a group of ranks on %.80q does not add up", h.Name)
			}
		}
		for _, c := range h.Comms {
			if size, known := sizes[c.ID]; c.Size < 1 || c.Size > s.Size || c.Split < 0 || c.Split >= c.Size || known && size != c.Size {
				return fmt.Errorf("a communicator on %.80q has a wrong size", h.Name)
			}
			sizes[c.ID] = c.Size
			for _, m := range c.Members {
				if seats += m.Ranks.Len(); !within(m.Ranks) || seats > MaxMemberships || m.CommRanks != nil && len(m.CommRanks) != m.Ranks.Len() {
					return fmt.Errorf("a communicator on %.80q has wrong members", h.Name)
				}
			}
		}
	}
	seats = 0
	for _, size := range sizes {
		seats += size
	}
	if seats > MaxMemberships {
		return errors.New("its communicators have too many members")
	}
	return nil
}

// Extent returns about how many items a diagnosis builds from a Snapshot that has passed its Check: one
// for each rank and each of its waits, and less for a place in a communicator. A few bytes can claim millions.
func (s *Snapshot) Extent() int {
	const placesPerItem = 8
	extent, sizes := s.Size, map[CommID]int{}
	places := 0
	for _, h := range s.Hosts {
		for _, g := range h.Groups {
			for _, w := range g.Waits {
				extent += g.Ranks.Len() * (1 + len(w.Ops))
			}
		}
		for _, c := range h.Comms {
			sizes[c.ID] = c.Size
			for _, m := range c.Members {
				places += m.Ranks.Len()
			}
		}
	}
	for _, size := range sizes {
		places += size
	}
	return extent + places/placesPerItem
}

func (s State) waitsHold() bool {
	return !slices.ContainsFunc(s.Waits, func(w Wait) bool {
		return slices.ContainsFunc(w.Ops, func(i int) bool { return i < 0 || i >= len(s.Posted) })
	})
}
