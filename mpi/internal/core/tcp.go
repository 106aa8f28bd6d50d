package core

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A call proves that both ends have the listener's secret, which only the job's launcher has seen.
// The caller sends its rank, a nonce and a proof; the listener its own proof; and the caller a byte, if it keeps this connection.
const nonceSize, greetingSize = 16, 4 + 16 + sha256.Size

func proof(secret []byte, role string, greeting []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write(append([]byte(role), greeting[:4+nonceSize]...))
	return mac.Sum(nil)
}

func (e *Engine) listen() (port uint16, err error) {
	address := ":0"
	if len(e.Addresses) == 0 {
		address = "127.0.0.1:0"
	}
	if e.listener, err = net.Listen("tcp", address); err != nil {
		return 0, err
	}
	go e.accept(e.listener)
	return uint16(e.listener.Addr().(*net.TCPAddr).Port), nil
}

func (e *Engine) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // descriptors may be short for a moment
			time.Sleep(100 * time.Millisecond)
		default:
			go e.admit(conn)
		}
	}
}

func (e *Engine) admit(conn net.Conn) {
	defer conn.Close()
	greeting := make([]byte, greetingSize)
	_ = conn.SetDeadline(time.Now().Add(dialPatience)) // the read meets the same error
	if _, err := io.ReadFull(conn, greeting); err != nil || !hmac.Equal(greeting[4+nonceSize:], proof(e.secret[:], "call", greeting)) {
		return
	}
	rank := int(binary.BigEndian.Uint32(greeting))
	_ = conn.SetDeadline(time.Time{}) // a rank may be suspended for long
	_, _ = conn.Write(proof(e.secret[:], "answer", greeting))
	if _, err := io.ReadFull(conn, greeting[:1]); err != nil || rank >= len(e.Hosts) {
		return
	}
	if fd, err := detach(conn); err == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.adoptSocket(e.peer(rank), fd)
		e.wake()
	}
}

// detach returns a descriptor that Go's own poller does not watch, or that would wake a thread for every message.
func detach(conn net.Conn) (fd int, err error) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	errControl := raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, cmp.Or(errControl, err)
}

const dialPatience = time.Minute

// dial tries a rank's addresses in order, and does not wait long for one before the next.
func (e *Engine) dial(c card) (fd int, err error) {
	const stagger = 200 * time.Millisecond
	addresses := slices.DeleteFunc(c.Addresses, func(a netip.Addr) bool { return slices.Contains(e.Addresses, a) })
	if len(addresses) == 0 {
		addresses = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	type outcome struct {
		conn net.Conn
		err  error
	}
	outcomes := make(chan outcome, len(addresses))
	for i, address := range addresses {
		time.AfterFunc(time.Duration(i)*stagger, func() {
			conn, err := e.greet(ctx, netip.AddrPortFrom(address, c.Port), c.Secret)
			outcomes <- outcome{conn, err}
		})
	}
	for range addresses {
		o := <-outcomes
		if err = cmp.Or(err, o.err); o.err == nil {
			if _, err = o.conn.Write([]byte{1}); err == nil {
				return detach(o.conn)
			}
		}
	}
	return 0, err
}

// greet returns a connection that lasts as long as ctx.
func (e *Engine) greet(ctx context.Context, address netip.AddrPort, secret []byte) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialPatience}).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	greeting, answer := binary.BigEndian.AppendUint32(nil, uint32(e.Rank)), make([]byte, sha256.Size)
	greeting = append(greeting, rand.Text()[:nonceSize]...)
	_, _ = conn.Write(append(greeting, proof(secret, "call", greeting)...)) // the read meets the same error
	if _, err := io.ReadFull(conn, answer); err != nil || !hmac.Equal(answer, proof(secret, "answer", greeting)) {
		return nil, fmt.Errorf("what answers at %v is not that rank", address)
	}
	return conn, nil
}

