// Package tree carries messages between a job and its agents.
//
// A link is any two-way byte stream that only the job's owner can reach: two
// pipes, an ssh channel or a TLS connection. Each frame names the host that it
// comes from or the hosts that it is meant for, so a link serves a whole
// subtree, and a relay passes a frame on without decoding it.
//
// Posting a frame never blocks, so neither end can stall the other; only a rank's
// output is written by a caller that waits. What could be unbounded, output and
// input, is paced by the windows that package msg defines.
package tree

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/outbox"
)

// Greeting is the first line that a guard writes into a remote shell. Its number is the link's version.
const Greeting = "rankrun link 2\n"

// What a frame has in place of a host's number.
const (
	Everyone = 1<<31 - 1 // all hosts at the far end of the link
	Several  = 1<<31 - 2 // those of To, which stand on a line before the body
)

// A Frame is an encoded message on its way. Nobody changes its body.
type Frame struct {
	Host    int // whom it is from, or for
	To      idset.Set
	Body    []byte
	Recycle func() // if set, the last user of Body may call it
}

// IsFor reports whether a frame from the job is meant for host.
func (f Frame) IsFor(host int) bool { return f.Host == host || f.Host == Everyone || f.To.Has(host) }

// Decode returns the frame's message.
func (f Frame) Decode(codec *msg.Codec) (msg.Message, error) {
	m, err := codec.Decode(f.Body)
	if output, ok := m.(*msg.Output); ok {
		output.Recycle = f.Recycle
	}
	return m, err
}

// A Conn carries frames both ways. One goroutine may take them while others post.
type Conn interface {
	Post(Frame)
	Next() (Frame, error)
	Heard() bool // whether any bytes have come since the last call
	Flush()      // waits until all that was posted is written, or the wire has broken
	Close()      // the far end reads the end
}

// A frame is a mark, its body's length, a host, the body and another mark. No
// text holds either mark: something that .bashrc has started may print into an
// ssh channel at any time. Between frames that is passed over, and inside one it is noticed.
const (
	frameStart, frameEnd = 0xff, 0xfe
	frameHeader          = 9
	maxBody              = 1 << 30
)

// A Link is the Wire over a byte stream.
type Link struct {
	w     io.Writer
	in    *bufio.Reader
	out   *outbox.Box
	codec *msg.Codec
	heard atomic.Bool
	spare buffers
}

// NewLink returns a link that reads from r and writes to w.
func NewLink(r io.Reader, w io.Writer) *Link {
	l := &Link{w: w, out: outbox.New(w), codec: msg.NewCodec()}
	l.in = bufio.NewReaderSize(listener{r, &l.heard}, 16<<10)
	return l
}

// listener notes each read, so that a long frame on a slow link is not taken for silence.
type listener struct {
	io.Reader
	heard *atomic.Bool
}

func (l listener) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	l.heard.Store(true)
	return n, err
}

func putFrameHeader(frame []byte, host, size int) []byte {
	frame[0] = frameStart
	binary.BigEndian.PutUint32(frame[1:], uint32(size))
	binary.BigEndian.PutUint32(frame[5:], uint32(host))
	return frame
}

// Greet queues the Greeting.
func (l *Link) Greet() { l.out.Post([]byte(Greeting)) }

// Post queues a frame.
func (l *Link) Post(f Frame) {
	head := make([]byte, frameHeader)
	if f.Host == Several {
		head = append(f.To.Append(head), '\n')
	}
	l.out.Wrap(putFrameHeader(head, f.Host, len(head)-frameHeader+len(f.Body)), f.Body, []byte{frameEnd})
}

// Send queues m, which is from or for host.
func (l *Link) Send(host int, m msg.Message) { l.Post(Frame{Host: host, Body: l.codec.Append(nil, m)}) }

// Close closes the writer, and drops what is not yet written.
func (l *Link) Close() {
	if closer, ok := l.w.(io.Closer); ok {
		_ = closer.Close() // it may be broken already
	}
}

// Flush waits until all that was sent is written, or the link has broken.
func (l *Link) Flush() { l.out.Flush() }

var errForeign = errors.New("another program has written into its link; look in the shell's start-up files, such as .bashrc, for one that prints in the background")

// Next waits for the next frame.
func (l *Link) Next() (f Frame, err error) {
	var header [frameHeader - 1]byte
	_, err = l.in.ReadSlice(frameStart)
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = l.in.ReadSlice(frameStart)
	}
	if err == nil {
		_, err = io.ReadFull(l.in, header[:])
	}
	if err != nil {
		return f, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxBody {
		return f, errForeign
	}
	f.Body, f.Recycle = l.spare.take(int(size))
	if _, err := io.ReadFull(l.in, f.Body); err != nil {
		return f, err
	}
	if mark, err := l.in.ReadByte(); err != nil || mark != frameEnd {
		return f, cmp.Or(err, errForeign)
	}
	if f.Host = int(binary.BigEndian.Uint32(header[4:])); f.Host == Several {
		var to []byte
		to, f.Body, _ = bytes.Cut(f.Body, []byte{'\n'})
		f.To, err = idset.Parse(string(to))
	}
	return f, err
}

// Receive waits for the next message.
func (l *Link) Receive() (msg.Message, error) {
	f, err := l.Next()
	if err != nil {
		return nil, err
	}
	return f.Decode(l.codec)
}

// Heard reports whether any bytes have come since the last call.
func (l *Link) Heard() bool { return l.heard.Swap(false) }
