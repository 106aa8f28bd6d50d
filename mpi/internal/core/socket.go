package core

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file holds the transport between hosts: frames on a nonblocking TCP socket. No call here blocks, so they are
// raw system calls, which skip Go's scheduler.

// A socket carries frames both ways, and is a link. If two ranks connect to each other at once, they have two
// sockets. Each rank then sends on the first that it adopts, and reads both.
type socket struct {
	engine    *Engine
	from      *peer
	fd        int
	ended     bool
	inPayload bool   // the next bytes belong to a payload, not to a header
	leftover  []byte // bytes that have been read, and are too few to use
}

// adoptSocket takes ownership of a connection to a peer.
func (e *Engine) adoptSocket(p *peer, fd int) {
	// Even a stopped engine keeps the socket open, or the peer would take this rank for dead. A released one cannot.
	if e.handlers == nil {
		_ = unix.Close(fd)
		return
	}
	s := &socket{engine: e, from: p, fd: fd}
	e.sockets = append(e.sockets, s)
	if err := e.watch(fd, unix.EPOLLIN, func() { s.read() }); err != nil {
		e.markDead(p, "cannot be listened to: "+err.Error())
	}
	e.setLink(p, s)
}

func (s *socket) write(r *Request) bool {
	const maxWrite = 1 << 20
	for {
		head := r.asBytes()[r.headerSent:]
		data := r.data[r.transferred:r.payloadSize()]
		if len(head)+len(data) == 0 {
			r.headerSent = 0 // A rendezvous send writes a second frame from the same request.
			return true
		}
		parts := [2]unix.Iovec{
			{Base: unsafe.SliceData(head), Len: uint64(len(head))},
			{Base: unsafe.SliceData(data), Len: uint64(min(len(data), maxWrite))},
		}
		message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
		n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG,
			uintptr(s.fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
		if errno != 0 { // Either the buffer is full, or the connection is lost, which recv will notice.
			return false
		}
		r.headerSent += min(int(n), len(head))
		r.transferred += max(0, int(n)-len(head))
	}
}

// recv reads what has come, up to len(into) bytes. If the connection has ended, it marks the peer as dead.
func (s *socket) recv(into []byte) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM,
		uintptr(s.fd), uintptr(unsafe.Pointer(&into[0])), uintptr(len(into)), 0, 0, 0)
	if errno == 0 && n > 0 {
		return int(n)
	}
	if errno != unix.EAGAIN && errno != unix.EINTR {
		s.end()
	}
	return 0
}

// end marks the peer as dead. It first drains the peer's other socket, which may still hold messages.
func (s *socket) end() {
	s.ended = true
	s.engine.unwatch(s.fd)
	for _, other := range s.engine.sockets {
		for more := other.from == s.from; more; {
			more = other.read()
		}
	}
	s.engine.markDead(s.from, "has ended, or its connection is lost")
}

// read makes one system call, hands what has come to the protocol, and reports whether there was anything.
//
// Bytes go through the engine's read buffer. The first read of a frame is short, so that the rest of a long payload can
// skip that buffer and go straight into its receive.
func (s *socket) read() bool {
	const shortRead, maxRead = 4 << 10, 256 << 10
	e, p := s.engine, s.from
	if s.ended {
		return false
	}
	if r := p.incoming; s.inPayload && len(s.leftover) == 0 && p.remaining > shortRead && r.data != nil && r.op == nil {
		n := s.recv(r.data[r.transferred:][:p.remaining])
		if n > 0 {
			r.transferred += n
			s.inPayload = p.remaining > n
			e.countPayload(p, n)
		}
		return n > 0
	}
	if e.readBuffer == nil {
		e.readBuffer = make([]byte, maxRead)
	}
	size := shortRead
	if s.inPayload {
		size = min(max(p.remaining, shortRead), maxRead)
	}
	kept := copy(e.readBuffer, s.leftover)
	n := s.recv(e.readBuffer[kept:size])
	if n > 0 {
		e.bytesMoved++ // Headers are progress too, though only payloads are counted in full.
		s.leftover = append(s.leftover[:0], s.parse(e.readBuffer[:kept+n])...)
	}
	return n > 0
}

// parse hands headers and payloads to the protocol. It returns the bytes that it cannot use yet: the start of a
// header, or of an element that a fusedOp must get whole.
func (s *socket) parse(data []byte) []byte {
	p := s.from
	for {
		if s.inPayload {
			n := min(len(data), p.remaining)
			if n < p.remaining && p.incoming.op != nil {
				n -= n % partAlignment
			}
			if n == 0 {
				return data
			}
			s.engine.takePayload(p, data[:n])
			data = data[n:]
		} else {
			if len(data) < headerSize {
				return data
			}
			var h header
			copy(h.asBytes(), data)
			s.engine.beginFrame(p, &h)
			data = data[headerSize:]
		}
		s.inPayload = p.incoming != nil
	}
}

// hasUnacknowledged reports whether the kernel still holds bytes that the peer's host has not acknowledged.
func (s *socket) hasUnacknowledged() bool {
	n, err := unix.IoctlGetInt(s.fd, unix.SIOCOUTQ)
	return err == nil && n > 0
}
