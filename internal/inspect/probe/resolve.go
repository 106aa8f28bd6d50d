package probe

import (
	"context"
	"net"
	"time"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file looks up host names.

// Resolve returns the IPv4 addresses of names, and leaves out those that get no answer. It asks only /etc/hosts and
// DNS, so it may miss a name that the C library would find.
func Resolve(names []string) (resolved []facts.Name) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, name := range names {
		if addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", name); err == nil {
			for i := range addresses {
				addresses[i] = addresses[i].Unmap()
			}
			resolved = append(resolved, facts.Name{Name: name, Addresses: addresses})
		}
	}
	return resolved
}
