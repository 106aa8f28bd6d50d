package pmix

import (
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// This file describes worlds and ranks in the keys that Open MPI reads.

// jobInfo answers the first request of MPI_Init. Its reply has no status.
func (s *Session) jobInfo(r *request) {
	s.Store.Join(s.proc)
	world := s.Store.World(s.proc.World)
	reply := r.newBareReply()
	s.putWorld(reply, world)
	if xml := s.Topology(); xml != "" {
		reply.putString("pmix.hwlocxml2", xml)
	}
	// Open MPI never asks where a rank on its own host is bound, so every bound one is described now.
	for rank := range world.Local.All() {
		peer := s.Store.ProcInfo(jobinfo.Proc{World: world.ID, Rank: rank})
		if rank == s.proc.Rank || peer.Assignment.CPUs != nil {
			blob := reply.inner().item(1).unsigned(uint64(rank), 4)
			putAssignment(blob, peer)
			reply.key("pmix.pblob", typeBytes).bytes(blob.data)
		}
	}
	r.sendReply(reply)
}

// putWorld writes a world's namespace and the keys that hold for all of it, or for this host.
func (s *Session) putWorld(e *encoder, world *kvs.World) {
	e.item(1).string(s.namespace(world.ID))
	e.putUint32("pmix.job.size", world.Size)
	e.putUint32("pmix.max.size", world.Universe)
	e.putUint32("pmix.univ.size", world.Universe)
	e.putUint32("pmix.num.nodes", world.Hosts)
	e.putUint32("pmix.job.napps", len(world.AppSizes))
	if len(world.Local) == 0 {
		return
	}
	var peers []string
	for rank := range world.Local.All() {
		peers = append(peers, strconv.Itoa(rank))
	}
	e.putString("pmix.lpeers", strings.Join(peers, ","))
	e.putUint32("pmix.local.size", len(peers))
	e.putRank("pmix.lldr", world.Local[0].Lo) // The local leader is the lowest rank.
	// Open MPI 5 looks only at whether the key is there, so false is never sent.
	if world.Oversubscribed {
		e.putTrue("pmix.ndosub")
	}
	if temp := s.TempDir(); temp != "" {
		e.putString("pmix.tmpdir", temp)
		e.putString("pmix.nsdir", temp+"/"+strconv.Itoa(world.ID))
		e.putTrue("pmix.tdir.rmclean")
	}
}

// putAssignment writes where a rank runs.
func putAssignment(e *encoder, peer jobinfo.ProcInfo) {
	a := peer.Assignment
	e.putRank("pmix.rank", a.Rank)
	e.putUint32("pmix.appnum", a.App)
	e.putUint16("pmix.lrank", a.LocalRank)
	e.putUint16("pmix.nrank", a.NodeRank)
	e.putString("pmix.hname", peer.Hostname)
	e.putUint32("pmix.nodeid", peer.HostID)
	if a.CPUs == nil {
		return
	}
	e.putString("pmix.locstr", a.Locality)
	cpuset := a.CPUs.String()
	if e.enc == varint { // Clients from version 4 expect the name of the source in front.
		cpuset = "hwloc:" + cpuset
	}
	e.putString("pmix.cpuset", cpuset)
}
