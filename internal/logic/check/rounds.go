package check

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file chooses the addresses that MPI would use, and plans which paths between them to try.

// AllPairsUpTo is the largest number of hosts of which every pair is tried.
const AllPairsUpTo = 65

// The variables that choose Open MPI's interfaces.
const (
	openMPIInclude = "OMPI_MCA_btl_tcp_if_include"
	openMPIExclude = "OMPI_MCA_btl_tcp_if_exclude"
)

// isAllowed reports whether the user's settings let MPI use an interface.
func isAllowed(i facts.Interface, env map[string]string) bool {
	included := cmp.Or(env[openMPIInclude], env["FI_TCP_IFACE"], env["MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE"])
	// UCX's setting is used only if it is a plain list of interfaces, with no RDMA port (":") and no negation ("^").
	if devices := env["UCX_NET_DEVICES"]; included == "" && devices != "all" && !strings.ContainsAny(devices, ":^") {
		included = devices
	}
	return (included == "" || isListed(i, included)) && !isListed(i, env[openMPIExclude])
}

// isListed reports whether an interface is in a comma-separated list of names and subnets.
func isListed(i facts.Interface, list string) bool {
	for item := range strings.SplitSeq(list, ",") {
		subnet, err := netip.ParsePrefix(item)
		isInSubnet := func(a netip.Prefix) bool { return subnet.Contains(a.Addr()) }
		if item == i.Name || err == nil && slices.ContainsFunc(i.Addresses, isInSubnet) {
			return true
		}
	}
	return false
}

// An endpoint is an address that MPI would use, with its interface.
type endpoint struct {
	facts.Interface
	address netip.Prefix
}

func (e endpoint) isUp() bool { return e.Trouble() == "" }

func (e endpoint) subnet() netip.Prefix { return e.address.Masked() }

// endpointsOf returns a host's endpoints, including those on interfaces that are down. An interface's IPv6 addresses
// count only if it has none of IPv4.
func endpointsOf(h facts.Host, clashes map[netip.Addr][]string) (endpoints []endpoint) {
	clashing, _ := Divide(h, clashes)
	for _, i := range h.Interfaces {
		isClashing := slices.ContainsFunc(clashing, func(c facts.Interface) bool { return c.Name == i.Name })
		if isClashing || !isAllowed(i, h.Env) {
			continue
		}
		hasIPv4 := slices.ContainsFunc(i.Addresses, func(a netip.Prefix) bool { return a.Addr().Is4() })
		for _, address := range i.Addresses {
			if address.Addr().Is4() || !hasIPv4 {
				endpoints = append(endpoints, endpoint{i, address})
			}
		}
	}
	return endpoints
}

// Rounds returns the paths to try, in rounds. In each round a host connects to one other and accepts from one other,
// so that the paths of a round can be timed together.
//
// A round joins every host with the one a fixed distance after it. Up to AllPairsUpTo hosts there is a round for every
// distance, and above that the distances are spread evenly.
func Rounds(hosts []facts.Host) (rounds [][]facts.Path) {
	clashes := Clashes(hosts)
	endpoints := make([][]endpoint, len(hosts))
	for n, h := range hosts {
		endpoints[n] = slices.DeleteFunc(endpointsOf(h, clashes), func(e endpoint) bool { return !e.isUp() })
	}
	count := min(len(hosts), AllPairsUpTo) - 1
	for round := range count {
		distance := 1 + round*(len(hosts)-1)/count
		var paths []facts.Path
		for from := range hosts {
			paths = append(paths, pathsBetween(endpoints, from, (from+distance)%len(hosts))...)
		}
		rounds = append(rounds, paths)
	}
	return rounds
}

// pathsBetween returns a path on each subnet that two hosts share. If they share none, it returns a routed path to
// each endpoint of the second.
func pathsBetween(endpoints [][]endpoint, from, to int) (paths []facts.Path) {
	var targets []endpoint
	for _, theirs := range endpoints[to] {
		sharesSubnet := func(ours endpoint) bool { return ours.address.Overlaps(theirs.address) }
		if slices.ContainsFunc(endpoints[from], sharesSubnet) {
			targets = append(targets, theirs)
		}
	}
	routed := len(targets) == 0
	if routed && len(endpoints[from]) > 0 {
		targets = endpoints[to]
	}
	for _, e := range targets {
		path := facts.Path{From: from, To: to, Interface: e.Name, Address: e.address.Addr(), Routed: routed}
		paths = append(paths, path)
	}
	return paths
}
