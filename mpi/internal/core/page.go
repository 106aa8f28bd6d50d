package core

import (
	"encoding/json"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Page is memory that rankrun's agent reads. Its head has the layout of the C recorder's,
// and then comes a statement in JSON, which is written only while the rank stands still.
type Page struct {
	head *pageHead
	text []byte
}

type pageHead struct {
	format, stage uint32
	steps, polls  uint64
	pid, size     int32
	length        uint32 // of the statement; 0 while there is none
}

const (
	pageFormat, textAt, pageBytes = 0x476f0001, pageSize, 4 << 20

	stageStarting, stageRunning, stageFinalizing, stageFinalized = 1, 2, 3, 4
)

// OpenPage hands a page to the agent that setting names. It returns nil if that fails, since no job is to fail for want of one.
func OpenPage(setting string, size int) *Page {
	var limit unix.Rlimit
	fields := strings.Fields(setting)
	if len(fields) < 2 || unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) != nil || limit.Cur < pageBytes {
		return nil
	}
	fd, err := unix.MemfdCreate("rankrun-record", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }()
	memory, err := unix.Mmap(fd, 0, pageBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil || unix.Ftruncate(fd, pageBytes) != nil {
		return nil
	}
	p := &Page{(*pageHead)(unsafe.Pointer(&memory[0])), memory[textAt:]}
	*p.head = pageHead{format: pageFormat, stage: stageStarting, size: int32(size)}
	out, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(out) }()
	if unix.SetsockoptTimeval(out, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: 10}) != nil ||
		unix.Sendmsg(out, []byte(setting), unix.UnixRights(fd), &unix.SockaddrUnix{Name: "@" + fields[1]}, unix.MSG_NOSIGNAL) != nil {
		return nil
	}
	return p
}

func (p *Page) setStage(stage uint32, steps uint64) {
	if p != nil {
		atomic.StoreUint32(&p.head.length, 0)
		atomic.StoreUint32(&p.head.stage, stage)
		atomic.StoreUint64(&p.head.steps, steps)
	}
}

func (p *Page) write(s *statement) {
	text, _ := json.Marshal(s) // it holds nothing that JSON lacks
	if atomic.StoreUint32(&p.head.length, 0); len(text) <= len(p.text) {
		atomic.StoreUint32(&p.head.length, uint32(copy(p.text, text)))
	}
}

// telling is when the page was last written, and what the engine's counters were.
type telling struct {
	progress, stepsTold, arrivals, tested uint64
	tries                                 uint64 // entries, and waits given up
	movedAt                               time.Time
	due                                   time.Duration // after movedAt
}

// tell renews the page. A statement stops all goroutines for a moment, so a rank that stays still writes fewer and fewer.
func (e *Engine) tell() {
	const first, longest, loop = 700 * time.Millisecond, time.Minute, 20
	progress, steps, tries := 1+e.steps-e.idleSteps+e.moves+e.entries-e.idleEntries, e.steps-e.idleSteps, e.entries+e.giveUps
	switch {
	case e.Page == nil:
	case progress != e.progress && (e.arrived == e.arrivals || e.due == 0 || steps != e.stepsTold):
		stage := uint32(stageRunning)
		if e.finalizing {
			stage = stageFinalizing
		}
		e.Page.setStage(stage, progress)
		e.telling = telling{progress, steps, e.arrived, e.tests, tries, time.Now(), first}
	case time.Since(e.movedAt) >= e.due || (e.arrived != e.arrivals || tries != e.tries) && e.due > first:
		s := e.state(e.tests-e.tested > loop)
		s.Polls = s.Polls || e.retries() && len(s.Waits) > 0
		e.Page.write(s)
		e.progress, e.arrivals, e.tested, e.tries, e.due = progress, e.arrived, e.tests, tries, time.Since(e.movedAt)+min(e.due, longest)
	}
}
