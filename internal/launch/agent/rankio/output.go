package rankio

import (
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/inspect/failure"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file copies the ranks' stdout and stderr to the link.
//
// Small amounts go through one shared buffer. A stream that fills half of its pipe between two reads is taken to be
// fast: its pipe is widened, and from then on large amounts are spliced to the link without being read.

const (
	// widePipe is the size of pipe for a rank that writes fast.
	widePipe = 1 << 20
	// maxWidePipes keeps a host's pipes well within the kernel's allowance for one user.
	maxWidePipes = 8
	// largeRead is the amount of waiting bytes that marks a stream as fast.
	largeRead = proc.UsualPipe / 2
)

// An Output carries what ranks write to the launcher. When the window is spent it stops reading, and the ranks wait
// in their own writes. It is safe for concurrent use.
type Output struct {
	Tails *failure.Tails // the end of what each rank has written

	link     *tree.Link
	linkFD   int
	host     int
	pipeSize int // of a widened pipe, which is the most that one message carries
	window   *window

	// copying is held from a read until its bytes are on the link, so that one buffer serves all ranks.
	copying   sync.Mutex
	buffer    []byte
	widePipes int
	reads     atomic.Uint64 // twice the number of reads, plus one while one is under way

	mu      sync.Mutex
	readers map[*Reader]jobinfo.Proc
}

// A stream is one rank's stdout or stderr.
type stream struct {
	header msg.Output // it has no Data
	wide   bool
}

// NewOutput returns the Output of a host. linkFD is the descriptor that link writes to.
func NewOutput(link *tree.Link, linkFD, host, window int) *Output {
	o := &Output{
		link:     link,
		linkFD:   linkFD,
		host:     host,
		pipeSize: min(widePipe, window/2),
		window:   newWindow(window),
		readers:  map[*Reader]jobinfo.Proc{},
	}
	o.Tails = failure.NewTails(o.settle)
	return o
}

// Forward starts copying one stream, and closes file at its end.
func (o *Output) Forward(rank jobinfo.Proc, kind jobinfo.Stream, file *os.File) {
	r := NewReader(file)
	if kind == jobinfo.Stdout {
		o.Tails.Follow(rank)
	}
	o.mu.Lock()
	o.readers[r] = rank
	o.mu.Unlock()
	go func() {
		s := &stream{header: msg.Output{Proc: rank, Stream: kind}}
		r.Each(func(fd int) (int, error) { return o.copySome(s, fd) })
		o.link.Send(o.host, &s.header) // An Output with no data ends the stream.
		o.mu.Lock()
		delete(o.readers, r)
		o.mu.Unlock()
		r.Close()
	}()
}

// copySome passes on some of what fd holds, and returns as a read does.
func (o *Output) copySome(s *stream, fd int) (int, error) {
	o.copying.Lock()
	defer o.copying.Unlock()
	o.reads.Add(1)
	defer o.reads.Add(1)
	if s.wide {
		waiting, _ := unix.IoctlGetInt(fd, unix.TIOCINQ)
		if waiting >= largeRead && o.window.spend(waiting) {
			o.link.SpliceOutput(o.host, &s.header, fd, waiting)
			return waiting, nil
		}
	}
	if o.buffer == nil {
		// WriteOutput needs room for the frame's header before the data, and for one byte after it.
		o.buffer = make([]byte, tree.OutputRoom+proc.UsualPipe, tree.OutputRoom+proc.UsualPipe+1)
	}
	n, err := syscall.Read(fd, o.buffer[tree.OutputRoom:])
	if n <= 0 {
		return n, err
	}
	o.Tails.Add(s.header.Proc, s.header.Stream, o.buffer[tree.OutputRoom:][:n])
	if n >= largeRead && !s.wide && o.widePipes < maxWidePipes {
		s.wide = true
		o.widePipes++
		proc.WidenPipe(fd, o.pipeSize)
		proc.WidenPipe(o.linkFD, o.pipeSize)
	}
	if o.window.spend(n) {
		o.link.WriteOutput(o.host, &s.header, o.buffer[:tree.OutputRoom+n])
	}
	return n, nil
}

// settle waits until all that a rank has written so far has been read. A slow reader may keep that from happening, so
// it gives up soon.
func (o *Output) settle(rank jobinfo.Proc) {
	const timeout, pause = 150 * time.Millisecond, time.Millisecond
	deadline := time.Now().Add(timeout)
	o.mu.Lock()
	var own []*Reader
	for r, owner := range o.readers {
		if owner == rank {
			own = append(own, r)
		}
	}
	o.mu.Unlock()
	for slices.ContainsFunc(own, (*Reader).hasUnread) && time.Now().Before(deadline) {
		time.Sleep(pause)
	}
	for reads := o.reads.Load(); reads%2 == 1 && o.reads.Load() == reads && time.Now().Before(deadline); {
		time.Sleep(pause)
	}
}

// Log sends a text of an MPI library's. It does not wait, and so may overdraw the window.
func (o *Output) Log(text string) {
	o.window.overdraw(len(text))
	o.link.Send(o.host, &msg.Log{Text: text})
}

// AwaitLogRoom waits while too many of Log's texts are queued for a blocked reader. It does not wait for a few, so
// that the MPI_Abort which follows a library's error message still gets through.
func (o *Output) AwaitLogRoom() { o.window.awaitSmallOverdraft() }

// Credit gives back part of the window.
func (o *Output) Credit(cost int) { o.window.credit(cost) }

// Discard drops all further output, so that ranks are not held up in a write and can act on a signal.
func (o *Output) Discard() { o.window.discard() }

// Counters describes the output so far.
func (o *Output) Counters() Counters { return o.window.read() }

// Finish sends what the pipes still hold, and waits until all streams have ended.
func (o *Output) Finish() {
	o.mu.Lock()
	readers := slices.Collect(maps.Keys(o.readers))
	o.mu.Unlock()
	for _, r := range readers {
		r.Drain()
	}
	for _, r := range readers {
		r.awaitClose()
	}
}
