package agent

import (
	"math"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/tree"
)

const (
	outputChunk = 256 << 10
	// usualPipe is the kernel's default size. A rank that fills it gets a pipe of outputChunk.
	usualPipe = 64 << 10
	// maxGrownPipes keeps a host's pipes well within the kernel's allowance for one user.
	maxGrownPipes = 32
)

// output carries what ranks write to the job. When the window is spent it
// stops reading, and the ranks wait in their own writes.
type output struct {
	link *tree.Link
	host int

	// turn is held from a read until its bytes are on the link, so one buffer serves all ranks.
	turn   sync.Mutex
	buffer []byte
	grown  int

	mu      sync.Mutex
	opened  sync.Cond
	window  int
	sent    int
	stalls  int // counts each start and each end of a wait for the window
	dropped bool
	readers map[*reader]bool
}

func newOutput(link *tree.Link, host, window int) *output {
	o := &output{link: link, host: host, window: window, readers: map[*reader]bool{}}
	o.opened.L = &o.mu
	return o
}

// carry follows one stream to its end.
func (o *output) carry(proc msg.Proc, stream msg.Stream, file *os.File) {
	r := newReader(file)
	o.mu.Lock()
	o.readers[r] = true
	o.mu.Unlock()
	go func() {
		grown := false
		r.each(func(fd int) (int, error) { return o.forward(proc, stream, fd, &grown) })
		o.link.Send(o.host, &msg.Output{Proc: proc, Stream: stream})
		o.mu.Lock()
		delete(o.readers, r)
		o.mu.Unlock()
		r.close()
	}()
}

func (o *output) forward(proc msg.Proc, stream msg.Stream, fd int, grown *bool) (int, error) {
	o.turn.Lock()
	defer o.turn.Unlock()
	if o.buffer == nil {
		o.buffer = make([]byte, tree.OutputRoom+outputChunk)
	}
	n, err := syscall.Read(fd, o.buffer[tree.OutputRoom:])
	if n <= 0 {
		return n, err
	}
	if n >= usualPipe/2 && !*grown && o.grown < maxGrownPipes {
		*grown, o.grown = true, o.grown+1
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, outputChunk) // only for speed
	}
	frame := o.buffer[:tree.OutputRoom+n]
	if o.spend((&msg.Output{Data: frame[tree.OutputRoom:]}).Cost()) {
		o.link.WriteOutput(o.host, proc, stream, frame)
	}
	return n, nil
}

// spend waits for room in the window and takes cost from it. It reports whether output is still wanted.
func (o *output) spend(cost int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.window <= 0 {
		o.stalls++
		o.opened.Wait()
		o.stalls++
	}
	o.window -= cost
	o.sent += cost
	return !o.dropped
}

func (o *output) credit(cost int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.window += cost
	o.opened.Signal()
}

// discard lets the ranks write into nothing, so that they can act on a signal.
func (o *output) discard() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dropped, o.window = true, math.MaxInt/2
	o.opened.Signal()
}

func (o *output) total() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sent
}

func (o *output) stallCount() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.stalls
}

// stalledSince reports whether output has had to wait since stallCount returned count.
func (o *output) stalledSince(count int) bool { return count%2 == 1 || o.stallCount() != count }

// finish sends what the pipes still hold.
func (o *output) finish() {
	o.mu.Lock()
	var readers []*reader
	for r := range o.readers {
		r.finish()
		readers = append(readers, r)
	}
	o.mu.Unlock()
	for _, r := range readers {
		r.wait()
	}
}
