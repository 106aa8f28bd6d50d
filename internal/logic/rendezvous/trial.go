package rendezvous

import (
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file judges the hosts' attempts to reach the store.

// A Trial is each host's attempt at each of some addresses. An address is known by its index.
type Trial struct {
	Hosts     []string // rank 0's is first
	Addresses []string
	Routes    [][]facts.Route // by host, and then by address
}

// First returns the first address that all hosts have reached, or -1.
func (t Trial) First() int {
	for address := range t.Addresses {
		if t.isReached(address) {
			return address
		}
	}
	return -1
}

func (t Trial) isReached(address int) bool {
	return t.all(address, func(r facts.Route) bool { return r.Trouble == "" })
}

func (t Trial) all(address int, holds func(facts.Route) bool) bool {
	return !slices.ContainsFunc(t.Routes, func(routes []facts.Route) bool { return !holds(routes[address]) })
}

// Trouble says which hosts have not reached an address, and why the first of them has not.
func (t Trial) Trouble(address int) string {
	var names []string
	var why string
	for host, routes := range t.Routes {
		if trouble := routes[address].Trouble; trouble != "" {
			if names == nil {
				why = trouble
			}
			names = append(names, t.Hosts[host])
		}
	}
	return fmt.Sprintf("%s cannot reach %s (%s)", check.Names(names), t.Addresses[address], why)
}

// GlooInterfaces returns for each host the interface that gloo must be told, or "". Left alone, gloo listens on the
// address that the host's name resolves to. That will do if the host has reached the store from it, or if all hosts
// have from theirs by another network.
func (t Trial) GlooInterfaces(chosen int) []string {
	interfaces := make([]string, len(t.Hosts))
	for address := range t.Addresses {
		if t.all(address, func(r facts.Route) bool { return r.IsNamed }) {
			return interfaces
		}
	}
	for host, routes := range t.Routes {
		if !routes[chosen].IsNamed {
			interfaces[host] = routes[chosen].Interface
		}
	}
	// Rank 0's host may reach itself by loopback, if the store goes by its name. It then takes the interface of an
	// address that all hosts have reached.
	for address, route := range t.Routes[0] {
		if interfaces[0] == "" && t.Routes[0][chosen].Interface == "" && t.isReached(address) {
			interfaces[0] = route.Interface
		}
	}
	return interfaces
}
