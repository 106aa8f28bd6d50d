package pmix

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// This file describes worlds and ranks in the keys that MPI libraries read.

// jobInfo answers the first request of MPI_Init. Its reply has no status.
func (s *Session) jobInfo(r *request) {
	s.Store.Join(s.proc)
	world := s.Store.World(s.proc.World)
	reply := r.newBareReply()
	s.putWorld(reply, world)
	if xml := s.Topology(); xml != "" {
		reply.putString("pmix.hwlocxml2", xml)
	}
	s.putApps(reply, world)
	s.preventLateTopology(reply)
	s.putHostIDsAsKeys(reply, world) // The rank's own blob must follow this.
	// Open MPI never asks where a rank on its own host is bound, so all of those are described now.
	for rank := range world.Local.All() {
		reply.putRankBlob(rank, func(blob *encoder) {
			s.putAssignment(blob, s.Store.ProcInfo(jobinfo.Proc{World: world.ID, Rank: rank}))
			if rank == s.proc.Rank && world.Parent != nil {
				blob.key("pmix.parent", typeProc).name(s.nameOf(*world.Parent))
			}
		})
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
	s.putLayout(e, world)
	if len(world.Local) == 0 {
		return
	}
	e.putString("pmix.lpeers", joinNumbers(slices.Collect(world.Local.All()), ","))
	e.putUint32("pmix.local.size", world.Local.Len())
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

// putApps writes what Open MPI 5 shows in MPI_INFO_ENV. Earlier versions read that from the environment.
func (s *Session) putApps(e *encoder, world *kvs.World) {
	if !s.version.atLeast(4) {
		return
	}
	firstRanks := world.FirstRanks()
	e.putString("OMPI_APP_SIZES", joinNumbers(world.AppSizes, " "))
	e.putString("OMPI_FIRST_RANKS", joinNumbers(firstRanks, " "))
	app := s.Store.ProcInfo(s.proc).Assignment.App
	e.putArray("pmix.app.arr",
		uint32Field("pmix.appnum", app),
		uint32Field("pmix.app.size", world.AppSizes[app]),
		rankField("pmix.aldr", firstRanks[app]),
		stringField("pmix.app.argv", strings.Join(world.Commands[app], " ")))
}

// preventLateTopology works round a fault of Open MPI before 4.0.5, if it is built for CUDA. Its transport smcuda loads
// the topology when it lacks either of these keys. That changes the alignment which it assumes for a segment that
// one rank has laid out already, and MPI_Init then hangs.
func (s *Session) preventLateTopology(e *encoder) {
	if s.version.atLeast(4) {
		return
	}
	// Only the number of NUMA nodes is read, as the length of an array of which the first element is used.
	e.putString("pmix.toposig", "1N")
	if s.Store.ProcInfo(s.proc).Assignment.CPUs == nil {
		const nullString = 0 // as a string's length; Open MPI's own launcher sends it for a rank that is not bound
		e.putRankBlob(s.proc.Rank, func(blob *encoder) { blob.key("pmix.locstr", typeString).int32(nullString) })
	}
}

func joinNumbers(numbers []int, separator string) string {
	texts := make([]string, len(numbers))
	for i, n := range numbers {
		texts[i] = strconv.Itoa(n)
	}
	return strings.Join(texts, separator)
}

// putAssignment writes where a rank runs.
func (s *Session) putAssignment(e *encoder, peer jobinfo.ProcInfo) {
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
	if s.version.atLeast(4) { // These clients expect the name of the source in front.
		cpuset = "hwloc:" + cpuset
	}
	e.putString("pmix.cpuset", cpuset)
}
