// Package tree carries messages between a job and its agents.
//
// A link is any two-way byte stream that only the job's owner can reach: two
// pipes on the launcher's host, the ssh channel elsewhere. Each frame
// names the host that it comes from or is meant for, so a link may serve many
// hosts, and a relay can pass a frame on without decoding it.
//
// Sending never blocks, so neither end can stall the other. What could be
// unbounded, output and input, is paced by the windows that package msg defines.
package tree

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"

	"github.com/rankrun/rankrun/internal/msg"
	"github.com/rankrun/rankrun/internal/outbox"
)

// Greeting is the first line that an agent writes. Its number is the link's version.
const Greeting = "rankrun link 1\n"

// Everyone addresses a frame to all hosts at the far end of a link.
const Everyone = 1<<31 - 1

// A frame is a mark, its body's length, a host, the body and another mark. No
// text holds either mark: something that .bashrc has started may print into an
// ssh channel at any time. Between frames that is passed over, and inside one it is noticed.
const (
	frameStart, frameEnd = 0xff, 0xfe
	frameHeader          = 9
	maxBody              = 1 << 30
)

// A Link is one end of a connection. One goroutine may receive while others send.
type Link struct {
	in    *bufio.Reader
	out   *outbox.Box
	codec *msg.Codec
	heard atomic.Bool
	spare buffers
}

// NewLink returns a link that reads from r and writes to w.
func NewLink(r io.Reader, w io.Writer) *Link {
	l := &Link{out: outbox.New(w), codec: msg.NewCodec()}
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

// seal makes a frame of a body that has room for the header before it.
func seal(frame []byte, host int) []byte {
	return append(putFrameHeader(frame, host, len(frame)-frameHeader), frameEnd)
}

// Greet queues the Greeting.
func (l *Link) Greet() { l.out.Post([]byte(Greeting)) }

// Send queues m, which is from or for host.
func (l *Link) Send(host int, m msg.Message) {
	l.out.Post(seal(l.codec.Append(make([]byte, frameHeader, 256), m), host))
}

// Flush waits until all that was sent is written, or the link has broken.
func (l *Link) Flush() { l.out.Flush() }

var errForeign = errors.New("another program has written into its link; look in the shell's start-up files, such as .bashrc, for one that prints in the background")

// Receive waits for the next message and returns it with the host that its frame names.
func (l *Link) Receive() (int, msg.Message, error) {
	var header [frameHeader - 1]byte
	_, err := l.in.ReadSlice(frameStart)
	for errors.Is(err, bufio.ErrBufferFull) {
		_, err = l.in.ReadSlice(frameStart)
	}
	if err == nil {
		_, err = io.ReadFull(l.in, header[:])
	}
	if err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxBody {
		return 0, nil, errForeign
	}
	body, recycle := l.spare.take(int(size))
	if _, err := io.ReadFull(l.in, body); err != nil {
		return 0, nil, err
	}
	if mark, err := l.in.ReadByte(); err != nil || mark != frameEnd {
		return 0, nil, cmp.Or(err, errForeign)
	}
	m, err := l.codec.Decode(body)
	if output, ok := m.(*msg.Output); ok && err == nil {
		output.Recycle = recycle
	}
	return int(binary.BigEndian.Uint32(header[4:])), m, err
}

// Heard reports whether any bytes have come since the last call.
func (l *Link) Heard() bool { return l.heard.Swap(false) }
