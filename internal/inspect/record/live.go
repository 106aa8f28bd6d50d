package record

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file maps a page, so that it can be sampled a hundred times a second without a system call.

// A Live is a page that is mapped. The rank writes to it meanwhile, so no index from it is trusted. A rank could also
// cut the file short, so the goroutine that reads it must have called debug.SetPanicOnFault.
type Live struct {
	memory []byte
	page   *pageLayout // nil for a rank of the Go package
	goHead *goHeader   // nil for any other
	thread *thread     // the one that stands for the rank
	ids    *threadIDs

	firstCalls uint64 // of the first thread, at the last ChooseThread

	goCall      string // the text of goCallBytes
	goCallBytes [nameBytes]byte
}

// Map returns the page as a Live, which outlasts it.
func (p *Page) Map() (*Live, error) {
	file, isFile := p.file.(*os.File)
	if !isFile {
		return nil, errors.ErrUnsupported
	}
	isGo, size := p.IsSelfReported(), int(unsafe.Sizeof(pageLayout{}))
	if isGo {
		size = reportOffset
	}
	if !hasAddressSpace() {
		return nil, errors.New("ulimit -v leaves rankrun too little room")
	}
	memory, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	if isGo {
		return &Live{memory: memory, goHead: (*goHeader)(unsafe.Pointer(&memory[0]))}, nil
	}
	page := (*pageLayout)(unsafe.Pointer(&memory[0]))
	return &Live{memory: memory, page: page, thread: &page.threads[0], ids: p.ids}, nil
}

// hasAddressSpace reports whether Go's runtime would still have room to grow after a page has been mapped.
func hasAddressSpace() bool {
	const reserve = 256 << 20
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return true
	}
	kibibytes, _ := strconv.ParseUint(proc.Status(os.Getpid(), "VmSize"), 10, 64) // The kernel writes a number.
	return kibibytes<<10+reserve < limit.Cur
}

// Close unmaps the page.
func (l *Live) Close() { _ = unix.Munmap(l.memory) }

// A Moment is what a page says that its rank is doing.
type Moment struct {
	Stage     evidence.Stage
	IsUnknown bool   // the page does not say
	Steps     uint64 // two for each call
	Polls     uint64

	InCall    bool
	HasPolled bool // it is in no call, and its latest was a poll that found nothing
	IsFileIO  bool // the call reads or writes a file, independently of other ranks

	// These are of that call or poll.
	Call  string
	Place uint64 // what stack.Process.Locations takes, or 0
}

// Prefetch returns a number of no meaning. Called for many pages in a row before Now, it lets the processor wait for
// their memory at the same time.
func (l *Live) Prefetch() uint64 {
	if l.page == nil {
		return 0
	}
	return l.page.head.steps + l.thread.callCount
}

// Now reads a few words of the page.
func (l *Live) Now() Moment {
	if l.goHead != nil {
		return l.nowInGo()
	}
	h, t := &l.page.head, l.thread
	m := Moment{Stage: h.stage.asEvidence(), IsUnknown: h.stopped != 0, Steps: h.steps, Polls: h.polls}
	switch {
	case t.inCall != 0:
		c := &t.calls[t.callCount%recentCalls]
		s := signatureOf(int(c.op))
		m.InCall, m.IsFileIO, m.Call, m.Place = true, s.role == roleFileOwn, s.name, cmp.Or(c.site, c.caller)
	case t.polls > 0 && t.polledAt == m.Steps:
		m.HasPolled, m.Call, m.Place = true, signatureOf(int(t.lastPoll.op)).name, t.lastPoll.caller
	}
	return m
}

func (l *Live) nowInGo() Moment {
	h := l.goHead
	m := Moment{Stage: h.stage.asEvidence(), IsUnknown: h.showsWaits == 0, Steps: 2 * h.calls, Polls: h.failedTests}
	switch {
	case h.waiters > 0:
		if name := h.call; name != l.goCallBytes {
			text, _, _ := bytes.Cut(name[:], []byte{0})
			l.goCallBytes, l.goCall = name, string(text)
		}
		m.InCall, m.Call, m.Place = true, l.goCall, h.caller
	case h.hasPolled != 0:
		m.HasPolled, m.Call = true, "MPI_Test"
	}
	return m
}

