package pmix

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// This file tells a rank which hosts a world's ranks run on.
//
// A client library answers all such questions from what it was sent at its start, and never asks the server. It cannot
// expand PMIx's compact maps either, which only a server does. So each host and each rank needs an entry of its own.

// MaxListedRanks is the size of the largest world whose ranks each get an entry. Every entry costs memory in every
// rank, so a rank of a larger world learns a peer's host only along with that peer's addresses.
const MaxListedRanks = 512

// maxVector is the length of the longest vector that MPICH 5 reads whole.
const maxVector = 1023

// putLayout writes a world's hosts, and their ranks. What it writes for a world of over MaxListedRanks ranks grows only
// with the hosts, unless the layout is too irregular for a vector.
func (s *Session) putLayout(e *encoder, world *kvs.World) {
	layout := world.Layout
	e.putString("pmix.nlist", strings.Join(layout.Hostnames, ","))
	vector := layout.Vector(maxVector)
	if vector != "" {
		e.putString("pmix.anlmap", vector)
	}
	if layout.IsDealtInTurn(world.Size) {
		e.putString("pmix.mapby", "BYNODE") // Open MPI chooses the ranks that aggregate file I/O by this.
	}
	listsRanks := world.Size <= MaxListedRanks
	if s.version.atLeast(3, 1, 5) {
		if len(world.Local) > 0 {
			putHost(e, s.Store.Hostname(), world.HostID, slices.Collect(world.Local.All()))
		}
		// Without a vector, MPICH asks for the ranks of each host.
		if listsRanks || vector == "" {
			s.putOtherHosts(e, world)
		}
	}
	if listsRanks {
		s.putRanksHosts(e, world)
	}
}

// putHost writes the entry of a host. PMIx 3.1.5 looks nowhere else for the ranks with which it can share memory.
func putHost(e *encoder, name string, id int, ranks []int) {
	e.putArray("pmix.node.arr",
		stringField("pmix.hname", name),
		uint32Field("pmix.nodeid", id),
		stringField("pmix.lpeers", joinNumbers(ranks, ",")),
		uint32Field("pmix.local.size", len(ranks)),
		rankField("pmix.lldr", ranks[0]))
}

// putOtherHosts writes the entries of other hosts.
func (s *Session) putOtherHosts(e *encoder, world *kvs.World) {
	layout := world.Layout
	ranksOn := make([][]int, len(layout.HostIDs))
	for rank, host := range layout.Ranks(world.Size) {
		ranksOn[host] = append(ranksOn[host], rank)
	}
	for host, name := range layout.Hostnames {
		if !s.isOwnName(name) {
			putHost(e, name, layout.HostIDs[host], ranksOn[host])
		}
	}
}

// isOwnName reports whether a client would take a name for its own host's. Another host of that name must get no
// entry, or its ranks would count as the client's neighbours. Some clients drop the domain before they compare names,
// but not from an address.
func (s *Session) isOwnName(name string) bool {
	own := s.Store.Hostname()
	if _, err := netip.ParseAddr(own); err == nil {
		return name == own
	}
	name, _, _ = strings.Cut(name, ".")
	own, _, _ = strings.Cut(own, ".")
	return name == own
}

// putHostIDsAsKeys works round a fault of PMIx 4.2, which looks for another host's id among the keys of that host's
// entry, but keeps the id that came with the entry apart from them. Only a key outside any entry gets there, and it
// goes to the host that the rank's own blob last named. So this names each other host in turn as the rank's own, and
// the caller must then name the true one.
func (s *Session) putHostIDsAsKeys(e *encoder, world *kvs.World) {
	if !s.version.atLeast(4, 2, 2) || s.version.atLeast(5) || world.Size > MaxListedRanks {
		return
	}
	for host, name := range world.Layout.Hostnames {
		if !s.isOwnName(name) {
			e.putRankBlob(s.proc.Rank, func(blob *encoder) { blob.putString("pmix.hname", name) })
			e.putUint32("pmix.nodeid", world.Layout.HostIDs[host])
		}
	}
}

// putRanksHosts writes the host of each rank, except for those that jobInfo describes in full.
func (s *Session) putRanksHosts(e *encoder, world *kvs.World) {
	layout := world.Layout
	for rank, host := range layout.Ranks(world.Size) {
		if world.ID != s.proc.World || !world.Local.Has(rank) {
			e.putRankBlob(rank, func(blob *encoder) {
				blob.putString("pmix.hname", layout.Hostnames[host])
				blob.putUint32("pmix.nodeid", layout.HostIDs[host])
			})
		}
	}
}
