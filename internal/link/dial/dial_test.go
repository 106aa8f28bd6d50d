package dial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// These tests connect only to their own sockets, over loopback.

// testTimeout ends a wait that would otherwise never end.
const testTimeout = time.Minute

func loopback(port int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A server is a Listener that expects host 5, with the token "five".
type server struct {
	*Listener
	key     []byte
	address netip.AddrPort
	arrived chan Conn
}

func startServer(t *testing.T, ports ...int) *server {
	t.Helper()
	key := NewKey()
	listener, err := Listen(key, idset.Of(ports...))
	must(t, err)
	t.Cleanup(listener.Close)
	s := &server{listener, key, loopback(int(listener.Addresses()[0].Port())), make(chan Conn, 10)}
	s.Expect("five", 5, func(conn Conn) { s.arrived <- conn })
	return s
}

func connect(t *testing.T, key []byte, token string, addresses ...netip.AddrPort) (Conn, int, error) {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	conn, host, err := Connect(ctx, key, addresses, token)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	if ctx.Err() != nil {
		t.Error("the connection went on until its context ended")
	}
	return conn, host, err
}

// connectExpected makes the expected connection, with other addresses before the right one, and returns both its ends.
func (s *server) connectExpected(t *testing.T, others ...netip.AddrPort) (client, accepted Conn) {
	t.Helper()
	client, host, err := connect(t, s.key, "five", append(others, s.address)...)
	if err != nil || host != 5 {
		t.Fatalf("the client is host %d, %v", host, err)
	}
	select {
	case accepted = <-s.arrived:
		t.Cleanup(func() { _ = accepted.Close() })
	case <-time.After(testTimeout):
		t.Fatal("the listener has not passed the connection on")
	}
	if near, far := client.Socket(), accepted.Socket(); near.Near.Port() != far.Far.Port() || near.Far != s.address {
		t.Fatalf("the client has %v, and the listener %v", near, far)
	}
	return client, accepted
}

func (s *server) connectRaw(t *testing.T) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", s.address.String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(testTimeout)))
	return conn
}

func expectDropped(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the connection was not dropped")
	}
}

// reserve returns a port that refuses connections. No other program is given it, but a Listener can listen there.
func reserve(t *testing.T) int {
	t.Helper()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { syscall.Close(fd) })
	must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: loopback(0).Addr().As4()}))
	must(t, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	name, err := syscall.Getsockname(fd)
	must(t, err)
	return name.(*syscall.SockaddrInet4).Port
}

// mute returns an address at which the kernel accepts, and nobody answers.
func mute(t *testing.T) netip.AddrPort {
	t.Helper()
	listener, err := net.Listen("tcp", loopback(0).String())
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return loopback(listener.Addr().(*net.TCPAddr).Port)
}

func TestAConnectionOutlastsTheListener(t *testing.T) {
	s := startServer(t)
	client, accepted := s.connectExpected(t)
	s.Close()
	for _, ends := range [][2]Conn{{client, accepted}, {accepted, client}} {
		must(t, ends[1].SetDeadline(time.Now().Add(testTimeout)))
		_, err := io.WriteString(ends[0], "hello\n")
		must(t, err)
		if line, err := readLine(ends[1]); line != "hello" || err != nil {
			t.Errorf("got %q, %v", line, err)
		}
	}
}

func TestWrongConnectionsLeaveTheTokenValid(t *testing.T) {
	s := startServer(t)
	for _, c := range []struct {
		key         []byte
		token, want string
	}{
		{NewKey(), "five", "what answers there is not this job"},
		{s.key[1:], "five", "key has not come whole"},
		{s.key, "six", "does not expect this call"},
		{s.key, "", "does not expect this call"},
	} {
		_, _, err := connect(t, c.key, c.token, s.address)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("token %q: got %v, want %q", c.token, err, c.want)
		}
	}
	s.connectExpected(t)
}

// Connect checks the listener first, and so never shows whether the listener checks its client.
func TestTheListenerRefusesAClientWithoutTheKey(t *testing.T) {
	s := startServer(t)
	other, err := tlsConfig(NewKey())
	must(t, err)
	clients := map[string][]tls.Certificate{"another key": other.Certificates, "no key": nil}
	for name, certificates := range clients {
		config := &tls.Config{Certificates: certificates, InsecureSkipVerify: true}
		conn := Conn{tls.Client(s.connectRaw(t), config)}
		if host, err := conn.presentToken("five"); err == nil {
			t.Errorf("a client with %s is host %d", name, host)
		}
	}
	s.connectExpected(t)
}

func TestATokenWorksOnce(t *testing.T) {
	for name, spend := range map[string]func(*server){
		"used": func(s *server) { s.connectExpected(t) },
		"forgotten": func(s *server) {
			if !s.Forget("five") {
				t.Error("Forget says that the client has come")
			}
		},
	} {
		s := startServer(t)
		spend(s)
		if _, _, err := connect(t, s.key, "five", s.address); err == nil || s.Forget("five") || len(s.arrived) > 0 {
			t.Errorf("a token that was %s still holds: %v", name, err)
		}
	}
}

func TestAClientThatSendsGarbageIsDropped(t *testing.T) {
	s := startServer(t)
	const emptyClientHello = "\x16\x03\x01\x00\x04\x01\x00\x00\x00"
	for _, text := range []string{"five\n", "GET / HTTP/1.0\r\n\r\n", emptyClientHello, strings.Repeat("\xff", 9000)} {
		conn := s.connectRaw(t)
		_, _ = io.WriteString(conn, text) // it may be dropped before it has finished
		expectDropped(t, conn)
	}
	s.connectExpected(t)
}

func TestIdleConnectionsAreEvicted(t *testing.T) {
	s := startServer(t)
	var idle []net.Conn
	for range 300 {
		idle = append(idle, s.connectRaw(t))
	}
	s.connectExpected(t)
	expectDropped(t, idle[0])
	s.Close()
	expectDropped(t, idle[len(idle)-1])
}

func TestBadAddressesDoNotHoldUpTheGoodOne(t *testing.T) {
	otherJob := startServer(t)
	startServer(t).connectExpected(t, mute(t), loopback(reserve(t)), otherJob.address)
	otherJob.connectExpected(t)
}

func TestAFailureSaysWhatEachAddressDid(t *testing.T) {
	s := startServer(t)
	refusing, silent := loopback(reserve(t)), mute(t)
	_, _, err := connect(t, NewKey(), "five", refusing, s.address)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, _, errSilent := Connect(ctx, s.key, []netip.AddrPort{silent}, "five")
	got := fmt.Sprint(err, "; ", errSilent)
	for address, want := range map[netip.AddrPort]string{
		refusing: "connect: connection refused", s.address: errWrongKey.Error(), silent: "no answer",
	} {
		if !slices.Contains(strings.Split(got, "; "), fmt.Sprintf("%v: %s", address, want)) {
			t.Errorf("got %s; want %q for %v", got, want, address)
		}
	}
}

func TestListenTakesTheFirstFreePort(t *testing.T) {
	ports := slices.Sorted(slices.Values([]int{reserve(t), reserve(t)}))
	for _, want := range ports {
		s := startServer(t, ports...)
		if s.address != loopback(want) {
			t.Fatalf("of %v the listener took %d, want %d", ports, s.address.Port(), want)
		}
		s.connectExpected(t)
	}
	if _, err := Listen(NewKey(), idset.Of(ports...)); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("with all ports taken: %v", err)
	}
}
