package dial

import (
	"net"
	"net/netip"
	"slices"
)

// This file finds the addresses at which this host can be reached.

// OwnAddresses returns the addresses of this host's interfaces.
func OwnAddresses() (own []netip.Addr) {
	addresses, _ := net.InterfaceAddrs() // After an error, none is returned.
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr())
		}
	}
	return own
}

// Addresses returns where other hosts may reach the Listener. It offers the loopback address only if the host has no
// other.
func (l *Listener) Addresses() (addresses []netip.AddrPort) {
	isLocal := func(a netip.Addr) bool { return a.IsLoopback() || a.Is6() && a.IsLinkLocalUnicast() }
	own := slices.DeleteFunc(OwnAddresses(), isLocal)
	if len(own) == 0 {
		own = append(own, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	}
	port := uint16(l.listener.Addr().(*net.TCPAddr).Port)
	for _, address := range own {
		addresses = append(addresses, netip.AddrPortFrom(address, port))
	}
	return addresses
}
