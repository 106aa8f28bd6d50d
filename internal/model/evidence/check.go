package evidence

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file checks a snapshot before it is diagnosed. Its numbers come from files and from the ranks' memory, and
// the diagnosis uses them as indexes and sizes.

// The limits on a Snapshot.
const (
	MaxRanks       = 1 << 24
	MaxSpawned     = 64      // worlds
	MaxMemberships = 1 << 26 // the sizes of all its communicators, added up
)

// Check returns an error if the snapshot cannot be diagnosed safely, as one from a damaged file might not.
func (s *Snapshot) Check() error {
	if s.Size < 0 || s.Size > MaxRanks {
		return fmt.Errorf("it has %d ranks, and the limit is %d", s.Size, MaxRanks)
	}
	c := checker{size: s.Size, commSizes: map[CommID]int{}}
	for _, h := range s.Hosts {
		if err := c.checkHost(h); err != nil {
			return err
		}
	}
	if sumOfSizes(c.commSizes) > MaxMemberships {
		return errors.New("its communicators have too many members")
	}
	if s.End != nil && slices.ContainsFunc(s.End.Failures, c.isMalformed) {
		return errors.New("a failure lacks its ranks or its hosts")
	}
	if s.End != nil && slices.ContainsFunc(s.End.Findings, Finding.isMalformed) {
		return errors.New("an error lacks its calls or their ranks")
	}
	if len(s.Spawned) > MaxSpawned {
		return fmt.Errorf("it has %d spawned jobs, and the limit is %d", len(s.Spawned), MaxSpawned)
	}
	for _, spawned := range s.Spawned {
		if spawned.Spawned != nil || spawned.End != nil || spawned.Number == 0 {
			return errors.New("a spawned job has no number, or has spawned jobs within it")
		}
		if err := spawned.Check(); err != nil {
			return fmt.Errorf("in spawned job %d, %w", spawned.Number, err)
		}
	}
	return nil
}

// A checker keeps the totals over the hosts that it has checked.
type checker struct {
	size      int
	commSizes map[CommID]int

	hostRanks, groupRanks, memberships int
}

func (c *checker) checkHost(h Host) error {
	c.hostRanks += h.Ranks.Len()
	if !c.areInJob(h.Ranks) || c.hostRanks > c.size || h.Pids != nil && len(h.Pids) != h.Ranks.Len() {
		return fmt.Errorf("the ranks of %.80q are not the job's", h.Name)
	}
	for _, g := range h.Groups {
		c.groupRanks += g.Ranks.Len()
		hasAllPeers := len(g.Peers) == g.Ranks.Len()*len(g.Posted)
		if !c.areInJob(g.Ranks) || c.groupRanks > c.size || !hasAllPeers || !g.waitsAreForPostedOps() {
			return fmt.Errorf("a group of ranks on %.80q does not add up", h.Name)
		}
	}
	for _, comm := range h.Comms {
		if err := c.checkComm(comm, h.Name); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkComm(comm Comm, host string) error {
	sizeElsewhere, known := c.commSizes[comm.ID]
	fitsJob := comm.Size >= 1 && comm.Size <= c.size
	if !fitsJob || comm.Split < 0 || comm.Split >= comm.Size || known && sizeElsewhere != comm.Size {
		return fmt.Errorf("a communicator on %.80q has a wrong size", host)
	}
	c.commSizes[comm.ID] = comm.Size
	for _, m := range comm.Members {
		c.memberships += m.Ranks.Len()
		hasAllCommRanks := m.CommRanks == nil || len(m.CommRanks) == m.Ranks.Len()
		if !c.areInJob(m.Ranks) || c.memberships > MaxMemberships || !hasAllCommRanks {
			return fmt.Errorf("a communicator on %.80q has wrong members", host)
		}
	}
	return nil
}

func (c *checker) isMalformed(f Failure) bool {
	return len(f.Hosts) == 0 || !f.Ranks.Has(f.First) || f.World == 0 && !c.areInJob(f.Ranks)
}

// areInJob reports whether there are some ranks, and none is past the job's size.
func (c *checker) areInJob(ranks idset.Set) bool {
	return len(ranks) > 0 && ranks[len(ranks)-1].Hi < c.size
}

func (s State) waitsAreForPostedOps() bool {
	for _, w := range s.Waits {
		for _, i := range w.Ops {
			if i < 0 || i >= len(s.Posted) {
				return false
			}
		}
	}
	return true
}

func sumOfSizes(sizes map[CommID]int) (sum int) {
	for _, size := range sizes {
		sum += size
	}
	return sum
}

// Extent estimates the work of diagnosing a snapshot that has passed its Check. It counts one item for each rank, and
// for each of a rank's waits and awaited operations. A membership of a communicator counts for less. Since ranks come
// as ranges, a file of a few bytes can have an extent of millions.
func (s *Snapshot) Extent() int {
	const membershipsPerItem = 8
	items := s.Size
	for _, spawned := range s.Spawned {
		items += spawned.Extent()
	}
	memberships := 0
	commSizes := map[CommID]int{}
	for _, h := range s.Hosts {
		for _, g := range h.Groups {
			for _, w := range g.Waits {
				items += g.Ranks.Len() * (1 + len(w.Ops))
			}
		}
		for _, c := range h.Comms {
			commSizes[c.ID] = c.Size
			for _, m := range c.Members {
				memberships += m.Ranks.Len()
			}
		}
	}
	return items + (memberships+sumOfSizes(commSizes))/membershipsPerItem
}
