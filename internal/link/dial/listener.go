package dial

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file is the server's side.

// A connection is pending until it has sent a token. Anyone can keep one pending by sending nothing, so there may be
// only maxPending. Beyond that the oldest is dropped, once it has had minPendingTime to authenticate.
const (
	maxPending     = 256
	minPendingTime = time.Second
)

// A Listener accepts the connections that it has been told to expect, and drops all others. It is safe for concurrent
// use.
type Listener struct {
	listener net.Listener
	config   *tls.Config

	mu       sync.Mutex
	expected map[string]expectation
	pending  []pendingConn // oldest first
}

// An expectation says what to do with a connection that presents a token.
type expectation struct {
	host     int
	handle   func(Conn)
	reusable bool // the token serves any number of connections
}

type pendingConn struct {
	net.Conn
	at time.Time
}

// Listen listens on all of this host's addresses, on the first of ports that is free, or on any.
func Listen(key []byte, ports idset.Set) (*Listener, error) {
	config, err := tlsConfig(key)
	if err != nil {
		return nil, err
	}
	if len(ports) == 0 {
		ports = idset.Of(0)
	}
	l := &Listener{config: config, expected: map[string]expectation{}}
	for port := range ports.All() {
		if l.listener, err = net.Listen("tcp", fmt.Sprint(":", port)); err == nil {
			go l.accept()
			return l, nil
		}
	}
	return nil, err
}

// Expect passes the first connection that presents token to handle, and tells its client that it is host.
func (l *Listener) Expect(token string, host int, handle func(Conn)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expected[token] = expectation{host: host, handle: handle}
}

// Receive passes every connection that presents token to handle, each on a goroutine of its own.
func (l *Listener) Receive(token string, handle func(Conn)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expected[token] = expectation{handle: handle, reusable: true}
}

// Forget cancels an Expect. It reports false if the token has been used already.
func (l *Listener) Forget(token string) bool {
	_, ok := l.redeem(token)
	return ok
}

// redeem looks up a token, and removes it unless it is reusable.
func (l *Listener) redeem(token string) (expectation, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, ok := l.expected[token]
	if !e.reusable {
		delete(l.expected, token)
	}
	return e, ok
}

// Close stops listening, and drops the pending connections. Those that have been passed to a handler stay open.
func (l *Listener) Close() {
	_ = l.listener.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.pending {
		_ = a.Close()
	}
}

func (l *Listener) accept() {
	const pause = 10 * time.Millisecond
	for {
		conn, err := l.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // Descriptors may have run out, so free one if a pending connection is old enough.
			l.evictIfFull(1)
			time.Sleep(pause)
			continue
		}
		for !l.evictIfFull(maxPending) {
			time.Sleep(pause)
		}
		l.mu.Lock()
		l.pending = append(l.pending, pendingConn{conn, time.Now()})
		l.mu.Unlock()
		go l.authenticate(Conn{tls.Server(conn, l.config)})
	}
}

// evictIfFull drops the oldest pending connection if there are at least limit, and it is old enough. It reports whether
// there are now fewer than limit.
func (l *Listener) evictIfFull(limit int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) >= limit && time.Since(l.pending[0].at) > minPendingTime {
		_ = l.pending[0].Close()
		l.pending = l.pending[1:]
	}
	return len(l.pending) < limit
}

// authenticate makes the handshake, reads the token, and passes the connection to its handler or closes it.
func (l *Listener) authenticate(conn Conn) {
	token, err := readLine(conn)
	wasPending := l.removePending(conn)
	if err != nil || !wasPending {
		_ = conn.Close()
		return
	}
	e, expected := l.redeem(token)
	if !expected {
		_, _ = fmt.Fprintln(conn, "unexpected")
		_ = conn.Close()
		return
	}
	_, _ = fmt.Fprintln(conn, e.host) // If this fails, so does the handler's first use of the connection.
	e.handle(conn)
}

// removePending reports false if the connection has been evicted meanwhile.
func (l *Listener) removePending(conn Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	at := slices.IndexFunc(l.pending, func(p pendingConn) bool { return p.Conn == conn.NetConn() })
	if at >= 0 {
		l.pending = slices.Delete(l.pending, at, at+1)
	}
	return at >= 0
}
