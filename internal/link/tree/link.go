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

// This file reads and writes frames on a byte stream.

// Greeting is the first line that a guard writes into a remote shell. Its number is the link's version.
const Greeting = "rankrun link 2\n"

// A Conn carries frames both ways. One goroutine may take them while others post.
type Conn interface {
	Post(Frame)
	Next() (Frame, error)
	Heard() bool // reports whether any bytes have come since the last Heard, and resets that
	Flush()      // waits until all that was posted is written, or the link has broken
	Close()      // ends the link, which the far end sees as EOF
}

// On the stream, a frame is a start mark, its body's length, a host, the body and an end mark. The marks are there
// because a program that .bashrc has started may print into an ssh channel at any time. Neither mark occurs in UTF-8,
// so such text is skipped between frames, and is detected inside one.
const (
	frameStart, frameEnd     = 0xff, 0xfe
	frameSizeAt, frameHostAt = 1, 5
	frameHeader              = 9
	maxBody                  = 1 << 30
)

// A Link is a Conn over a byte stream.
type Link struct {
	w     io.Writer
	in    *bufio.Reader
	out   *outbox.Box
	codec *msg.Codec
	heard atomic.Bool
	pool  bufferPool
}

// NewLink returns a link that reads from r and writes to w.
func NewLink(r io.Reader, w io.Writer) *Link {
	l := &Link{w: w, out: outbox.New(w), codec: msg.NewCodec()}
	l.in = bufio.NewReaderSize(activityReader{r, &l.heard}, 16<<10)
	return l
}

// An activityReader sets heard at each read, so that a long frame on a slow link is not taken for silence.
type activityReader struct {
	io.Reader
	heard *atomic.Bool
}

func (l activityReader) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	l.heard.Store(true)
	return n, err
}

func putFrameHeader(frame []byte, host, size int) []byte {
	frame[0] = frameStart
	binary.BigEndian.PutUint32(frame[frameSizeAt:], uint32(size))
	binary.BigEndian.PutUint32(frame[frameHostAt:], uint32(host))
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
		_ = closer.Close() // An error only means that the link was broken already.
	}
}

// Flush waits until all that was sent is written, or the link has broken.
func (l *Link) Flush() { l.out.Flush() }

var errStrayBytes = errors.New("another program has written into its link; " +
	"look in the shell's start-up files, such as .bashrc, for one that prints in the background")

// Next waits for the next frame, and skips any text before it.
func (l *Link) Next() (f Frame, err error) {
	if err := l.skipPastFrameStart(); err != nil {
		return f, err
	}
	var header [frameHeader]byte
	if _, err := io.ReadFull(l.in, header[frameSizeAt:]); err != nil {
		return f, err
	}
	size := binary.BigEndian.Uint32(header[frameSizeAt:])
	if size > maxBody {
		return f, errStrayBytes
	}
	f.Body, f.Recycle = l.pool.take(int(size))
	if _, err := io.ReadFull(l.in, f.Body); err != nil {
		return f, err
	}
	if mark, err := l.in.ReadByte(); err != nil || mark != frameEnd {
		return f, cmp.Or(err, errStrayBytes)
	}
	f.Host = int(binary.BigEndian.Uint32(header[frameHostAt:]))
	if f.Host == Several {
		var to []byte
		to, f.Body, _ = bytes.Cut(f.Body, []byte{'\n'})
		f.To, err = idset.Parse(string(to))
	}
	return f, err
}

func (l *Link) skipPastFrameStart() error {
	for {
		if _, err := l.in.ReadSlice(frameStart); !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// Receive waits for the next message.
func (l *Link) Receive() (msg.Message, error) {
	f, err := l.Next()
	if err != nil {
		return nil, err
	}
	return f.Decode(l.codec)
}

// Heard reports whether any bytes have come since the last Heard, and resets that.
func (l *Link) Heard() bool { return l.heard.Swap(false) }
