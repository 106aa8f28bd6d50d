package probe

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file reserves a port for the store of a PyTorch job, and tests the other hosts' routes to it.

// A StorePort keeps a port for a rank until the process ends. It is safe for concurrent use.
//
// It holds a socket that is bound with SO_REUSEADDR and does not listen. The kernel gives such a port to no program
// that asks for a free one, yet lets one that names it listen there with the same option, as PyTorch does.
type StorePort struct {
	mu    sync.Mutex
	echo  net.Listener
	claim net.Listener
}

// Open reserves a port, or any free one for 0, and starts an echo server there that knows the token.
func (s *StorePort) Open(wanted int) (port int, token string, err error) {
	fd, port, err := bindWithoutListening(wanted)
	if err != nil {
		return 0, "", err
	}
	// The kernel would let two jobs that name the same port both reserve it, so they also claim an abstract socket.
	claim, err := net.Listen("unix", fmt.Sprintf("@rankrun-store-%d", port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return 0, "", errors.Join(syscall.EADDRINUSE, syscall.Close(fd))
	}
	echo, err := net.Listen("tcp", fmt.Sprintf(":%d", port))
	if err != nil {
		if claim != nil {
			_ = claim.Close() // Nothing has been written to it.
		}
		return 0, "", errors.Join(errors.New(explain(err)), syscall.Close(fd))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.echo, s.claim = echo, claim
	token = rand.Text()
	go (&echoServer{listener: echo, token: token}).accept()
	return port, token, nil
}

// HandOver stops the echo server, if there is one, so that a rank can listen on the port.
func (s *StorePort) HandOver() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.echo != nil {
		_ = s.echo.Close() // The descriptor is closed even after an error.
		s.echo = nil
	}
}

// bindWithoutListening binds a socket to all addresses, of both families where the host has IPv6.
func bindWithoutListening(wanted int) (fd, port int, err error) {
	const kind = syscall.SOCK_STREAM | syscall.SOCK_CLOEXEC
	var address syscall.Sockaddr = &syscall.SockaddrInet6{Port: wanted}
	fd, err = syscall.Socket(syscall.AF_INET6, kind, 0)
	if err == nil {
		_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY, 0) // This is mostly the default.
	} else {
		address = &syscall.SockaddrInet4{Port: wanted}
		fd, err = syscall.Socket(syscall.AF_INET, kind, 0)
	}
	if err != nil {
		return 0, 0, err
	}
	err = errors.Join(syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1), syscall.Bind(fd, address))
	bound, errName := syscall.Getsockname(fd)
	if err = errors.Join(err, errName); err != nil {
		return 0, 0, errors.Join(err, syscall.Close(fd))
	}
	if four, isFour := bound.(*syscall.SockaddrInet4); isFour {
		return fd, four.Port, nil
	}
	return fd, bound.(*syscall.SockaddrInet6).Port, nil
}

// NamedAddress returns the first of this host's addresses that its name resolves to, which is the one that gloo takes.
// It returns "" if there is none, or if that is a loopback address.
func NamedAddress(hostname string) string {
	own := interfaces()
	for _, name := range Resolve([]string{hostname}) {
		for _, address := range name.Addresses {
			if address.IsLoopback() {
				return ""
			}
			if interfaceWith(own, address) != "" {
				return address.String()
			}
		}
	}
	return ""
}

func interfaceWith(all []facts.Interface, address netip.Addr) string {
	for _, i := range all {
		if slices.ContainsFunc(i.Addresses, func(p netip.Prefix) bool { return p.Addr() == address }) {
			return i.Name
		}
	}
	return ""
}

// ReachStore connects to the echo server of a StorePort at each of some addresses or names, all at once.
func ReachStore(hostname string, addresses []string, port int, token string) []facts.Route {
	routes, sources := make([]facts.Route, len(addresses)), make([]netip.Addr, len(addresses))
	var trying sync.WaitGroup
	for i, address := range addresses {
		trying.Go(func() { sources[i], routes[i].Trouble = reach(address, port, token) })
	}
	named, own := NamedAddress(hostname), interfaces()
	trying.Wait()
	for i, source := range sources {
		routes[i].Interface, routes[i].IsNamed = interfaceWith(own, source), source.String() == named
	}
	return routes
}

// reach returns the address from which this host has connected, or else why it could not.
func reach(name string, port int, token string) (source netip.Addr, trouble string) {
	address, err := netip.ParseAddr(name)
	if err != nil {
		resolved := Resolve([]string{name})
		if resolved == nil {
			return source, "the name is unknown there"
		}
		address = resolved[0].Addresses[0]
	}
	conn, err := Target{Path: facts.Path{Address: address}, Port: port}.connect(token)
	if err != nil && address.IsLoopback() {
		return source, "that is its own loopback address"
	} else if err != nil {
		return source, explain(err)
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), ""
}
