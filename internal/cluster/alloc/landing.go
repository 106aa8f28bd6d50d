package alloc

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file decides whether a scheduler has started a task on the host that was meant. The task looks for a sign that
// it has, and the launcher judges a task that has found none.

// AnswersTo reports whether a scheduler's name for a host means this one: it is the host's own name, with or without
// the domain, or leads to one of its addresses. Only a name that differs from the host's own is looked up.
func (h *LocalHost) AnswersTo(name string) bool {
	host, own := hostlist.Host{Name: name}, hostlist.Host{Name: h.Hostname}
	if h.IsCalled(host) || host.Short() == own.Key() {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	addresses, _ := (&net.Resolver{PreferGo: true}).LookupNetIP(ctx, "ip", name) // Without any, there is no sign.
	return slices.ContainsFunc(addresses, h.hasAddress)
}

func (h *LocalHost) hasAddress(address netip.Addr) bool {
	return address.IsLoopback() || slices.Contains(h.addresses(), address.Unmap().WithZone(""))
}

// CheckLanding judges a task for the host meant, which has found no sign of being there, and whose host calls itself
// hostname. That alone is no fault, since a scheduler may have names of its own. It is one if hostname is another host
// of the job, or if the starter was known to be unreliable.
func (a *Allocation) CheckLanding(meant hostlist.Host, hostname string) error {
	found := hostlist.Host{Name: hostname}
	other := a.find(a.Spelling(found))
	isOtherHost := other != nil && other != a.find(meant)
	what := fmt.Sprintf("the task for %s has started on %s", meant.Name, hostname)
	switch {
	case a.doubt != "" && (isOtherHost || found.Short() != meant.Short()):
		return fmt.Errorf("%s, because %s", what, a.doubt)
	case isOtherHost:
		const advice = "If the script has changed the scheduler's list of hosts, leave that as it is, " +
			"and pick hosts with --hostfile."
		return fmt.Errorf("%s, which is another host of the job\n%s", what, advice)
	}
	return nil
}
