package core

import (
	"encoding/json"
	"runtime"
	"strings"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file holds the page that a rank shares with rankrun's agent, and decides when to write to it.

// A Page is memory that rankrun's agent reads. It starts with a head in the layout of the C recorder's. A statement in
// JSON follows, which is written only while the rank makes no progress.
type Page struct {
	head *pageHead
	text []byte
}

type pageHead struct {
	format    uint32
	stage     uint32
	progress  uint64 // changes whenever the rank has made progress
	polls     uint64 // the updates that have found the statement still true
	_         int32  // the C recorder's pid
	worldSize int32
	length    uint32 // the bytes of the statement; 0 while there is none
	_         uint32
	shownWait
}

const (
	pageFormat = 0x476f0001 // "Go", and version 1
	textOffset = osPageSize
	pageBytes  = 4 << 20
)

// The stages of a rank have the same numbers as in the C recorder.
const (
	stageStarting   = 1
	stageRunning    = 2
	stageFinalizing = 3
	stageFinalized  = 4
)

// OpenPage makes a page and sends it to the agent. setting is the value of RANKRUN_RECORDER, whose second field names
// the agent's socket. OpenPage returns nil on any failure, because a job can run without a page.
func OpenPage(setting string, worldSize int) *Page {
	fields := strings.Fields(setting)
	if len(fields) < 2 {
		return nil
	}
	var limit unix.Rlimit // The limit on the size of files applies to a memfd too.
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil || limit.Cur < pageBytes {
		return nil
	}
	fd, err := unix.MemfdCreate("rankrun-record", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }()
	memory, err := unix.Mmap(fd, 0, pageBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil
	}
	if err := unix.Ftruncate(fd, pageBytes); err != nil {
		return nil
	}
	p := &Page{head: (*pageHead)(unsafe.Pointer(&memory[0])), text: memory[textOffset:]}
	*p.head = pageHead{format: pageFormat, stage: stageStarting, worldSize: int32(worldSize)}
	if err := sendDescriptor(fields[1], fd, setting); err != nil {
		return nil
	}
	return p
}

// sendDescriptor sends fd and a text, as one datagram, to a Unix socket in the abstract namespace.
func sendDescriptor(socketName string, fd int, text string) error {
	sender, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(sender) }()
	if err := unix.SetsockoptTimeval(sender, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: 10}); err != nil {
		return err
	}
	address := &unix.SockaddrUnix{Name: "@" + socketName}
	return unix.Sendmsg(sender, []byte(text), unix.UnixRights(fd), address, unix.MSG_NOSIGNAL)
}

// setStage publishes progress, and withdraws the statement, which that has made stale. p may be nil.
func (p *Page) setStage(stage uint32, progress uint64) {
	if p != nil {
		atomic.StoreUint32(&p.head.length, 0)
		atomic.StoreUint32(&p.head.stage, stage)
		atomic.StoreUint64(&p.head.progress, progress)
	}
}

// write replaces the statement. The length is 0 while the text changes, and stays 0 if the text does not fit.
func (p *Page) write(s *statement) {
	text, _ := json.Marshal(s) // Marshal cannot fail on these types.
	atomic.StoreUint32(&p.head.length, 0)
	if len(text) <= len(p.text) {
		atomic.StoreUint32(&p.head.length, uint32(copy(p.text, text)))
	}
}

// NoteAbort leaves the calling goroutine's stack on the page, so that rankrun can say where the job was aborted. The
// process must then exit: the engine stays locked, so that nothing replaces that statement.
func (e *Engine) NoteAbort() {
	const maxDump = 64 << 10
	if e.Page == nil {
		return
	}
	dump := make([]byte, maxDump)
	g := readGoroutine(string(dump[:runtime.Stack(dump, false)]), stdlibDirectory())
	e.mu.Lock()
	e.Page.write(&statement{Stack: g.stack})
}

// A pageState is what an engine remembers from the last time that it wrote to its page.
type pageState struct {
	published     pageCounters
	progressAt    time.Time     // when progress was last published
	nextStatement time.Duration // how long after progressAt the next statement is due; 0 before the first update
}

// pageCounters are the counts whose changes decide what updatePage does.
type pageCounters struct {
	progress    uint64 // completions, bytes and calls, apart from cancelled calls and their retries; never 0
	completions uint64 // apart from cancelled calls
	arrivals    uint64 // unexpected messages
	failedTests uint64
	attempts    uint64 // all calls, and all cancellations
}

func (e *Engine) currentCounters() pageCounters {
	completions := e.completions - e.abandonedCount
	return pageCounters{
		progress:    1 + completions + e.bytesMoved + e.entryCount - e.retryCount,
		completions: completions,
		arrivals:    e.arrivals,
		failedTests: e.failedTests,
		attempts:    e.entryCount + e.cancelCount,
	}
}

// updatePage publishes the rank's progress, or else writes a statement if one is due.
//
// A statement stops all goroutines for a moment, to take their stacks. So the first one waits until the rank has been
// still for a while, and the interval then doubles. One that has become out of date is renewed at once.
func (e *Engine) updatePage() {
	const (
		firstInterval = 700 * time.Millisecond
		maxInterval   = time.Minute
		maxLoneTests  = 20 // More failed tests than this since the last update mean that the rank polls in a loop.
	)
	if e.Page == nil {
		return
	}
	now, last := e.currentCounters(), e.published
	// The bytes of an unexpected message are the sender's progress, and do not show that this rank has made any.
	onlyArrivals := now.arrivals != last.arrivals && now.completions == last.completions && e.nextStatement != 0
	hasStatement := e.nextStatement > firstInterval
	isOutdated := hasStatement && (now.arrivals != last.arrivals || now.attempts != last.attempts)
	switch {
	case now.progress != last.progress && !onlyArrivals:
		stage := uint32(stageRunning)
		if e.finalizing {
			stage = stageFinalizing
		}
		e.Page.setStage(stage, now.progress)
		e.pageState = pageState{published: now, progressAt: time.Now(), nextStatement: firstInterval}
	case time.Since(e.progressAt) >= e.nextStatement || isOutdated:
		s := e.newStatement(now.failedTests-last.failedTests > maxLoneTests)
		s.Polls = s.Polls || e.isRetrying() && len(s.Waits) > 0
		e.Page.write(s)
		now.completions = last.completions // Completions are published only as progress.
		e.published = now
		e.nextStatement = time.Since(e.progressAt) + min(e.nextStatement, maxInterval)
	case hasStatement:
		atomic.AddUint64(&e.Page.head.polls, 1)
	}
}
