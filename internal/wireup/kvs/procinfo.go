package kvs

import (
	"iter"
	"maps"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the data that ranks commit through PMIx, and finds it for their peers.

// Commit replaces the data that proc offers to ranks on this host and on other hosts.
func (s *Store) Commit(proc jobinfo.Proc, local, remote []byte) {
	r := s.ranks[proc]
	r.localData, r.remoteData = local, remote
	r.markReady()
}

// Committed returns what proc last gave to Commit.
func (s *Store) Committed(proc jobinfo.Proc) (local, remote []byte) {
	return s.ranks[proc].localData, s.ranks[proc].remoteData
}

// markReady answers the fetches that wait for the rank.
func (r *localRank) markReady() {
	waiters := r.waiters
	r.ready = true
	r.waiters = nil
	for _, answer := range waiters {
		answer()
	}
}

// serveFetch calls answer at once, unless the fetch waits and the rank is not ready yet.
func (r *localRank) serveFetch(wait bool, answer func()) {
	if wait && !r.ready {
		r.waiters = append(r.waiters, answer)
		return
	}
	answer()
}

// ProcInfo describes proc for ranks on this host.
func (s *Store) ProcInfo(proc jobinfo.Proc) jobinfo.ProcInfo {
	r := s.ranks[proc]
	return jobinfo.ProcInfo{
		World:      proc.World,
		Assignment: r.assignment,
		Hostname:   s.hostname,
		HostID:     s.worlds[proc.World].HostID,
		Data:       r.localData,
	}
}

// remoteProcInfo describes proc for ranks on other hosts. It leaves out the binding,
// because a rank there would compare it with its own, as if they shared a machine.
func (s *Store) remoteProcInfo(proc jobinfo.Proc) jobinfo.ProcInfo {
	info := s.ProcInfo(proc)
	info.Data = s.ranks[proc].remoteData
	info.Assignment.CPUs = nil
	info.Assignment.Locality = ""
	return info
}

// LocalPeers yields the ProcInfo of each of a world's ranks on this host that has committed.
func (s *Store) LocalPeers(world int) iter.Seq[jobinfo.ProcInfo] {
	return func(yield func(jobinfo.ProcInfo) bool) {
		for rank := range s.worlds[world].Local.All() {
			proc := jobinfo.Proc{World: world, Rank: rank}
			if s.ranks[proc].localData != nil && !yield(s.ProcInfo(proc)) {
				return
			}
		}
	}
}

// Cached returns the ProcInfo of a rank on another host, if a fence or a fetch has
// brought it. The rank may have committed more since then.
func (s *Store) Cached(proc jobinfo.Proc) (jobinfo.ProcInfo, bool) {
	if info, ok := s.fetched[proc]; ok {
		return info, true
	}
	if !s.IsLocal(proc) {
		for _, t := range s.collected {
			if info, ok := t.procInfo(proc); ok {
				return info, true
			}
		}
	}
	return jobinfo.ProcInfo{}, false
}

// Fetch calls done with the current ProcInfo of any rank, or with nil if there is no
// such rank. With wait, it first waits until the rank has committed or ended.
func (s *Store) Fetch(proc jobinfo.Proc, wait bool, done func(*jobinfo.ProcInfo)) {
	if r := s.ranks[proc]; r != nil {
		r.serveFetch(wait, func() { done(new(s.ProcInfo(proc))) })
		return
	}
	request := s.newRequest(func(reply *msg.Reply) {
		if reply.Info != nil {
			s.fetched[proc] = *reply.Info
		}
		done(reply.Info)
	})
	s.send(&msg.Fetch{Proc: proc, Wait: wait, Request: request})
}

// answerFetch serves another host's Fetch of a rank on this host.
func (s *Store) answerFetch(m *msg.Fetch) {
	if r := s.ranks[m.Proc]; r != nil {
		r.serveFetch(m.Wait, func() { s.send(&msg.Reply{Request: m.Request, Info: new(s.remoteProcInfo(m.Proc))}) })
	}
}

// keepCollected keeps the table of ProcInfos that a fence has brought. Only the newest
// few tables are kept, since what the others held can be fetched again.
func (s *Store) keepCollected(t table) {
	const maxTables = 4
	s.collected = append([]table{t}, s.collected[:min(len(s.collected), maxTables-1)]...)
	// Cached prefers what was fetched, so older copies there must go.
	maps.DeleteFunc(s.fetched, func(proc jobinfo.Proc, _ jobinfo.ProcInfo) bool {
		_, superseded := t.find(procKey(proc))
		return superseded
	})
}

// dropFetched forgets what has been fetched about a world's ranks.
func (s *Store) dropFetched(world int) {
	maps.DeleteFunc(s.fetched, func(proc jobinfo.Proc, _ jobinfo.ProcInfo) bool { return proc.World == world })
}
