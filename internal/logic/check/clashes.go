package check

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// Clashes returns the addresses that several hosts have, on interfaces that are up, and those hosts.
func Clashes(hosts []facts.Host) map[netip.Addr][]string {
	holders := map[netip.Addr][]string{}
	for _, h := range hosts {
		for _, i := range h.Interfaces {
			for _, address := range i.Addresses {
				if all := holders[address.Addr()]; i.Up && (len(all) == 0 || all[len(all)-1] != h.Name) {
					holders[address.Addr()] = append(all, h.Name)
				}
			}
		}
	}
	maps.DeleteFunc(holders, func(_ netip.Addr, names []string) bool { return len(names) < 2 })
	return holders
}

// Divide sorts a host's interfaces that are up into those with an address of clashes, and the rest.
func Divide(h facts.Host, clashes map[netip.Addr][]string) (clashing, sound []facts.Interface) {
	for _, i := range h.Interfaces {
		switch {
		case !i.Up:
		case slices.ContainsFunc(i.Addresses, func(a netip.Prefix) bool { return clashes[a.Addr()] != nil }):
			clashing = append(clashing, i)
		default:
			sound = append(sound, i)
		}
	}
	return clashing, sound
}

// isExposed reports whether the user's own settings, which win over rankrun's, leave an interface to MPI.
func isExposed(i facts.Interface, env map[string]string) bool {
	return env["OMPI_MCA_btl_tcp_if_include"]+env["OMPI_MCA_btl_tcp_if_exclude"] != "" && isChosen(i, env)
}

func (l *list) addClashes(hosts []facts.Host, clashes map[netip.Addr][]string) {
	for _, h := range hosts {
		clashing, sound := Divide(h, clashes)
		for _, i := range clashing {
			address := i.Addresses[slices.IndexFunc(i.Addresses, func(a netip.Prefix) bool { return clashes[a.Addr()] != nil })].Addr()
			if len(sound) == 0 {
				l.add(Fault, fmt.Sprintf("The same address, %v, is on %s of %s, and there is no other to use.", address, i.Name, those), "Give each host an address of its own.", clashes[address]...)
			} else if !isExposed(i, h.Env) {
				l.add(Warning, fmt.Sprintf("The same address, %v, is on %s of %s, as a container's bridge often is.", address, i.Name, those),
					fmt.Sprintf("rankrun keeps ranks off it. With another launcher, add: --mca btl_tcp_if_exclude lo,%s", i.Name), h.Name)
			}
		}
	}
}

func (l *list) addExposedClashes(hosts []facts.Host, clashes map[netip.Addr][]string) {
	for _, h := range hosts {
		clashing, sound := Divide(h, clashes)
		for _, i := range clashing {
			if len(sound) > 0 && isExposed(i, h.Env) {
				l.add(Fault, fmt.Sprintf("The same address is on %s of %s, and your settings let Open MPI use it, which can hang a job.", i.Name, those),
					fmt.Sprintf("Add %s to btl_tcp_if_exclude, or leave it out of btl_tcp_if_include.", i.Name), h.Name)
			}
		}
	}
}
