package dial

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// A stranger can hold a connection open and say nothing. So only so many may
// be unproven at once, and the oldest makes way once it has had its chance.
const (
	mostUnproven = 256
	chance       = time.Second
)

// A Listener takes the calls that it has been told to expect, and drops all others. It is safe for concurrent use.
type Listener struct {
	listener net.Listener
	config   *tls.Config

	mu       sync.Mutex
	expected map[string]guest
	unproven []arrival // oldest first
}

type guest struct {
	host   int
	arrive func(Conn)
	stays  bool // its ticket serves any number of callers
}

type arrival struct {
	net.Conn
	at time.Time
}

// Listen listens on all of this host's addresses, on the first of ports that is free, or on any.
func Listen(key []byte, ports idset.Set) (*Listener, error) {
	config, err := configure(key)
	if err != nil {
		return nil, err
	}
	if len(ports) == 0 {
		ports = idset.Of(0)
	}
	d := &Listener{config: config, expected: map[string]guest{}}
	for port := range ports.All() {
		if d.listener, err = net.Listen("tcp", fmt.Sprint(":", port)); err == nil {
			go d.accept()
			return d, nil
		}
	}
	return nil, err
}

// OwnAddresses returns those of this host's interfaces.
func OwnAddresses() (own []netip.Addr) {
	addresses, _ := net.InterfaceAddrs() // then it has none to offer
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
}

// Addresses returns where other hosts may reach the door. Only a host with no network offers its loopback address.
func (d *Listener) Addresses() (addresses []netip.AddrPort) {
	own := slices.DeleteFunc(OwnAddresses(), func(a netip.Addr) bool { return a.IsLoopback() || a.Is6() && a.IsLinkLocalUnicast() })
	if len(own) == 0 {
		own = append(own, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	}
	for _, address := range own {
		addresses = append(addresses, netip.AddrPortFrom(address, uint16(d.listener.Addr().(*net.TCPAddr).Port)))
	}
	return addresses
}

// Expect has arrive called with the first caller that shows ticket, which is told that it is host.
func (d *Listener) Expect(ticket string, host int, arrive func(Conn)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expected[ticket] = guest{host, arrive, false}
}

// Receive has arrive called with every caller that shows ticket, each on a goroutine of its own.
func (d *Listener) Receive(ticket string, arrive func(Conn)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expected[ticket] = guest{0, arrive, true}
}

// Forget takes an Expect back. It reports false if the caller has come.
func (d *Listener) Forget(ticket string) bool {
	_, ok := d.take(ticket)
	return ok
}

func (d *Listener) take(ticket string) (guest, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	g, ok := d.expected[ticket]
	if !g.stays {
		delete(d.expected, ticket)
	}
	return g, ok
}

// Close stops taking calls. Those that were taken stay open.
func (d *Listener) Close() {
	_ = d.listener.Close()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, a := range d.unproven {
		_ = a.Close()
	}
}

func (d *Listener) accept() {
	const pause = 10 * time.Millisecond
	for {
		conn, err := d.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // descriptors may be short for a moment
			d.makeWay(1)
			time.Sleep(pause)
			continue
		}
		for !d.makeWay(mostUnproven) {
			time.Sleep(pause)
		}
		d.mu.Lock()
		d.unproven = append(d.unproven, arrival{conn, time.Now()})
		d.mu.Unlock()
		go d.admit(Conn{tls.Server(conn, d.config)})
	}
}

// makeWay reports whether fewer than most connections are unproven, after dropping one if need be.
func (d *Listener) makeWay(most int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.unproven) >= most && time.Since(d.unproven[0].at) > chance {
		_ = d.unproven[0].Close()
		d.unproven = d.unproven[1:]
	}
	return len(d.unproven) < most
}

func (d *Listener) admit(conn Conn) {
	ticket, err := readLine(conn)
	d.mu.Lock()
	at := slices.IndexFunc(d.unproven, func(a arrival) bool { return a.Conn == conn.NetConn() })
	if at >= 0 {
		d.unproven = slices.Delete(d.unproven, at, at+1)
	}
	d.mu.Unlock()
	if err == nil && at >= 0 {
		if g, ok := d.take(ticket); ok {
			_, _ = fmt.Fprintln(conn, g.host) // a broken link shows at its first use
			g.arrive(conn)
			return
		}
		_, _ = fmt.Fprintln(conn, "unexpected")
	}
	_ = conn.Close()
}
