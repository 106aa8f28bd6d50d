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

// These tests call only their own sockets, over loopback.

// hung ends a wait that would otherwise never end.
const hung = time.Minute

func loopback(port int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(port))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A house is a Door that expects host 5, with the ticket "five".
type house struct {
	*Listener
	key     []byte
	address netip.AddrPort
	arrived chan Conn
}

func open(t *testing.T, ports ...int) *house {
	t.Helper()
	key := NewKey()
	door, err := Listen(key, idset.Of(ports...))
	must(t, err)
	t.Cleanup(door.Close)
	h := &house{door, key, loopback(int(door.Addresses()[0].Port())), make(chan Conn, 10)}
	h.Expect("five", 5, func(conn Conn) { h.arrived <- conn })
	return h
}

func call(t *testing.T, key []byte, ticket string, addresses ...netip.AddrPort) (Conn, int, error) {
	ctx, cancel := context.WithTimeout(t.Context(), hung)
	defer cancel()
	conn, host, err := Connect(ctx, key, addresses, ticket)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	if ctx.Err() != nil {
		t.Error("the call went on until its context ended")
	}
	return conn, host, err
}

// enter makes the expected call, with other addresses before the right one, and returns both its ends.
func (h *house) enter(t *testing.T, others ...netip.AddrPort) (caller, called Conn) {
	t.Helper()
	caller, host, err := call(t, h.key, "five", append(others, h.address)...)
	if err != nil || host != 5 {
		t.Fatalf("the caller is host %d, %v", host, err)
	}
	select {
	case called = <-h.arrived:
		t.Cleanup(func() { _ = called.Close() })
	case <-time.After(hung):
		t.Fatal("the door has not passed the call on")
	}
	if near, far := caller.Socket(), called.Socket(); near.Near.Port() != far.Far.Port() || near.Far != h.address {
		t.Fatalf("the caller has %v, and the door %v", near, far)
	}
	return caller, called
}

func (h *house) stranger(t *testing.T) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", h.address.String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(hung)))
	return conn
}

func expectDropped(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the stranger was not dropped")
	}
}

// reserve returns a port that refuses calls. No other program is given it, but a Door can listen there.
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

func TestACallIsALinkThatOutlastsTheDoor(t *testing.T) {
	h := open(t)
	caller, called := h.enter(t)
	h.Close()
	for _, ends := range [][2]Conn{{caller, called}, {called, caller}} {
		must(t, ends[1].SetDeadline(time.Now().Add(hung)))
		_, err := io.WriteString(ends[0], "hello\n")
		must(t, err)
		if line, err := readLine(ends[1]); line != "hello" || err != nil {
			t.Errorf("got %q, %v", line, err)
		}
	}
}

func TestWrongCallsLeaveTheTicketGood(t *testing.T) {
	h := open(t)
	for _, c := range []struct {
		key          []byte
		ticket, want string
	}{
		{NewKey(), "five", "what answers there is not this job"},
		{h.key[1:], "five", "key has not come whole"},
		{h.key, "six", "does not expect this call"},
		{h.key, "", "does not expect this call"},
	} {
		if _, _, err := call(t, c.key, c.ticket, h.address); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("ticket %q: got %v, want %q", c.ticket, err, c.want)
		}
	}
	h.enter(t)
}

// Call checks the door first, and so never shows whether the door checks its caller.
func TestTheDoorRefusesACallerWithoutTheKey(t *testing.T) {
	h := open(t)
	other, err := configure(NewKey())
	must(t, err)
	for name, certificates := range map[string][]tls.Certificate{"another key": other.Certificates, "no key": nil} {
		conn := Conn{tls.Client(h.stranger(t), &tls.Config{Certificates: certificates, InsecureSkipVerify: true})}
		if host, err := conn.show("five"); err == nil {
			t.Errorf("a caller with %s is host %d", name, host)
		}
	}
	h.enter(t)
}

func TestATicketWorksOnce(t *testing.T) {
	for name, spend := range map[string]func(*house){
		"used": func(h *house) { h.enter(t) },
		"forgotten": func(h *house) {
			if !h.Forget("five") {
				t.Error("Forget says that the caller has come")
			}
		},
	} {
		h := open(t)
		spend(h)
		if _, _, err := call(t, h.key, "five", h.address); err == nil || h.Forget("five") || len(h.arrived) > 0 {
			t.Errorf("a ticket that was %s still holds: %v", name, err)
		}
	}
}

func TestAStrangerThatTalksIsDropped(t *testing.T) {
	h := open(t)
	for _, text := range []string{"five\n", "GET / HTTP/1.0\r\n\r\n", "\x16\x03\x01\x00\x04\x01\x00\x00\x00", strings.Repeat("\xff", 9000)} {
		conn := h.stranger(t)
		_, _ = io.WriteString(conn, text) // it may be dropped before it has finished
		expectDropped(t, conn)
	}
	h.enter(t)
}

func TestSilentStrangersMakeWay(t *testing.T) {
	h := open(t)
	var strangers []net.Conn
	for range 300 {
		strangers = append(strangers, h.stranger(t))
	}
	h.enter(t)
	expectDropped(t, strangers[0])
	h.Close()
	expectDropped(t, strangers[len(strangers)-1])
}

func TestBadAddressesDoNotHoldUpTheGoodOne(t *testing.T) {
	otherJob := open(t)
	open(t).enter(t, mute(t), loopback(reserve(t)), otherJob.address)
	otherJob.enter(t)
}

func TestAFailedCallSaysWhatEachAddressDid(t *testing.T) {
	h, refusing, silent := open(t), loopback(reserve(t)), mute(t)
	_, _, err := call(t, NewKey(), "five", refusing, h.address)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, _, errSilent := Connect(ctx, h.key, []netip.AddrPort{silent}, "five")
	got := fmt.Sprint(err, "; ", errSilent)
	for address, want := range map[netip.AddrPort]string{refusing: "connect: connection refused", h.address: errStranger.Error(), silent: "no answer"} {
		if !slices.Contains(strings.Split(got, "; "), fmt.Sprintf("%v: %s", address, want)) {
			t.Errorf("got %s; want %q for %v", got, want, address)
		}
	}
}

func TestOpenTakesTheFirstFreePort(t *testing.T) {
	ports := slices.Sorted(slices.Values([]int{reserve(t), reserve(t)}))
	for _, want := range ports {
		h := open(t, ports...)
		if h.address != loopback(want) {
			t.Fatalf("of %v the door took %d, want %d", ports, h.address.Port(), want)
		}
		h.enter(t)
	}
	if _, err := Listen(NewKey(), idset.Of(ports...)); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("with all ports taken: %v", err)
	}
}
