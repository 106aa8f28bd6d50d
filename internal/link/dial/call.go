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

// Connect tries all of a door's addresses at once, until ctx ends, and shows its
// ticket at the first that has the key. It returns the caller's host number.
func Connect(ctx context.Context, key []byte, addresses []netip.AddrPort, ticket string) (Conn, int, error) {
	config, err := configure(key)
	if err != nil {
		return Conn{}, 0, err
	}
	for {
		conn, err := race(ctx, config, addresses)
		if err != nil {
			return Conn{}, 0, err
		}
		host, err := conn.show(ticket)
		if err == nil {
			return conn, host, nil
		}
		if _ = conn.Close(); !madeWay(err) {
			return Conn{}, 0, err
		}
	}
}

// show waits for the answer whatever has become of the call's context, so that both ends agree on the outcome.
func (c Conn) show(ticket string) (int, error) {
	_, _ = fmt.Fprintln(c, ticket) // the read meets the same error
	answer, err := readLine(c)
	if err != nil {
		return 0, err
	}
	host, err := strconv.Atoi(answer)
	if err != nil {
		return 0, errors.New("the job does not expect this call")
	}
	return host, nil
}

// madeWay reports whether a crowded door may have dropped the connection.
func madeWay(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

func race(ctx context.Context, config *tls.Config, addresses []netip.AddrPort) (Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	won, failed, over := make(chan Conn), make(chan string, len(addresses)), make(chan struct{})
	defer close(over)
	for _, address := range addresses {
		go func() {
			conn, err := shakeHands(ctx, config, address)
			if err != nil {
				failed <- fmt.Sprintf("%v: %v", address, plain(ctx, err))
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

func shakeHands(ctx context.Context, config *tls.Config, address netip.AddrPort) (Conn, error) {
	for {
		conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address.String())
		if err == nil {
			return Conn{conn.(*tls.Conn)}, nil
		}
		if !madeWay(err) {
			return Conn{}, err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// plain leaves out what the network package repeats of the address.
func plain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return errors.New("no answer")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
