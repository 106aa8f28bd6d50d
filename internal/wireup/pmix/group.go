package pmix

import (
	"slices"

	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// This file constructs and destructs PMIx groups, on which MPI sessions build their communicators.

// constructGroup gives the members of a new communicator a context id, for
// MPI_Comm_create_from_group. The reply's form depends on the client's version.
func (s *Session) constructGroup(r *request) {
	id := r.item(1).string()
	members := r.names()
	infos := r.infos()
	s.enter(r, kvs.Fence{Name: "construct " + id, Context: true}, members, func(contextID uint64) {
		if shared, ok := find(infos, "pmix.grp.info"); ok {
			s.shareGroupInfo(shared.infos, contextID)
		}
		reply := r.newReply(statusOK)
		if s.version.atLeast(4, 2, 4) {
			reply.item(1).size(len(members)).item(len(members))
			for _, member := range members {
				reply.name(member)
			}
		}
		if s.version.atLeast(6) {
			reply.item(1).raw(1) // This says that a context id follows.
		}
		reply.item(1).size(int(contextID))
		if s.version.atLeast(6) {
			reply.item(1).size(0) // The members' infos are left out, and fetched on demand.
		}
		r.sendReply(reply)
	})
}

// shareGroupInfo adds what the rank brought to a group to its committed data,
// qualified by the group's context id. Peers find its own id for the communicator there.
func (s *Session) shareGroupInfo(infos []info, contextID uint64) {
	const qualifier = 0x8 // the flag of an info that qualifies the one before it
	e := &encoder{enc: s.enc}
	for _, i := range infos {
		e.key("pmix.qual.val", typeArray).typ(typeInfo).size(2)
		e.string(i.key).unsigned(0, 4).raw(i.raw...)
		e.string("pmix.grp.ctxid").unsigned(qualifier, 4).typ(typeSize).size(int(contextID))
	}
	extend := func(committed []byte) []byte { return s.tagEncoding(slices.Concat(s.readable(committed), e.data)) }
	local, remote := s.Store.Committed(s.proc)
	s.Store.Commit(s.proc, extend(local), extend(remote))
}

func (s *Session) destructGroup(r *request) {
	id := r.item(1).string()
	members := r.names()
	s.enter(r, kvs.Fence{Name: "destruct " + id}, members, func(uint64) { r.sendStatus(statusOK) })
}
