package check

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/facts"
)

func (l *list) addNetwork(c *facts.Cluster) {
	for _, h := range c.Unreached {
		l.add(Fault, words.Capital(strings.Join(strings.Fields(h.Reason), " ")), "Check that the host is up, that its link is not down, and that you can log in to it.", h.Name)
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

// addSubnets compares the interfaces that hosts have on each subnet.
func (l *list) addSubnets(hosts []facts.Host, clashes map[netip.Addr][]string) {
	var mtus votes[netip.Prefix, int]
	ends, names := endpoints(hosts, clashes), map[netip.Prefix]string{}
	for n, own := range ends {
		for _, e := range own {
			if e.Trouble() == "" {
				mtus.cast(e.address.Masked(), hosts[n].Name, e.MTU)
				names[e.address.Masked()] = e.Name
			}
		}
	}
	for n, own := range ends {
		isCutOff := !slices.ContainsFunc(own, func(e endpoint) bool { return e.Trouble() == "" })
		for _, e := range own {
			if e.Trouble() != "" && (isCutOff || mtus.on[e.address.Masked()] != nil) {
				l.add(Fault, fmt.Sprintf("On %s, the link %s (%v) %s.", those, e.Name, e.address.Masked(), e.Trouble()), "Have its cable, its switch port and its set-up checked, or choose another with -iface.", hosts[n].Name)
			}
		}
		if !slices.ContainsFunc(hosts[n].Interfaces, func(i facts.Interface) bool { return isChosen(i, hosts[n].Env) }) {
			l.add(Fault, "There is no network interface for MPI on "+those+".", "Check the names in -iface and btl_tcp_if_include against ip address.", hosts[n].Name)
		}
	}
	for _, subnet := range mtus.subjects {
		v := mtus.on[subnet]
		usual, odd := v.outcome()
		for _, mtu := range odd {
			l.add(Fault, fmt.Sprintf("MTU mismatch on %s (%v): it is %d on %s, and %d on %s, so large packets can be lost.", names[subnet], subnet, mtu, those, usual, Names(v.hosts[usual])),
				"Give all hosts and switch ports of that network the same MTU.", v.hosts[mtu]...)
		}
	}
}

// A pair is two hosts, the lower first.
type pair [2]int

func pairOf(p facts.Path) pair { return pair{min(p.From, p.To), max(p.From, p.To)} }

func via(p facts.Path) string {
	if p.Interface == facts.ThroughMPI {
		return "through MPI"
	}
	return "on " + p.Interface
}

// blame takes paths that are alike, some of them bad. It returns the hosts that are bad with all their several peers, and the other bad paths.
func blame(paths []facts.Path, isBad func(facts.Path) bool) (hosts []int, rest []facts.Path) {
	bad, peers, badPeers := map[pair]bool{}, map[int]int{}, map[int]int{}
	for _, p := range paths {
		bad[pairOf(p)] = bad[pairOf(p)] || isBad(p)
	}
	for pair, is := range bad {
		for _, n := range pair {
			if peers[n]++; is {
				badPeers[n]++
			}
		}
	}
	for _, n := range slices.Sorted(maps.Keys(badPeers)) {
		if peers[n] > 1 && badPeers[n] == peers[n] {
			hosts = append(hosts, n)
		}
	}
	return hosts, slices.DeleteFunc(slices.Clone(paths), func(p facts.Path) bool {
		return !isBad(p) || slices.Contains(hosts, p.From) || slices.Contains(hosts, p.To)
	})
}

// byInterface returns the paths of each network.
func byInterface(paths []facts.Path) (networks [][]facts.Path) {
	for _, p := range paths {
		i := slices.IndexFunc(networks, func(n []facts.Path) bool { return n[0].Interface == p.Interface })
		if i < 0 {
			i, networks = len(networks), append(networks, nil)
		}
		networks[i] = append(networks[i], p)
	}
	return networks
}

// mostPairs bounds the findings about single pairs, on one network.
const mostPairs = 12

func (l *list) addBrokenPaths(c *facts.Cluster) {
	works := map[[2]int]bool{}
	for _, p := range c.Paths {
		if p.Trouble == "" && p.Routed {
			works[[2]int{p.From, p.To}] = true
		}
	}
	isBad := func(p facts.Path) bool { return p.Trouble != "" && (!p.Routed || !works[[2]int{p.From, p.To}]) }
	for _, paths := range byInterface(c.Paths) {
		hosts, rest := blame(paths, isBad)
		for _, n := range hosts {
			p := paths[slices.IndexFunc(paths, func(p facts.Path) bool { return isBad(p) && (p.From == n || p.To == n) })]
			what, fix := trouble(p)
			l.add(Fault, fmt.Sprintf("Traffic between %s and all other hosts fails %s: %s.", those, via(p), what), fix, c.Hosts[n].Name)
		}
		told := map[pair]bool{}
		for _, p := range rest {
			from, to := c.Hosts[p.From].Name, c.Hosts[p.To].Name
			what, fix := trouble(p)
			back := slices.ContainsFunc(rest, func(q facts.Path) bool { return q.From == p.To && q.To == p.From })
			switch {
			case told[pairOf(p)]:
			case len(told) >= mostPairs:
				l.add(Fault, fmt.Sprintf("Further pairs among %s cannot reach each other %s; --json and --report list them.", those, via(p)), "Look for a switch or a rule that they share.", from, to)
			case back:
				l.add(Fault, fmt.Sprintf("%s cannot reach %s %s, nor the other way round: %s.", from, to, via(p), what), fix, from, to)
			default:
				l.add(Fault, fmt.Sprintf("%s cannot reach %s %s: %s.", from, to, via(p), what), fix, from, to)
			}
			told[pairOf(p)] = true
		}
	}
}

func trouble(p facts.Path) (what, fix string) {
	switch {
	case p.OnlyLarge:
		return "small packets pass and large ones are lost, as with an MTU mismatch", "Give all hosts and switch ports between them the same MTU."
	case p.Interface == facts.ThroughMPI:
		return p.Trouble, "If plain TCP works between them, have the fabric checked, or choose another of the library's transports."
	}
	return p.Trouble, "Check firewalls and routes. MPI needs every TCP port open between its hosts. Or choose another network with -iface."
}

func (l *list) addPorts(hosts []facts.Host) {
	var states votes[string, facts.Port]
	anyActive := slices.ContainsFunc(hosts, func(h facts.Host) bool { return slices.ContainsFunc(h.Ports, facts.Port.IsActive) })
	for _, h := range hosts {
		for _, p := range h.Ports {
			if p.IsActive() {
				states.cast(p.Name, h.Name, p)
			}
		}
	}
	const fix = "Have the cable, the switch port and the subnet manager checked; ibstat shows the port."
	for _, h := range hosts {
		if anyActive && len(h.Ports) == 0 {
			l.add(Warning, "There is no RDMA device on "+those+", although other hosts have one.", "Have its driver checked, or leave that host out.", h.Name)
		}
		for _, p := range h.Ports {
			severity := Fault
			switch {
			case states.on[p.Name] != nil || p.State != "DOWN": // in INIT it has a cable, and no subnet manager
			case slices.ContainsFunc(h.Ports, facts.Port.IsActive): // many cards have a port with no cable
				severity = Note
			default:
				severity = Warning
			}
			if !p.IsActive() {
				l.add(severity, fmt.Sprintf("The InfiniBand port %s is %s on %s.", p.Name, p.State, those), fix, h.Name)
			}
		}
	}
	for _, name := range states.subjects {
		v := states.on[name]
		usual, odd := v.outcome()
		for _, p := range odd {
			l.add(Warning, fmt.Sprintf("The InfiniBand port %s runs at %s on %s, and at %s on %s.", name, p.Rate, those, usual.Rate, Names(v.hosts[usual])), fix, v.hosts[p]...)
		}
	}
}

func (l *list) addNames(hosts []facts.Host) {
	owned := map[string][]netip.Addr{}
	for _, h := range hosts {
		for _, i := range h.Interfaces {
			for _, address := range i.Addresses {
				owned[h.Hostname] = append(owned[h.Hostname], address.Addr())
			}
		}
	}
	const fix = "Correct that entry in /etc/hosts. rankrun does not rely on it, but other launchers and some MPI libraries do."
	for _, h := range hosts {
		for _, name := range h.Names {
			switch first := name.Addresses[0]; {
			case len(hosts) == 1:
			case first.IsLoopback() && name.Name == h.Hostname:
				l.add(Warning, fmt.Sprintf("On %s, the host's own name resolves to %v, which no other host can reach.", those, first), fix, h.Name)
			case owned[name.Name] != nil && !slices.ContainsFunc(name.Addresses, func(a netip.Addr) bool { return slices.Contains(owned[name.Name], a) }):
				l.add(Warning, fmt.Sprintf("On %s, the name %s resolves to %v, which is not that host's address.", those, name.Name, first), fix, h.Name)
			}
		}
	}
}

// addCoverage says what has not been tried.
func (l *list) addCoverage(c *facts.Cluster) {
	if c.MPIFailed != "" {
		l.add(Fault, "A small job through your MPI library fails: "+c.MPIFailed, "Mend any other fault first. If there is none, give the library's maintainers that message and the output of rankrun info.")
	}
	if c.Sampled {
		l.add(Note, fmt.Sprintf("Above %d hosts the pairs are sampled: each host was tried with %d others.", AllPairsUpTo, AllPairsUpTo-1), "To try every pair, check smaller sets of hosts.")
	}
	for _, h := range c.Hosts {
		own := slices.DeleteFunc(slices.Clone(h.Files), func(f facts.File) bool { return f.Role != facts.MPILibrary })
		if c.MPILinked != "" && len(own) > 0 && !slices.ContainsFunc(own, func(f facts.File) bool { return f.Name == c.MPILinked }) {
			l.add(Warning, fmt.Sprintf("--mpi has tried %s, but the program loads %s.", c.MPILinked, own[0].Name), "Name the program's own mpicc in MPICC.", h.Name)
		}
		if !c.TriedMPI && slices.ContainsFunc(h.Ports, facts.Port.IsActive) {
			l.add(Note, "The RDMA path of "+those+" is not tested: only TCP is.", "Add --mpi, which sends through your MPI library.", h.Name)
		}
	}
}
