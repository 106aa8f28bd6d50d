package pmix

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// wildcard is the rank that stands for a whole world.
const wildcard = 0xFFFFFFFE

// What a rank commits or publishes is passed on as it came, behind a byte that
// names its encoding. A reader with another encoding is told that there is none.

func (s *Session) seal(data []byte) []byte { return append([]byte{byte(s.enc)}, data...) }

func (s *Session) unseal(data []byte) []byte {
	if len(data) == 0 || data[0] != byte(s.enc) {
		return nil
	}
	return data[1:]
}

// commit takes all that the rank has put so far, not only what is new.
func (s *Session) commit(r *request) {
	const scopeLocal = 1
	near, far := s.Store.Committed(s.proc)
	for len(r.data) > 0 {
		scope := r.item(1).byte()
		r.item(1).byte() // buffer type
		if data := s.seal(r.bytes()); scope == scopeLocal {
			near = data
		} else {
			far = data
		}
	}
	if r.err == nil {
		s.Store.Commit(s.proc, near, far)
		r.answer(statusOK)
	}
}

// get answers with all of one rank's data, in which the client looks for its key.
func (s *Session) get(r *request) {
	namespace, rank, infos := r.item(1).string(), r.item(1).number(typeRank), r.infos()
	key := ""
	if len(r.data) > 0 {
		key = r.item(1).string()
	}
	if r.err != nil {
		return
	}
	world := s.world(namespace)
	if world == nil || rank >= int64(world.Size) { // all keys of a whole world were sent unasked
		r.answer(statusNotFound)
		return
	}
	proc := jobinfo.Proc{World: world.ID, Rank: int(rank)}
	reserved := strings.HasPrefix(key, "pmix") // the runtime's own keys: no commit will bring them
	if card, ok := s.Store.Cached(proc); ok && !reserved && bytes.Contains(card.Data, append([]byte(key), 0)) {
		s.sendCards(r, &card)
		return
	}
	s.Store.Fetch(proc, !reserved && !flag(infos, "pmix.immediate"), func(card *jobinfo.ProcInfo) { s.sendCards(r, card) })
}

func (s *Session) sendCards(r *request, card *jobinfo.ProcInfo) {
	if card == nil {
		r.answer(statusNotFound)
		return
	}
	reply := r.begin(statusOK)
	s.putCard(reply, *card)
	// A rank that asks for one neighbour goes on to ask for them all.
	if !s.sawNeighbours && card.World == s.proc.World && s.Store.IsLocal(card.Proc()) && card.Data != nil {
		s.sawNeighbours = true
		for other := range s.Store.Neighbours(card.World) {
			if other.Proc() != card.Proc() && other.Proc() != s.proc {
				s.putCard(reply, other)
			}
		}
	}
	r.finish(reply)
}

func (s *Session) putCard(reply *encoder, card jobinfo.ProcInfo) {
	e := reply.inner().item(1).name(s.nameOf(card.Proc()))
	putSeat(e, card)
	reply.item(1).bytes(e.raw(s.unseal(card.Data)...).data)
}

func (s *Session) fence(r *request) {
	members, infos := r.names(), r.infos()
	s.enter(r, kvs.Fence{Name: "fence", Collect: flag(infos, "pmix.collect")}, members, func(uint64) { r.answer(statusOK) })
}

// enter brings the rank to a fence over members, or refuses the request.
func (s *Session) enter(r *request, fence kvs.Fence, members []name, done func(context uint64)) {
	if r.err != nil {
		return
	}
	fence.Members = s.groups(members)
	if err := s.Store.Enter(s.proc, fence, done); err != nil {
		r.answer(statusBadParameter)
	}
}

// groups gives the one form that all spellings of a member list share. It is
// empty if a member's world is unknown.
func (s *Session) groups(members []name) []jobinfo.Group {
	listed, whole := map[int][]int{}, map[int]idset.Set{}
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
