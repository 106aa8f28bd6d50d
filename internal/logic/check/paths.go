package check

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// AllPairsUpTo is the most hosts of which every pair is tried.
const AllPairsUpTo = 65

// isChosen reports whether the user's settings leave an interface to MPI.
func isChosen(i facts.Interface, env map[string]string) bool {
	isListed := func(list string) bool {
		return slices.ContainsFunc(strings.Split(list, ","), func(item string) bool {
			subnet, err := netip.ParsePrefix(item)
			return item == i.Name || err == nil && slices.ContainsFunc(i.Addresses, func(a netip.Prefix) bool { return subnet.Contains(a.Addr()) })
		})
	}
	only := cmp.Or(env["OMPI_MCA_btl_tcp_if_include"], env["FI_TCP_IFACE"], env["MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE"])
	if devices := env["UCX_NET_DEVICES"]; only == "" && devices != "all" && !strings.ContainsAny(devices, ":^") {
		only = devices
	}
	return (only == "" || isListed(only)) && !isListed(env["OMPI_MCA_btl_tcp_if_exclude"])
}

// An endpoint is an address that MPI would use.
type endpoint struct {
	facts.Interface
	address netip.Prefix
}

// endpoints returns each host's, with those of interfaces that are down.
func endpoints(hosts []facts.Host, clashes map[netip.Addr][]string) [][]endpoint {
	all := make([][]endpoint, len(hosts))
	for n, h := range hosts {
		clashing, _ := Divide(h, clashes)
		for _, i := range h.Interfaces {
			hasV4 := slices.ContainsFunc(i.Addresses, func(a netip.Prefix) bool { return a.Addr().Is4() })
			for _, address := range i.Addresses {
				if (address.Addr().Is4() || !hasV4) && isChosen(i, h.Env) && !slices.ContainsFunc(clashing, func(c facts.Interface) bool { return c.Name == i.Name }) {
					all[n] = append(all[n], endpoint{i, address})
				}
			}
		}
	}
	return all
}

// Rounds returns the paths to try. In each round a host calls one other and is called by one.
func Rounds(hosts []facts.Host) (rounds [][]facts.Path) {
	ends, count := endpoints(hosts, Clashes(hosts)), min(len(hosts), AllPairsUpTo)-1
	for n := range ends {
		ends[n] = slices.DeleteFunc(ends[n], func(e endpoint) bool { return e.Trouble() != "" })
	}
	for round := range count {
		var paths []facts.Path
		for from := range hosts {
			to := (from + 1 + round*(len(hosts)-1)/count) % len(hosts)
			shared := slices.DeleteFunc(slices.Clone(ends[to]), func(theirs endpoint) bool {
				return !slices.ContainsFunc(ends[from], func(ours endpoint) bool { return ours.address.Overlaps(theirs.address) })
			})
			routed := len(shared) == 0
			if routed && len(ends[from]) > 0 {
				shared = ends[to]
			}
			for _, e := range shared {
				paths = append(paths, facts.Path{From: from, To: to, Interface: e.Name, Address: e.address.Addr(), Routed: routed})
			}
		}
		rounds = append(rounds, paths)
	}
	return rounds
}
