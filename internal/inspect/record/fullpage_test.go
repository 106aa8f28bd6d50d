package record

import (
	"testing"
)

// A Filling says how the tables of a made-up page are filled.
type Filling struct {
	Size         int  // of the job
	PeersAway    bool // messages go to other hosts, so that none is netted on this one
	OwnComms     bool // no two ranks have the same communicators
	OpenRequests bool // the table of requests is full too
	FewerPeers   int  // if not 0, only so many channels are in use
}

// FullPage returns the page of a rank that waits in MPI_Recv, with full tables of communicators and channels.
func FullPage(tb testing.TB, pid, rank, perHost int, f Filling) *Page {
	l := runningPage(f.Size, rank)
	l.head.commSlots = maxComms
	for slot := worldSlot; slot < maxComms; slot++ {
		c := &l.comms[slot]
		*c = comm{id: uint64(slot), size: int32(f.Size), rank: int32(rank), count: 1000, runCount: 1000}
		c.madeBy = uint32(opNamed("MPI_Comm_dup"))
		if f.OwnComms && slot != worldSlot {
			c.id, c.size, c.rank = uint64(rank*maxComms+slot), 2, 0
		}
		for n := c.runCount - recentRuns; n < c.runCount; n++ {
			c.runs[n%recentRuns] = run{from: n + 1, bytes: int64(n), place: 4096 + n, op: opNamed("MPI_Bcast")}
		}
	}
	l.head.channelSlots = maxChannels
	if f.FewerPeers != 0 {
		l.head.channelSlots = uint32(f.FewerPeers)
	}
	for i := range int(l.head.channelSlots) {
		bucket, peer, slot := i%tagBuckets, i/tagBuckets%perHost, worldSlot+i/tagBuckets/perHost
		if f.PeersAway {
			peer += perHost
		}
		both := tally{count: 1000, sum: uint64(1000 * bucket), squares: uint64(1000 * bucket * bucket)}
		l.channels[i] = channel{comm: uint16(slot), bucket: uint16(bucket), peer: int32(peer)}
		l.channels[i].sent, l.channels[i].received = both, both
	}
	receive := receiveCall("MPI_Recv", (rank+1)%f.Size, 0)
	l.block(int32(pid), receive)
	for i := 0; f.OpenRequests && i < maxRequests; i++ {
		l.requests[i] = request{call: receiveCall("MPI_Irecv", (rank+1)%f.Size, rank+i), state: requestActive}
		l.head.requestSlots = maxRequests
	}
	page := l.open(tb)
	page.Pid = pid
	return page
}
