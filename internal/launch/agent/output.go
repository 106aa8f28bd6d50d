package agent

import (
	"math"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

const (
	// grownPipe is the size of pipe for a rank that writes fast.
	grownPipe = 1 << 20
	// maxGrownPipes keeps a host's pipes well within the kernel's allowance for one user.
	maxGrownPipes = 8
)

// output carries what ranks write to the job. When the window is spent it
// stops reading, and the ranks wait in their own writes.
type output struct {
	link  *tree.Link
	host  int
	chunk int // the size of a grown pipe, which is the most that one message carries

	// turn is held from a read until its bytes are on the link, so one buffer serves all ranks.
	turn   sync.Mutex
	buffer []byte
	grown  int

	mu      sync.Mutex
	opened  sync.Cond
	window  int
	sent    int
	stalls  int // counts each start and each end of a wait for the window
	overlog int // the cost of the library's texts that have been sent since the window was last open
	dropped bool
	readers map[*reader]bool
}

func newOutput(link *tree.Link, host, window int) *output {
	o := &output{link: link, host: host, chunk: min(grownPipe, window/2), window: window, readers: map[*reader]bool{}}
	o.opened.L = &o.mu
	return o
}

// carry follows one stream to its end.
func (o *output) carry(rank jobinfo.Proc, stream jobinfo.Stream, file *os.File) {
	r := newReader(file)
	o.mu.Lock()
	o.readers[r] = true
	o.mu.Unlock()
	go func() {
		m, grown := &msg.Output{Proc: rank, Stream: stream}, false
		r.each(func(fd int) (int, error) { return o.forward(m, fd, &grown) })
		o.link.Send(o.host, m) // with no data, it ends the stream
		o.mu.Lock()
		delete(o.readers, r)
		o.mu.Unlock()
		r.close()
	}()
}

// forward passes on some of what fd holds, and returns as a read does.
func (o *output) forward(m *msg.Output, fd int, grown *bool) (int, error) {
	o.turn.Lock()
	defer o.turn.Unlock()
	if *grown {
		if n, _ := unix.IoctlGetInt(fd, unix.TIOCINQ); n >= proc.UsualPipe/2 && o.spend(n) {
			o.link.SpliceOutput(o.host, m, fd, n)
			return n, nil
		}
	}
	if o.buffer == nil {
		o.buffer = make([]byte, tree.OutputRoom+proc.UsualPipe, tree.OutputRoom+proc.UsualPipe+1)
	}
	n, err := syscall.Read(fd, o.buffer[tree.OutputRoom:])
	if n <= 0 {
		return n, err
	}
	if n >= proc.UsualPipe/2 && !*grown && o.grown < maxGrownPipes {
		*grown, o.grown = true, o.grown+1
		proc.WidenPipe(fd, o.chunk)
		proc.WidenPipe(linkOut, o.chunk)
	}
	if o.spend(n) {
		o.link.WriteOutput(o.host, m, o.buffer[:tree.OutputRoom+n])
	}
	return n, nil
}

// spend waits for room in the window and takes that of size bytes. It reports whether output is still wanted.
func (o *output) spend(size int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.window <= 0 {
		o.stalls++
		o.opened.Wait()
		o.stalls++
	}
	o.window -= msg.Cost(size)
	o.sent += size
	return !o.dropped
}

// log sends a text of an MPI library's. It does not wait, and so may overdraw the window.
func (o *output) log(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.window <= 0 {
		o.overlog += msg.Cost(len(text))
	}
	o.window -= msg.Cost(len(text))
	o.link.Send(o.host, &msg.Log{Text: text})
}

// awaitLogRoom holds up a rank's requests while too many texts wait for a blocked reader.
// A few do not, so that the MPI_Abort which follows a library's last words is still heard.
func (o *output) awaitLogRoom() {
	const mostOverlog = 256 << 10
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.window <= 0 && o.overlog > mostOverlog {
		o.opened.Wait()
	}
}

func (o *output) credit(cost int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.window += cost
	if o.window > 0 {
		o.overlog = 0
	}
	o.opened.Broadcast()
}

// discard lets the ranks write into nothing, so that they can act on a signal.
func (o *output) discard() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dropped, o.window = true, math.MaxInt/2
	o.opened.Broadcast()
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
