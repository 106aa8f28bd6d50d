package pmix

import (
	"bytes"
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file stores the data that a rank commits, and sends it to the peers that ask.

// tagEncoding puts a byte in front of data that names the session's encoding. What a rank
// commits or publishes is passed on undecoded, so only a client with that encoding can read it.
func (s *Session) tagEncoding(data []byte) []byte { return append([]byte{byte(s.enc)}, data...) }

// readable undoes tagEncoding. It returns nil if the data is in another encoding than the session's.
func (s *Session) readable(tagged []byte) []byte {
	if len(tagged) == 0 || tagged[0] != byte(s.enc) {
		return nil
	}
	return tagged[1:]
}

// commit takes a buffer for each scope. A buffer holds all that the rank has put so
// far, so it replaces the earlier one.
func (s *Session) commit(r *request) {
	const scopeLocal = 1
	local, remote := s.Store.Committed(s.proc)
	for len(r.data) > 0 {
		scope := r.item(1).byte()
		r.item(1).byte() // the buffer's type
		data := s.tagEncoding(r.bytes())
		if scope == scopeLocal {
			local = data
		} else {
			remote = data
		}
	}
	if r.err == nil {
		s.Store.Commit(s.proc, local, remote)
		r.sendStatus(statusOK)
	}
}

// get answers with all of one rank's data, in which the client looks for its key.
func (s *Session) get(r *request) {
	namespace := r.item(1).string()
	rank := r.item(1).number(typeRank)
	infos := r.infos()
	key := ""
	if len(r.data) > 0 { // The key is optional.
		key = r.item(1).string()
	}
	if r.err != nil {
		return
	}
	// The wildcard rank is refused too, because all keys of a whole world have been sent unasked.
	world := s.world(namespace)
	if world == nil || rank >= int64(world.Size) {
		r.sendStatus(statusNotFound)
		return
	}
	proc := jobinfo.Proc{World: world.ID, Rank: int(rank)}
	// Keys that start with "pmix" come from the launcher, so waiting for a commit would not help.
	reserved := strings.HasPrefix(key, "pmix")
	// A cached copy may be older than the rank's last commit, so it serves only if the key appears in it.
	if peer, ok := s.Store.Cached(proc); ok && !reserved && bytes.Contains(peer.Data, append([]byte(key), 0)) {
		s.answerGet(r, &peer)
		return
	}
	wait := !reserved && !flag(infos, "pmix.immediate")
	s.Store.Fetch(proc, wait, func(peer *jobinfo.ProcInfo) { s.answerGet(r, peer) })
}

// answerGet sends a peer's data. A rank that asks for one peer on its own host goes on to
// ask for all, so the first such reply also carries the others that have committed.
func (s *Session) answerGet(r *request, peer *jobinfo.ProcInfo) {
	if peer == nil {
		r.sendStatus(statusNotFound)
		return
	}
	reply := r.newReply(statusOK)
	s.putProcInfo(reply, *peer)
	isLocalPeer := peer.World == s.proc.World && s.Store.IsLocal(peer.Proc())
	if isLocalPeer && peer.Data != nil && !s.sentLocalPeers {
		s.sentLocalPeers = true
		for other := range s.Store.LocalPeers(peer.World) {
			if other.Proc() != peer.Proc() && other.Proc() != s.proc {
				s.putProcInfo(reply, other)
			}
		}
	}
	r.sendReply(reply)
}

// putProcInfo writes one buffer with a rank's name, its assignment and its committed data.
func (s *Session) putProcInfo(reply *encoder, peer jobinfo.ProcInfo) {
	e := reply.inner().item(1).name(s.nameOf(peer.Proc()))
	s.putAssignment(e, peer)
	e.raw(s.readable(peer.Data)...)
	reply.item(1).bytes(e.data)
}
