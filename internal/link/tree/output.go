package tree

import (
	"errors"
	"io"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file writes ranks' output to a link with as few copies as possible.

// OutputRoom is the space that WriteOutput needs in front of the data.
const OutputRoom = frameHeader + msg.OutputHeader

// WriteOutput sends frame[OutputRoom:] as the data of m, without a copy, and
// waits until it is written. It overwrites the start of frame, and the byte after its end.
func (l *Link) WriteOutput(host int, m *msg.Output, frame []byte) {
	m.PutHeader(frame[frameHeader:])
	l.out.Borrow(func(w io.Writer) error {
		_, err := w.Write(append(putFrameHeader(frame, host, len(frame)-frameHeader), frameEnd))
		return err
	})
}

// SpliceOutput is WriteOutput for size bytes that wait in a pipe. Where the
// kernel can, it passes them on without this process reading them.
func (l *Link) SpliceOutput(host int, m *msg.Output, pipe, size int) {
	header := putFrameHeader(make([]byte, OutputRoom), host, msg.OutputHeader+size)
	m.PutHeader(header[frameHeader:])
	l.out.Borrow(func(w io.Writer) error {
		if _, err := w.Write(header); err != nil {
			return err
		}
		rest := make([]byte, size-splice(w, pipe, size))
		if len(rest) > 0 {
			if _, err := syscall.Read(pipe, rest); err != nil { // One read gives all that a pipe holds.
				return err
			}
		}
		_, err := w.Write(append(rest, frameEnd))
		return err
	})
}

// splice returns how many of size bytes it could move from pipe to w.
func splice(w io.Writer, pipe, size int) (moved int) {
	file, ok := w.(syscall.Conn)
	if !ok {
		return 0
	}
	conn, err := file.SyscallConn()
	if err != nil {
		return 0
	}
	_ = conn.Write(func(fd uintptr) bool { // After an error, the caller's write of the rest fails too.
		for moved < size {
			n, err := unix.Splice(pipe, nil, int(fd), nil, size-moved, unix.SPLICE_F_NONBLOCK)
			if n <= 0 {
				return !errors.Is(err, syscall.EAGAIN)
			}
			moved += int(n)
		}
		return true
	})
	return moved
}
