package pmix

import (
	"slices"

	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// constructGroup gives the members of a new communicator a context id, for
// MPI_Comm_create_from_group. The reply's form depends on the client's version.
func (s *Session) constructGroup(r *request) {
	id, members, infos := r.item(1).string(), r.names(), r.infos()
	s.enter(r, kvs.Fence{Name: "construct " + id, Context: true}, members, func(context uint64) {
		if shared, ok := find(infos, "pmix.grp.info"); ok {
			s.shareGroupInfo(shared.infos, context)
		}
		reply := r.begin(statusOK)
		if s.major >= 5 {
			reply.item(1).size(len(members)).item(len(members))
			for _, member := range members {
				reply.name(member)
			}
		}
		if s.major >= 6 {
			reply.item(1).raw(1) // a context id follows
		}
		reply.item(1).size(int(context))
		if s.major >= 6 {
			reply.item(1).size(0) // the members' infos: they are fetched on demand
		}
		r.finish(reply)
	})
}

// shareGroupInfo adds what the rank brought to a group to its committed data,
// qualified by the group's context id. Peers find its own id for the communicator there.
func (s *Session) shareGroupInfo(infos []info, context uint64) {
	const qualifier = 0x8
	e := &encoder{enc: s.enc}
	for _, i := range infos {
		e.key("pmix.qual.val", typeArray).typ(typeInfo).size(2)
		e.string(i.key).unsigned(0, 4).raw(i.raw...)
		e.string("pmix.grp.ctxid").unsigned(qualifier, 4).typ(typeSize).size(int(context))
	}
	near, far := s.Store.Committed(s.proc)
	s.Store.Commit(s.proc, s.seal(slices.Concat(s.unseal(near), e.data)), s.seal(slices.Concat(s.unseal(far), e.data)))
}

func (s *Session) destructGroup(r *request) {
	id, members := r.item(1).string(), r.names()
	s.enter(r, kvs.Fence{Name: "destruct " + id}, members, func(uint64) { r.answer(statusOK) })
}
