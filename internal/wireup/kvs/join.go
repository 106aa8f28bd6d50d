package kvs

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// A gathering is one round of a fence at one node of the tree.
type gathering struct {
	senders map[int]bool
	members int // that come this way
	joined  msg.FenceIn
	records [][]byte
}

// gatherings are the open rounds of each fence, oldest first.
type gatherings map[string][]*gathering

// add returns the joined round that in completes, or nil. expected counts the members that come this way.
func (gs gatherings) add(sender int, in *msg.FenceIn, expected func(jobinfo.Group) int) *msg.FenceIn {
	i := slices.IndexFunc(gs[in.Key], func(g *gathering) bool { return !g.senders[sender] })
	if i < 0 {
		g := &gathering{senders: map[int]bool{}, joined: msg.FenceIn{Key: in.Key, Members: in.Members}}
		for _, group := range in.Members {
			g.members += expected(group)
		}
		i, gs[in.Key] = len(gs[in.Key]), append(gs[in.Key], g)
	}
	g := gs[in.Key][i]
	g.senders[sender], g.records = true, append(g.records, in.Records)
	g.joined.Hosts = g.joined.Hosts.Union(in.Hosts)
	if g.joined.Arrived += in.Arrived; g.joined.Arrived < g.members {
		return nil
	}
	takeFirst(gs, in.Key)
	g.joined.Records = slices.Concat(g.records...)
	return &g.joined
}

// A FenceMerger makes one FenceIn of those of a subtree, so that each link carries one for a fence.
type FenceMerger struct {
	below  map[int]idset.Set // ranks by world
	rounds gatherings
}

// NewFenceMerger returns the Joiner of a subtree that has no ranks yet.
func NewFenceMerger() *FenceMerger { return &FenceMerger{map[int]idset.Set{}, gatherings{}} }

// Assign notes ranks that are sent into the subtree.
func (j *FenceMerger) Assign(m *msg.Assignments) {
	j.below[m.World] = j.below[m.World].Union(ranksOf(m.Ranks))
}

// Forget removes a world whose ranks have all ended.
func (j *FenceMerger) Forget(world int) { delete(j.below, world) }

// Add takes a child's FenceIn, and returns the subtree's once that is complete.
func (j *FenceMerger) Add(child int, in *msg.FenceIn) *msg.FenceIn {
	return j.rounds.add(child, in, func(group jobinfo.Group) int { return group.Ranks.Intersect(j.below[group.World]).Len() })
}

func ranksOf(seats []jobinfo.Assignment) idset.Set {
	ranks := make([]int, len(seats))
	for i, seat := range seats {
		ranks[i] = seat.Rank
	}
	return idset.Of(ranks...)
}
