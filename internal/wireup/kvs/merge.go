package kvs

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file merges the FenceIn messages of several hosts, at a guard or at the launcher.

// A partialFence is one instance of a fence, of which some members have been counted.
type partialFence struct {
	senders  map[int]bool
	expected int // the members whose messages pass through this node of the tree
	merged   msg.FenceIn
	records  [][]byte // of each sender; they are copied once, when all have come
}

// partialFences are the incomplete instances of each fence, by key, oldest first.
type partialFences map[string][]*partialFence

// add counts a message in, and returns the merged message if that completes an instance,
// or else nil. A sender's messages arrive in order, so each belongs to the oldest instance
// that lacks that sender. expected counts a group's members whose messages pass this node.
func (fences partialFences) add(sender int, in *msg.FenceIn, expected func(jobinfo.Group) int) *msg.FenceIn {
	i := slices.IndexFunc(fences[in.Key], func(f *partialFence) bool { return !f.senders[sender] })
	if i < 0 {
		f := &partialFence{senders: map[int]bool{}, merged: msg.FenceIn{Key: in.Key, Members: in.Members}}
		for _, group := range in.Members {
			f.expected += expected(group)
		}
		i = len(fences[in.Key])
		fences[in.Key] = append(fences[in.Key], f)
	}
	f := fences[in.Key][i]
	f.senders[sender] = true
	f.records = append(f.records, in.Records)
	f.merged.Hosts = f.merged.Hosts.Union(in.Hosts)
	f.merged.Arrived += in.Arrived
	if f.merged.Arrived < f.expected {
		return nil
	}
	takeFirst(fences, in.Key) // Every sender of f is in all older instances, so f is the oldest.
	f.merged.Records = slices.Concat(f.records...)
	return &f.merged
}

// A FenceMerger merges the FenceIn messages of a subtree, so that each link of the
// tree carries one message for each instance of a fence.
type FenceMerger struct {
	below  map[int]idset.Set // by world: the ranks in the subtree
	fences partialFences
}

// NewFenceMerger returns the FenceMerger of a subtree that has no ranks yet.
func NewFenceMerger() *FenceMerger {
	return &FenceMerger{below: map[int]idset.Set{}, fences: partialFences{}}
}

// Assign records ranks that the launcher sends into the subtree.
func (fm *FenceMerger) Assign(m *msg.Assignments) {
	fm.below[m.World] = fm.below[m.World].Union(ranksOf(m.Ranks))
}

// Forget removes a world whose ranks have all ended.
func (fm *FenceMerger) Forget(world int) { delete(fm.below, world) }

// Add takes a child's FenceIn. It returns the subtree's once that is complete, and nil until then.
func (fm *FenceMerger) Add(child int, in *msg.FenceIn) *msg.FenceIn {
	return fm.fences.add(child, in, func(group jobinfo.Group) int {
		return group.Ranks.Intersect(fm.below[group.World]).Len()
	})
}
