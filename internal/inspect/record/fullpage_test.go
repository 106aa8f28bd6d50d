package record

import (
	"os"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A Filling says how the tables of a made-up page are filled.
type Filling struct {
	Size       int  // of the job
	PeersAway  bool // messages go to other hosts, so that none is netted on this one
	OwnComms   bool // no two ranks have the same communicators
	OpenPosts  bool // the table of requests is full too
	FewerPeers int  // if not 0, only so many channels are in use
}

// FullPage returns the page of a rank that waits in MPI_Recv, with full tables of communicators and channels.
func FullPage(tb testing.TB, pid, rank, perHost int, f Filling) *Page {
	op := func(name string) uint16 {
		return uint16(slices.IndexFunc(wrappers(), func(w wrapper) bool { return w.name == name }))
	}
	l := new(layout)
	h := header{format: pageFormat, stage: stageRunning, steps: 1, size: int32(f.Size), threads: 1, comms: maxComms}
	for slot := worldSlot; slot < maxComms; slot++ {
		c := &l.comms[slot]
		*c = comm{id: uint64(slot), size: int32(f.Size), place: int32(rank), count: 1000, runCount: 1000}
		c.madeBy = uint32(op("MPI_Comm_dup"))
		if f.OwnComms && slot != worldSlot {
			c.id, c.size, c.place = uint64(rank*maxComms+slot), 2, 0
		}
		for n := c.runCount - keptRuns; n < c.runCount; n++ {
			c.runs[n%keptRuns] = run{from: n + 1, bytes: int64(n), caller: 4096 + n, op: uint32(op("MPI_Bcast"))}
		}
	}
	h.channels = maxChannels
	if f.FewerPeers != 0 {
		h.channels = uint32(f.FewerPeers)
	}
	for i := range int(h.channels) {
		bucket, peer, slot := i%evidence.Buckets, i/evidence.Buckets%perHost, worldSlot+i/evidence.Buckets/perHost
		if f.PeersAway {
			peer += perHost
		}
		tally := evidence.Tally{Count: 1000, Sum: int64(1000 * bucket), Squares: int64(1000 * bucket * bucket)}
		l.channels[i] = channel{comm: uint16(slot), bucket: uint16(bucket), peer: int32(peer), sent: tally, received: tally}
	}
	receive := call{op: op("MPI_Recv"), comm: worldSlot, dest: evidence.Nobody, source: int32((rank + 1) % f.Size), root: evidence.Nobody}
	l.threads[0].tid, l.threads[0].inside, l.threads[0].calls[0] = int32(pid), 1, receive
	for i := 0; f.OpenPosts && i < maxPosts; i++ {
		receive.op, receive.wanted = op("MPI_Irecv"), int32(rank+i)
		l.posts[i], h.posts = post{call: receive, state: postActive}, maxPosts
	}

	fd, err := unix.MemfdCreate("page", unix.MFD_CLOEXEC)
	if err != nil {
		tb.Fatal(err)
	}
	page := &Page{Pid: pid, InitCount: 1, file: os.NewFile(uintptr(fd), "page")}
	tb.Cleanup(page.Close)
	*(*header)(unsafe.Pointer(l)) = h
	if _, err := page.file.Write(unsafe.Slice((*byte)(unsafe.Pointer(l)), unsafe.Sizeof(*l))); err != nil {
		tb.Fatal(err)
	}
	return page
}
