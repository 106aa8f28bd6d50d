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

	"golang.org/x/sys/unix"
)

// This file makes and accepts TCP connections. All of it runs without the engine's mutex.
//
// The handshake shows that both ends know the listener's secret, which has passed only through the job's launcher:
//
//  1. The dialer sends a greeting: its rank, a nonce, and a MAC of the two.
//  2. The listener answers with another MAC of the two.
//  3. The dialer, which may have tried several addresses at once, sends one byte on the connection that it keeps.

const (
	rankSize     = 4
	nonceSize    = 16
	signedSize   = rankSize + nonceSize
	greetingSize = signedSize + sha256.Size

	// Each side signs with its own label, so that one's MAC cannot be replayed as the other's.
	dialerLabel   = "call"
	listenerLabel = "answer"

	connectTimeout = time.Minute
)

// sign returns the MAC of a greeting's rank and nonce.
func sign(secret []byte, label string, greeting []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write(append([]byte(label), greeting[:signedSize]...))
	return mac.Sum(nil)
}

// listen starts to accept connections. In a job of one host, it listens on loopback alone.
func (e *Engine) listen() (port uint16, err error) {
	address := ":0"
	if len(e.Addresses) == 0 {
		address = "127.0.0.1:0"
	}
	if e.listener, err = net.Listen("tcp", address); err != nil {
		return 0, err
	}
	go e.acceptLoop(e.listener)
	return uint16(e.listener.Addr().(*net.TCPAddr).Port), nil
}

func (e *Engine) acceptLoop(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // The process may be out of descriptors for a moment, so try again.
			time.Sleep(100 * time.Millisecond)
		default:
			go e.answerGreeting(conn)
		}
	}
}

// answerGreeting is the listener's side of the handshake. A dialer that lacks the secret gets no answer.
// Errors of SetDeadline and Write are ignored, since the next read fails too.
func (e *Engine) answerGreeting(conn net.Conn) {
	defer conn.Close()
	greeting := make([]byte, greetingSize)
	_ = conn.SetDeadline(time.Now().Add(connectTimeout))
	_, err := io.ReadFull(conn, greeting)
	if err != nil || !hmac.Equal(greeting[signedSize:], sign(e.secret[:], dialerLabel, greeting)) {
		return
	}
	rank := int(binary.BigEndian.Uint32(greeting))
	_ = conn.SetDeadline(time.Time{}) // The dialer is now known to be a rank, which may be suspended for long.
	_, _ = conn.Write(sign(e.secret[:], listenerLabel, greeting))
	var keep [1]byte
	if _, err := io.ReadFull(conn, keep[:]); err != nil || rank >= len(e.Hosts) {
		return
	}
	if fd, err := duplicateFD(conn); err == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.adoptSocket(e.peer(rank), fd)
		e.wake()
	}
}

// duplicateFD returns a descriptor of the connection that outlives conn. Once conn is closed, Go's own poller no
// longer watches the socket. It would otherwise wake a thread for every message.
func duplicateFD(conn net.Conn) (fd int, err error) {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	errControl := raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, cmp.Or(errControl, err)
}

// dial connects to a rank. It tries the addresses in order, each a moment after the last, and keeps the first
// connection whose handshake succeeds.
func (e *Engine) dial(remote endpoint) (fd int, err error) {
	const stagger = 200 * time.Millisecond
	// An address that this host has too, such as that of a container bridge, would lead back here.
	addresses := slices.DeleteFunc(remote.Addresses, func(a netip.Addr) bool { return slices.Contains(e.Addresses, a) })
	if len(addresses) == 0 {
		addresses = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt, len(addresses))
	for i, address := range addresses {
		time.AfterFunc(time.Duration(i)*stagger, func() {
			conn, err := e.greet(ctx, netip.AddrPortFrom(address, remote.Port), remote.Secret)
			attempts <- attempt{conn, err}
		})
	}
	for range addresses {
		a := <-attempts
		if a.err != nil {
			err = cmp.Or(err, a.err)
			continue
		}
		if _, err = a.conn.Write([]byte{1}); err == nil {
			return duplicateFD(a.conn)
		}
	}
	return 0, err
}

// greet connects, and does the first two steps of the handshake. The connection is closed when ctx ends.
func (e *Engine) greet(ctx context.Context, address netip.AddrPort, secret []byte) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	greeting := binary.BigEndian.AppendUint32(nil, uint32(e.Rank))
	greeting = append(greeting, rand.Text()[:nonceSize]...)
	greeting = append(greeting, sign(secret, dialerLabel, greeting)...)
	_, _ = conn.Write(greeting) // If this fails, so does the read.
	answer := make([]byte, sha256.Size)
	if _, err := io.ReadFull(conn, answer); err != nil || !hmac.Equal(answer, sign(secret, listenerLabel, greeting)) {
		return nil, fmt.Errorf("what answers at %v is not that rank", address)
	}
	return conn, nil
}
