package check

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file holds the rules about how the hosts' networks are set up: interfaces, RDMA ports and host names.

func (l *findingList) addNetwork(c *facts.Cluster) {
	for _, h := range c.Unreached {
		const fix = "Check that the host is up, that its link is not down, and that you can log in to it."
		reasonInOneLine := strings.Join(strings.Fields(h.Reason), " ")
		l.add(Fault, words.Capital(reasonInOneLine), fix, h.Name)
	}
	if len(c.Hosts) > 1 {
		clashes := Clashes(c.Hosts)
		l.addClashes(c.Hosts, clashes)
		l.addExposedClashes(c.Hosts, clashes)
		l.addSubnets(c.Hosts, clashes)
		l.addBrokenPaths(c)
	}
	l.addPorts(c.Hosts)
}

// addSubnets compares the interfaces that the hosts have on each subnet.
func (l *findingList) addSubnets(hosts []facts.Host, clashes map[netip.Addr][]string) {
	var mtus distributions[netip.Prefix, int]
	interfaceOn := map[netip.Prefix]string{}
	for _, h := range hosts {
		for _, e := range endpointsOf(h, clashes) {
			if e.isUp() {
				mtus.add(e.subnet(), h.Name, e.MTU)
				interfaceOn[e.subnet()] = e.Name
			}
		}
	}
	isInUse := func(subnet netip.Prefix) bool { return mtus.of[subnet] != nil }
	for _, h := range hosts {
		l.addMissingLinks(h, endpointsOf(h, clashes), isInUse)
	}
	for _, subnet := range mtus.keys {
		d := mtus.of[subnet]
		usual, unusual := d.split()
		for _, mtu := range unusual {
			message := fmt.Sprintf("MTU mismatch on %s (%v): it is %d on %s, and %d on %s, "+
				"so large packets can be lost.",
				interfaceOn[subnet], subnet, mtu, theHosts, usual, Names(d.hosts[usual]))
			l.add(Fault, message, "Give all hosts and switch ports of that network the same MTU.", d.hosts[mtu]...)
		}
	}
}

// addMissingLinks reports a link that is down if other hosts use its subnet, or if the host has no other.
func (l *findingList) addMissingLinks(h facts.Host, endpoints []endpoint, isInUse func(subnet netip.Prefix) bool) {
	isCutOff := !slices.ContainsFunc(endpoints, endpoint.isUp)
	for _, e := range endpoints {
		if !e.isUp() && (isCutOff || isInUse(e.subnet())) {
			const fix = "Have its cable, its switch port and its set-up checked, or choose another with -iface."
			message := fmt.Sprintf("On %s, the link %s (%v) %s.", theHosts, e.Name, e.subnet(), e.Trouble())
			l.add(Fault, message, fix, h.Name)
		}
	}
	if !slices.ContainsFunc(h.Interfaces, func(i facts.Interface) bool { return isAllowed(i, h.Env) }) {
		const fix = "Check the names in -iface and btl_tcp_if_include against ip address."
		l.add(Fault, "There is no network interface for MPI on "+theHosts+".", fix, h.Name)
	}
}

func hasActivePort(h facts.Host) bool { return slices.ContainsFunc(h.Ports, facts.Port.IsActive) }

// addPorts reports RDMA ports that are missing, are not active, or run at another rate than on most hosts.
func (l *findingList) addPorts(hosts []facts.Host) {
	var active distributions[string, string] // the rates, by the ports' names
	named := map[string]facts.Port{}
	for _, h := range hosts {
		for _, p := range h.Ports {
			if p.IsActive() {
				active.add(p.Name, h.Name, p.Rate)
				named[p.Name] = p
			}
		}
	}
	for _, h := range hosts {
		if len(active.keys) > 0 && len(h.Ports) == 0 {
			message := "There is no RDMA device on " + theHosts + ", although other hosts have one."
			l.add(Warning, message, "Have its driver checked, or leave that host out.", h.Name)
		}
		for _, p := range h.Ports {
			if !p.IsActive() {
				message := fmt.Sprintf("The %s port %s is %s on %s.", p.Kind(), p.Name, p.State, theHosts)
				l.add(inactivePortSeverity(p, h, active.of[p.Name] != nil), message, portFix(p), h.Name)
			}
		}
	}
	for _, name := range active.keys {
		d := active.of[name]
		usual, unusual := d.split()
		for _, rate := range unusual {
			message := fmt.Sprintf("The %s port %s runs at %s on %s, and at %s on %s.",
				named[name].Kind(), name, rate, theHosts, usual, Names(d.hosts[usual]))
			l.add(Warning, message, portFix(named[name]), d.hosts[rate]...)
		}
	}
}

// portFix names only what a port's kind of network has.
func portFix(p facts.Port) string {
	switch p.Kind() {
	case facts.InfiniBand:
		return "Have the cable, the switch port and the subnet manager checked; ibstat shows the port."
	case facts.OmniPath:
		return "Have the cable, the switch port and the fabric manager checked; opainfo shows the port."
	case facts.EthernetRDMA:
		return "Have the cable, the switch port and its Ethernet interface checked; rdma link shows the port."
	case facts.EFA:
		return "Have the instance's type, its EFA interface and the driver checked; fi_info -p efa shows the device."
	}
	return "Have the device and its driver checked; ibv_devinfo shows the port."
}

// inactivePortSeverity is Fault if the port is evidently meant to work: it does on another host, or it has a cable,
// as every state but DOWN shows. Many adapters have a spare port with no cable, which is only worth a note.
func inactivePortSeverity(p facts.Port, h facts.Host, isActiveElsewhere bool) Severity {
	switch {
	case isActiveElsewhere || p.State != "DOWN":
		return Fault
	case hasActivePort(h):
		return Note
	}
	return Warning
}

// addHostNames reports host names that resolve to an address at which that host cannot be reached.
func (l *findingList) addHostNames(hosts []facts.Host) {
	const fix = "Correct that entry in /etc/hosts. " +
		"rankrun does not rely on it, but other launchers and some MPI libraries do."
	if len(hosts) == 1 {
		return
	}
	addressesOf := map[string][]netip.Addr{}
	for _, h := range hosts {
		for _, i := range h.Interfaces {
			for _, address := range i.Addresses {
				addressesOf[h.Hostname] = append(addressesOf[h.Hostname], address.Addr())
			}
		}
	}
	for _, h := range hosts {
		for _, name := range h.Names {
			actual := addressesOf[name.Name]
			isActual := func(a netip.Addr) bool { return slices.Contains(actual, a) }
			switch first := name.Addresses[0]; {
			case first.IsLoopback() && name.Name == h.Hostname:
				message := fmt.Sprintf("On %s, the host's own name resolves to %v, which no other host can reach.",
					theHosts, first)
				l.add(Warning, message, fix, h.Name)
			case actual != nil && !slices.ContainsFunc(name.Addresses, isActual):
				message := fmt.Sprintf("On %s, the name %s resolves to %v, which is not that host's address.",
					theHosts, name.Name, first)
				l.add(Warning, message, fix, h.Name)
			}
		}
	}
}