// A socket carries frames both ways. If two ranks call each other at once, each sends on one of two.
type socket struct {
	engine  *Engine
	from    *peer
	fd      int
	ended   bool
	inFrame bool   // the bytes that come next are a payload
	kept    []byte // that were read, and are too few to use
}

func (e *Engine) adoptSocket(p *peer, fd int) {
	if e.watched == nil { // until then it must stay open, or the peer would take this rank for dead
		_ = unix.Close(fd)
		return
	}
	s := &socket{engine: e, from: p, fd: fd}
	e.sockets = append(e.sockets, s)
	if err := e.watch(fd, unix.EPOLLIN, func(uint32) { s.read() }); err != nil {
		e.bury(p, "cannot be listened to: "+err.Error())
	}
	e.linked(p, s)
}

func (s *socket) write(r *Request) bool {
	for {
		head := unsafe.Slice((*byte)(unsafe.Pointer(&r.header)), headerSize)[r.headed:]
		data := r.data[r.moved:r.payload()]
		if len(head)+len(data) == 0 {
			r.headed = 0
			return true
		}
		parts := [2]unix.Iovec{{Base: unsafe.SliceData(head), Len: uint64(len(head))}, {Base: unsafe.SliceData(data), Len: uint64(min(len(data), 1<<20))}}
		message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
		n, _, errno := unix.RawSyscall(unix.SYS_SENDMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL)
		if errno != 0 { // a read tells of any but a full buffer
			return false
		}
		r.headed, r.moved = r.headed+min(int(n), len(head)), r.moved+max(0, int(n)-len(head))
	}
}

// fill reads what has come, up to len(into).
func (s *socket) fill(into []byte) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(s.fd), uintptr(unsafe.Pointer(&into[0])), uintptr(len(into)), 0, 0, 0)
	if errno == 0 && n > 0 {
		return int(n)
	}
	if errno != unix.EAGAIN && errno != unix.EINTR {
		s.ended = true
		s.engine.ignore(s.fd)
		// Its other socket may still hold messages.
		for _, other := range s.engine.sockets {
			for more := other.from == s.from; more; {
				more = other.read()
			}
		}
		s.engine.bury(s.from, "has ended, or its connection is lost")
	}
	return 0
}

// read reports whether anything had come. A long payload goes straight into its receive.
func (s *socket) read() bool {
	const short, long = 4 << 10, 256 << 10
	e, p := s.engine, s.from
	if s.ended {
		return false
	}
	if r := p.into; s.inFrame && len(s.kept) == 0 && p.left > short && r.data != nil && r.op == nil {
		n := s.fill(r.data[r.moved:][:p.left])
		if n > 0 {
			r.moved += n
			s.inFrame = p.left > n
			e.took(p, n)
		}
		return n > 0
	}
	if e.staging == nil {
		e.staging = make([]byte, long)
	}
	size := short
	if s.inFrame {
		size = min(max(p.left, short), long)
	}
	kept := copy(e.staging, s.kept)
	n := s.fill(e.staging[kept:size])
	if n > 0 {
		e.moves++
		s.kept = append(s.kept[:0], s.parse(e.staging[:kept+n])...)
	}
	return n > 0
}

// parse returns the bytes that it cannot use yet.
func (s *socket) parse(data []byte) []byte {
	for p := s.from; ; s.inFrame = p.into != nil {
		if !s.inFrame {
			if len(data) < headerSize {
				return data
			}
			var h header
			copy(unsafe.Slice((*byte)(unsafe.Pointer(&h)), headerSize), data)
			s.engine.arrive(p, &h)
			data = data[headerSize:]
			continue
		}
		n := min(len(data), p.left)
		if n < p.left && p.into.op != nil {
			n -= n % grain
		}
		if n == 0 {
			return data
		}
		s.engine.take(p, data[:n])
		data = data[n:]
	}
}

// isStuck reports whether bytes that were sent have not been acknowledged.
func (s *socket) isStuck() bool {
	n, err := unix.IoctlGetInt(s.fd, unix.SIOCOUTQ)
	return err == nil && n > 0
}