// ChooseThread picks the thread that stands for the rank, and returns its id, or 0 for a rank of the Go package. That
// is the thread which has called MPI_Init, unless it leaves the calls to another: it makes hardly any, or it sleeps and
// has made none for a while.
func (l *Live) ChooseThread(firstSleeps bool) (tid int) {
	const manyTimes = 100
	if l.page == nil {
		return 0
	}
	threads, first := l.page.threads[:min(l.page.head.threadSlots, maxThreads)], &l.page.threads[0]
	least := manyTimes * first.callCount
	if firstSleeps && first.inCall == 0 && first.callCount == l.firstCalls {
		least = 0
	}
	l.thread, l.firstCalls = first, first.callCount
	for i := 1; i < len(threads); i++ {
		if threads[i].callCount > least {
			l.thread, least = &threads[i], threads[i].callCount
		}
	}
	return int(l.ids.outerID(l.thread.tid))
}

// AppendWait adds the ranks that the call or the poll of a Moment may be waiting for. It adds at least one Target.
func (l *Live) AppendWait(wait profile.Wait, m Moment) profile.Wait {
	const maxTargets = 32
	switch t := l.thread; {
	case l.goHead != nil:
		return append(wait, profile.Target{Peer: max(l.goHead.peer, profile.AllMembers), IsWhole: true})
	case m.InCall:
		c := t.calls[t.callCount%recentCalls]
		if wait = l.appendTargets(wait, &c); len(wait) == 0 {
			wait = l.appendRequests(wait, c.order)
		}
	case m.HasPolled:
		for i := range min(t.probeCount, maxProbes) {
			wait = l.appendTargets(wait, &t.probes[i])
		}
		wait = l.appendRequests(wait, m.Steps)
	}
	slices.SortFunc(wait, func(a, b profile.Target) int {
		return cmp.Or(cmp.Compare(a.Comm, b.Comm), cmp.Compare(a.Peer, b.Peer))
	})
	if wait = slices.Compact(wait); len(wait) == 0 || len(wait) > maxTargets {
		return append(wait[:0], profile.Anyone())
	}
	return wait
}

// appendRequests adds the targets of the requests for which a wait began at the given steps.
func (l *Live) appendRequests(wait profile.Wait, steps uint64) profile.Wait {
	const maxSearched = 256 // More would take too long for a sample.
	slots := l.page.head.requestSlots
	for i := uint32(1); i < slots && slots <= maxSearched; i++ {
		if q := &l.page.requests[i]; q.waitedAt == steps && q.state >= requestActive {
			wait = l.appendTargets(wait, &q.call)
		}
	}
	return wait
}

func (l *Live) appendTargets(wait profile.Wait, c *call) profile.Wait {
	slot := c.comm
	if slot == 0 || slot >= maxComms {
		return wait
	}
	on := &l.page.comms[slot]
	add := func(peer int32) {
		target := profile.Target{Comm: shortID(on.id), Peer: peer, IsWhole: on.size == l.page.head.size}
		if slot == worldSlot || target.IsWhole && peer == profile.AllMembers {
			target.Comm = 0
		}
		wait = append(wait, target)
	}
	switch {
	case c.source >= 0 && c.dest >= 0:
		add(c.source)
		add(c.dest)
	case c.source >= 0 || c.dest >= 0:
		add(max(c.source, c.dest))
	case signatureOf(int(c.op)).role == roleFromRoot && c.root >= 0 && c.root != on.rank:
		add(c.root)
	default:
		add(profile.AllMembers)
	}
	return wait
}

func shortID(id uint64) uint32 { return uint32(id^id>>32) | 1 }

// Members returns a rank's places in its most used communicators, but for those that are like MPI_COMM_WORLD.
func (l *Live) Members(rank, limit int) (members []profile.Member) {
	if l.page == nil {
		return nil
	}
	counts := map[uint32]uint64{}
	for i := range min(l.page.head.commSlots, maxComms) {
		c := &l.page.comms[i]
		if isLikeWorld := c.size == l.page.head.size && int(c.rank) == rank; c.id != 0 && c.size > 1 && !isLikeWorld {
			counts[shortID(c.id)] = c.count
			members = append(members, profile.Member{Comm: shortID(c.id), CommRank: c.rank, Rank: int32(rank)})
		}
	}
	slices.SortStableFunc(members, func(a, b profile.Member) int { return cmp.Compare(counts[b.Comm], counts[a.Comm]) })
	return members[:min(len(members), limit)]
}
