package alloc

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file decides whether a host name means the host of this process, which then needs no remote start.

const lookupTimeout = 2 * time.Second

// A LocalHost knows the names of the launcher's host. It is safe for concurrent use.
type LocalHost struct {
	Hostname  string
	user      string
	addresses func() []netip.Addr
	resolved  sync.Map // by name: whether it resolves to this host
}

// NewLocalHost returns the LocalHost of this process.
func NewLocalHost() *LocalHost {
	hostname, _ := os.Hostname() // Without it, only "localhost" and the addresses name this host.
	return &LocalHost{Hostname: hostname, user: os.Getenv("USER"), addresses: sync.OnceValue(dial.OwnAddresses)}
}

// IsCalled reports whether host is this one by its name alone. It looks nothing up.
func (h *LocalHost) IsCalled(host hostlist.Host) bool {
	name, own := host.Key(), strings.ToLower(h.Hostname)
	short, _, _ := strings.Cut(own, ".")
	return name == "localhost" || name == own || name == short
}

// Is reports whether host is this one, reached as this user, and so needs no remote shell. It looks the name up in
// the hosts file, and asks DNS only about a name that begins like this host's own. An alias that it misses is found
// out later, when that host's agent reports. Only the first question about a name may take time.
func (h *LocalHost) Is(host hostlist.Host) bool {
	if host.Port != 0 || host.User != "" && host.User != h.user {
		return false
	}
	if h.IsCalled(host) {
		return true
	}
	is, known := h.resolved.Load(host.Name)
	if !known {
		is, _ = h.resolved.LoadOrStore(host.Name, h.resolves(host))
	}
	return is.(bool)
}

func (h *LocalHost) resolves(host hostlist.Host) bool {
	name := host.Key()
	short, _, _ := strings.Cut(strings.ToLower(h.Hostname), ".")
	if address, err := netip.ParseAddr(name); err == nil {
		return slices.Contains(h.addresses(), address.Unmap().WithZone(""))
	}
	resolver := &net.Resolver{PreferGo: true}
	if !strings.HasPrefix(name, short+".") { // A resolver that cannot dial consults only the hosts file.
		resolver.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	addresses, _ := resolver.LookupNetIP(ctx, "ip", host.Name) // A name that is not found is left to the remote shell.
	return slices.ContainsFunc(addresses, h.hasAddress)
}
