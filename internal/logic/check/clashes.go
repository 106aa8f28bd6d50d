package check

import (
	"fmt"
	"maps"
	"net/netip"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file finds addresses that several hosts have, as a container's bridge often does. An MPI library that uses
// such an address connects to its own host instead of its peer's, and hangs.

// Clashes returns the addresses that several hosts have on interfaces that are up, and the names of those hosts.
func Clashes(hosts []facts.Host) map[netip.Addr][]string {
	holders := map[netip.Addr][]string{}
	for _, h := range hosts {
		for _, i := range h.Interfaces {
			for _, address := range i.Addresses {
				names := holders[address.Addr()]
				isListed := len(names) > 0 && names[len(names)-1] == h.Name
				if i.Up && !isListed {
					holders[address.Addr()] = append(names, h.Name)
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
		case clashingAddress(i, clashes).IsValid():
			clashing = append(clashing, i)
		default:
			sound = append(sound, i)
		}
	}
	return clashing, sound
}

// clashingAddress returns the first address of an interface that is among clashes, or the zero address.
func clashingAddress(i facts.Interface, clashes map[netip.Addr][]string) netip.Addr {
	for _, address := range i.Addresses {
		if clashes[address.Addr()] != nil {
			return address.Addr()
		}
	}
	return netip.Addr{}
}

// isExposed reports whether the user's own settings let Open MPI use an interface. If the user has none, rankrun
// keeps ranks off interfaces that clash.
func isExposed(i facts.Interface, env map[string]string) bool {
	hasOwnSettings := env[openMPIInclude] != "" || env[openMPIExclude] != ""
	return hasOwnSettings && isAllowed(i, env)
}

// addClashes reports the clashes that leave a host no address, and those that rankrun works around.
func (l *findingList) addClashes(hosts []facts.Host, clashes map[netip.Addr][]string) {
	for _, h := range hosts {
		clashing, sound := Divide(h, clashes)
		for _, i := range clashing {
			address := clashingAddress(i, clashes)
			clash := fmt.Sprintf("The same address, %v, is on %s of %s", address, i.Name, theHosts)
			switch {
			case len(sound) == 0:
				const fix = "Give each host an address of its own."
				l.add(Fault, clash+", and there is no other to use.", fix, clashes[address]...)
			case !isExposed(i, h.Env):
				fix := "rankrun keeps ranks off it. With another launcher, add: --mca btl_tcp_if_exclude lo," + i.Name
				l.add(Warning, clash+", as a container's bridge often is.", fix, h.Name)
			}
		}
	}
}

// addExposedClashes reports the clashes that the user's settings keep rankrun from working around.
func (l *findingList) addExposedClashes(hosts []facts.Host, clashes map[netip.Addr][]string) {
	for _, h := range hosts {
		clashing, sound := Divide(h, clashes)
		for _, i := range clashing {
			if len(sound) > 0 && isExposed(i, h.Env) {
				message := fmt.Sprintf("The same address is on %s of %s, "+
					"and your settings let Open MPI use it, which can hang a job.", i.Name, theHosts)
				fix := fmt.Sprintf("Add %s to btl_tcp_if_exclude, or leave it out of btl_tcp_if_include.", i.Name)
				l.add(Fault, message, fix, h.Name)
			}
		}
	}
}
