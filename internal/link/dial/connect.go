package dial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// This file is the client's side.

// Connect tries all of a Listener's addresses at once, until ctx ends, and presents its token at the first that has the
// key. It returns the host number that the Listener has for that token. If a crowded Listener drops the connection, it
// tries again.
func Connect(ctx context.Context, key []byte, addresses []netip.AddrPort, token string) (Conn, int, error) {
	config, err := tlsConfig(key)
	if err != nil {
		return Conn{}, 0, err
	}
	for {
		conn, err := connectToFirst(ctx, config, addresses)
		if err != nil {
			return Conn{}, 0, err
		}
		host, err := conn.presentToken(token)
		if err == nil {
			return conn, host, nil
		}
		_ = conn.Close()
		if !mayBeEviction(err) {
			return Conn{}, 0, err
		}
	}
}

// ErrUnexpected is Connect's error if the listener holds the job's key, but does not expect the token.
var ErrUnexpected = errors.New("the job does not expect this call")

// presentToken sends the token and reads the answer. It waits even if Connect's context has ended, so that both ends
// agree on whether the token was used.
func (c Conn) presentToken(token string) (int, error) {
	_, _ = fmt.Fprintln(c, token) // If this fails, so does the read.
	answer, err := readLine(c)
	if err != nil {
		return 0, err
	}
	host, err := strconv.Atoi(answer)
	if err != nil {
		return 0, ErrUnexpected
	}
	return host, nil
}

// mayBeEviction reports whether an error may mean that a crowded Listener has dropped the connection.
func mayBeEviction(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

// connectToFirst returns the first connection whose handshake succeeds, and closes the others. If all fail, its error
// has the reason for each address.
func connectToFirst(ctx context.Context, config *tls.Config, addresses []netip.AddrPort) (Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won := make(chan Conn)
	failed := make(chan string, len(addresses))
	over := make(chan struct{})
	defer close(over)
	for _, address := range addresses {
		go func() {
			conn, err := handshake(ctx, config, address)
			if err != nil {
				failed <- fmt.Sprintf("%v: %v", address, shortenError(ctx, err))
				return
			}
			select {
			case won <- conn:
			case <-over:
				_ = conn.Close()
			}
		}()
	}
	var reasons []string
	for range addresses {
		select {
		case conn := <-won:
			return conn, nil
		case reason := <-failed:
			reasons = append(reasons, reason)
		}
	}
	return Conn{}, errors.New(strings.Join(reasons, "; "))
}

func handshake(ctx context.Context, config *tls.Config, address netip.AddrPort) (Conn, error) {
	for {
		conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address.String())
		if err == nil {
			return Conn{conn.(*tls.Conn)}, nil
		}
		if !mayBeEviction(err) {
			return Conn{}, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// shortenError leaves out the address, which package net repeats in its errors.
func shortenError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("no answer")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
