package agent

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"
)

// A reader follows one descriptor of a rank on its own goroutine. It holds a
// buffer only while there are bytes, so that idle ranks cost little memory.
type reader struct {
	file *os.File
	done chan struct{}
}

func newReader(file *os.File) *reader { return &reader{file, make(chan struct{})} }

// finish makes the reader end once it has read what is there now, though another process may still hold the far end.
func (r *reader) finish() { _ = r.file.SetReadDeadline(time.Unix(1, 0)) } // fails if it has ended

func (r *reader) wait() { <-r.done }

// close ends the reader's life. Its goroutine calls it last.
func (r *reader) close() {
	_ = r.file.Close()
	close(r.done)
}

// each calls step whenever there may be bytes, until step reports the end.
// step makes one read that does not wait, and returns its result.
func (r *reader) each(step func(fd int) (int, error)) {
	const lastBytes = 8 << 20 // more than any pipe or socket holds
	conn, err := r.file.SyscallConn()
	if err != nil {
		return
	}
	var n int
	var errRead error
	attempt := func(fd uintptr) bool {
		n, errRead = step(int(fd))
		return !errors.Is(errRead, syscall.EAGAIN)
	}
	for err = conn.Read(attempt); err == nil; err = conn.Read(attempt) {
		if n <= 0 {
			return
		}
	}
	for total := 0; total < lastBytes; total += n {
		if conn.Control(func(fd uintptr) { attempt(fd) }) != nil || n <= 0 {
			return
		}
	}
}

// feed passes a socket's bytes to take, until their end or an error from take.
// sender is the process that wrote them, if the socket has SO_PASSCRED set.
func (r *reader) feed(buffers *sync.Pool, take func(data []byte, sender int) error) (err error) {
	r.each(func(fd int) (int, error) {
		buffer := buffers.Get().(*requestBuffer)
		defer buffers.Put(buffer)
		n, extra, _, _, errRead := syscall.Recvmsg(fd, buffer.data[:], buffer.control[:], syscall.MSG_CMSG_CLOEXEC)
		if n > 0 {
			if err = take(buffer.data[:n], senderIn(buffer.control[:extra])); err != nil {
				return 0, err
			}
		}
		return n, errRead
	})
	return err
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

type requestBuffer struct {
	data    [16 << 10]byte
	control [syscall.SizeofCmsghdr + 2*syscall.SizeofUcred]byte
}

func newRequestBuffers() *sync.Pool {
	return &sync.Pool{New: func() any { return new(requestBuffer) }}
}
