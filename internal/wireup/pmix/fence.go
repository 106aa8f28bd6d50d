package pmix

import (
	"maps"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// This file brings ranks to fences. Connecting and constructing a group are fences too.

// wildcard is the rank that stands for a whole world.
const wildcard = 0xFFFFFFFE

// fence answers when all members have entered. Its reply carries no data, even if it collects:
// clients ask for that afterwards.
func (s *Session) fence(r *request) {
	members, infos := r.names(), r.infos()
	fence := kvs.Fence{Name: "fence", Collect: flag(infos, "pmix.collect")}
	s.enter(r, fence, members, func(uint64) { r.sendStatus(statusOK) })
}

// enter brings the rank to a fence over members, or refuses the request.
func (s *Session) enter(r *request, fence kvs.Fence, members []procName, done func(contextID uint64)) {
	if r.err != nil {
		return
	}
	fence.Members = s.groups(members)
	if err := s.Store.Enter(s.proc, fence, done); err != nil {
		r.sendStatus(statusBadParameter)
	}
}

// groups turns a list of members into one sorted set for each world, so that ranks
// which spell the list differently enter the same fence. It returns nil if
// a member's world is unknown.
func (s *Session) groups(members []procName) []jobinfo.Group {
	listed := map[int][]int{}
	whole := map[int]idset.Set{} // the worlds that a wildcard names
	for _, member := range members {
		world := s.world(member.namespace)
		if world == nil {
			return nil
		}
		listed[world.ID] = append(listed[world.ID], int(member.rank))
		if member.rank == wildcard {
			whole[world.ID] = idset.Range(0, world.Size-1)
		}
	}
	var groups []jobinfo.Group
	for _, id := range slices.Sorted(maps.Keys(listed)) {
		ranks := whole[id]
		if ranks == nil {
			ranks = idset.Of(listed[id]...)
		}
		groups = append(groups, jobinfo.Group{World: id, Ranks: ranks})
	}
	return groups
}
