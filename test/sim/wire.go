package sim

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/rankrun/rankrun/internal/link/tree"
)

// A queue is one direction of a link in memory. Frames are shared, not copied.
type queue struct {
	mu     sync.Mutex
	filled sync.Cond
	frames []tree.Frame
	closed bool
	heard  atomic.Bool
}

// A wire is one end of a link in memory.
type wire struct{ in, out *queue }

func newWires() (a, b wire) {
	up, down := &queue{}, &queue{}
	up.filled.L, down.filled.L = &up.mu, &down.mu
	return wire{up, down}, wire{down, up}
}

func (w wire) Post(f tree.Frame) {
	w.out.mu.Lock()
	defer w.out.mu.Unlock()
	w.out.frames = append(w.out.frames, f)
	w.out.heard.Store(true)
	w.out.filled.Signal()
}

func (w wire) Next() (f tree.Frame, err error) {
	q := w.in
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.frames) == 0 {
		if q.closed {
			return f, io.EOF
		}
		q.filled.Wait()
	}
	f, q.frames[0], q.frames = q.frames[0], tree.Frame{}, q.frames[1:]
	return f, nil
}

func (w wire) Close() {
	w.out.mu.Lock()
	defer w.out.mu.Unlock()
	w.out.closed = true
	w.out.filled.Signal()
}

func (w wire) Heard() bool { return w.in.heard.Swap(false) }

func (wire) Flush() {}

func peerOf(w tree.Conn) tree.Peer { return tree.Peer{Conn: w, Explain: error.Error} }
