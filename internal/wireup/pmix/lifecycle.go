package pmix

import (
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// jobInfo is the first request of MPI_Init.
func (s *Session) jobInfo(r *request) {
	s.Store.Join(s.proc)
	reply := r.start()
	s.putWorld(reply, s.Store.World(s.proc.World))
	if xml := s.Topology(); xml != "" {
		reply.putString("pmix.hwlocxml2", xml)
	}
	for rank := range s.Store.World(s.proc.World).Local.All() {
		// Open MPI never asks where a neighbour is bound: it must know from the start.
		if card := s.Store.ProcInfo(jobinfo.Proc{World: s.proc.World, Rank: rank}); rank == s.proc.Rank || card.Assignment.CPUs != nil {
			blob := reply.inner().item(1).unsigned(uint64(rank), 4)
			putSeat(blob, card)
			reply.key("pmix.pblob", typeBytes).bytes(blob.data)
		}
	}
	r.finish(reply)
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
	e.putRank("pmix.lldr", world.Local[0].Lo)
	if world.Oversubscribed { // Open MPI 5 looks only at whether the key is there
		e.putTrue("pmix.ndosub")
	}
	if temp := s.TempDir(); temp != "" {
		e.putString("pmix.tmpdir", temp)
		e.putString("pmix.nsdir", temp+"/"+strconv.Itoa(world.ID))
		e.putTrue("pmix.tdir.rmclean")
	}
}

// putSeat writes where a rank runs.
func putSeat(e *encoder, card jobinfo.ProcInfo) {
	e.putRank("pmix.rank", card.Assignment.Rank)
	e.putUint32("pmix.appnum", card.Assignment.App)
	e.putUint16("pmix.lrank", card.Assignment.LocalRank)
	e.putUint16("pmix.nrank", card.Assignment.NodeRank)
	e.putString("pmix.hname", card.Hostname)
	e.putUint32("pmix.nodeid", card.HostID)
	if card.Assignment.CPUs == nil {
		return
	}
	e.putString("pmix.locstr", card.Assignment.Locality)
	if cpus := card.Assignment.CPUs.String(); e.enc == fixed {
		e.putString("pmix.cpuset", cpus)
	} else {
		e.putString("pmix.cpuset", "hwloc:"+cpus)
	}
}

// abort gets no reply. The rank stays until the job has recorded the cause and
// ends it, so that no peer fails first for having lost it.
func (s *Session) abort(r *request) {
	if code := r.item(1).number(typeStatus); r.err == nil {
		s.Store.Abort(s.proc, int(code))
	}
}

func (s *Session) finalize(r *request) {
	if s.Close() {
		s.Store.Finalize(s.proc)
	}
	r.answer(statusOK)
}

// log prints text for the library: Open MPI 5 sends its help messages this way.
func (s *Session) log(r *request) {
	r.item(1).number(typeTime)
	result := statusNotSupported
	for _, i := range r.infos() {
		if r.err == nil && (i.key == "pmix.log.stderr" || i.key == "pmix.log.stdout") {
			s.Log(i.text)
			result = statusOK
		}
	}
	if r.err == nil {
		r.answer(result)
	}
}

// jobControl takes requests to remove files when the job ends.
func (s *Session) jobControl(r *request) {
	r.names()
	directives := r.infos()
	if r.err != nil {
		return
	}
	result := statusNotSupported
	for _, i := range directives {
		switch i.key {
		case "pmix.reg.cleanup", "pmix.reg.cleanupdir":
			for path := range strings.SplitSeq(i.text, ",") {
				s.RemoveAtEnd(path)
			}
			result = statusOK
		case "pmix.clnup.ignore":
			result = statusOK
		}
	}
	r.finish(r.begin(result).item(1).size(0))
}
