package rankio

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// This file reads a descriptor without holding a thread or a buffer while it is idle.

// A Reader follows one descriptor, on the goroutine that calls Each or Receive.
type Reader struct {
	file *os.File
	done chan struct{}
}

// NewReader returns a Reader of a file that takes deadlines.
func NewReader(file *os.File) *Reader { return &Reader{file, make(chan struct{})} }

// Drain makes the Reader end once it has read what is there now, though another process may still hold the far end.
func (r *Reader) Drain() {
	_ = r.file.SetReadDeadline(time.Unix(1, 0)) // This fails only if the Reader has ended already.
}

// Close closes the descriptor. The reading goroutine calls it last.
func (r *Reader) Close() {
	_ = r.file.Close()
	close(r.done)
}

// hasUnread reports whether bytes wait to be read. It is false once the Reader is closed.
func (r *Reader) hasUnread() bool {
	waiting := 0
	if conn, err := r.file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { waiting, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return waiting > 0
}

func (r *Reader) awaitClose() { <-r.done }

// Each calls step whenever there may be bytes, until step reports the end or the Reader is drained.
// step makes one read that does not wait, and returns its result.
func (r *Reader) Each(step func(fd int) (int, error)) {
	// A process that goes on writing must not keep a drained Reader alive. This is more than any pipe or socket holds.
	const maxDrained = 8 << 20
	conn, err := r.file.SyscallConn()
	if err != nil {
		return
	}
	var n int
	attempt := func(fd uintptr) (finished bool) {
		var err error
		n, err = step(int(fd))
		return !errors.Is(err, syscall.EAGAIN)
	}
	for conn.Read(attempt) == nil {
		if n <= 0 {
			return
		}
	}
	// The deadline that Drain has set is over. Control ignores it.
	for total := 0; total < maxDrained; total += n {
		if conn.Control(func(fd uintptr) { attempt(fd) }) != nil || n <= 0 {
			return
		}
	}
}

// Receive passes a socket's bytes to take, until their end or until take returns false. take must not keep data.
// sender is the process that wrote them if the socket has SO_PASSCRED set, and otherwise 0.
func (r *Reader) Receive(buffers *Buffers, take func(data []byte, sender int) bool) {
	r.Each(func(fd int) (int, error) {
		b := buffers.get()
		defer buffers.pool.Put(b)
		n, controlSize, _, _, err := syscall.Recvmsg(fd, b.data[:], b.control[:], syscall.MSG_CMSG_CLOEXEC)
		if n > 0 && !take(b.data[:n], senderIn(b.control[:controlSize])) {
			return 0, nil
		}
		return n, err
	})
}

func senderIn(control []byte) int {
	messages, _ := syscall.ParseSocketControlMessage(control)
	for _, m := range messages {
		if credentials, err := syscall.ParseUnixCredentials(&m); err == nil {
			return int(credentials.Pid)
		}
	}
	return 0
}

// Buffers lends a buffer to a Reader for one read, so that idle ranks cost little memory. Its zero value is ready.
type Buffers struct{ pool sync.Pool }

type buffer struct {
	data    [16 << 10]byte
	control [syscall.SizeofCmsghdr + 2*syscall.SizeofUcred]byte
}

func (b *Buffers) get() *buffer {
	if used, ok := b.pool.Get().(*buffer); ok {
		return used
	}
	return new(buffer)
}
