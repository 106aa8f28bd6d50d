package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file holds the rules about the paths that were tried and failed, and about what was not tried.

// maxPairsReported bounds the findings about single pairs of hosts, on one network.
const maxPairsReported = 12

// A pair is two hosts, the lower first.
type pair [2]int

func pairOf(p facts.Path) pair { return pair{min(p.From, p.To), max(p.From, p.To)} }

func touches(p facts.Path, host int) bool { return p.From == host || p.To == host }

// via names the network of a path, with a preposition.
func via(p facts.Path) string {
	if p.Interface == facts.ThroughMPI {
		return "through MPI"
	}
	return "on " + p.Interface
}

// byInterface sorts paths into one list for each network.
func byInterface(paths []facts.Path) (networks [][]facts.Path) {
	for _, p := range paths {
		i := slices.IndexFunc(networks, func(network []facts.Path) bool { return network[0].Interface == p.Interface })
		if i < 0 {
			networks = append(networks, []facts.Path{p})
		} else {
			networks[i] = append(networks[i], p)
		}
	}
	return networks
}

// blameHosts puts the bad paths of one network down to single hosts where it can. It returns the hosts that have
// several peers and a bad path with each, and the bad paths that touch none of those.
func blameHosts(paths []facts.Path, isBad func(facts.Path) bool) (hosts []int, rest []facts.Path) {
	pairIsBad := map[pair]bool{}
	for _, p := range paths {
		pairIsBad[pairOf(p)] = pairIsBad[pairOf(p)] || isBad(p)
	}
	peers, badPeers := map[int]int{}, map[int]int{}
	for both, bad := range pairIsBad {
		for _, host := range both {
			peers[host]++
			if bad {
				badPeers[host]++
			}
		}
	}
	for _, host := range slices.Sorted(maps.Keys(badPeers)) {
		if peers[host] > 1 && badPeers[host] == peers[host] {
			hosts = append(hosts, host)
		}
	}
	for _, p := range paths {
		if isBad(p) && !slices.Contains(hosts, p.From) && !slices.Contains(hosts, p.To) {
			rest = append(rest, p)
		}
	}
	return hosts, rest
}

// addBrokenPaths reports the paths that have failed. A routed path counts only if no other in its direction works.
func (l *findingList) addBrokenPaths(c *facts.Cluster) {
	type direction struct{ from, to int }
	hasRoute := map[direction]bool{}
	for _, p := range c.Paths {
		if p.Routed && p.Trouble == "" {
			hasRoute[direction{p.From, p.To}] = true
		}
	}
	isBroken := func(p facts.Path) bool { return p.Trouble != "" && (!p.Routed || !hasRoute[direction{p.From, p.To}]) }
	for _, paths := range byInterface(c.Paths) {
		hosts, rest := blameHosts(paths, isBroken)
		for _, host := range hosts {
			p := paths[slices.IndexFunc(paths, func(p facts.Path) bool { return isBroken(p) && touches(p, host) })]
			symptom, fix := explainFailure(p)
			message := fmt.Sprintf("Traffic between %s and all other hosts fails %s: %s.", theHosts, via(p), symptom)
			l.add(Fault, message, fix, c.Hosts[host].Name)
		}
		l.addBrokenPairs(c.Hosts, rest)
	}
}

// addBrokenPairs reports broken paths of one network, once for each pair of hosts.
func (l *findingList) addBrokenPairs(hosts []facts.Host, broken []facts.Path) {
	reported := map[pair]bool{}
	for _, p := range broken {
		from, to := hosts[p.From].Name, hosts[p.To].Name
		symptom, fix := explainFailure(p)
		isReverse := func(other facts.Path) bool { return other.From == p.To && other.To == p.From }
		var message string
		switch {
		case reported[pairOf(p)]:
			continue
		case len(reported) >= maxPairsReported:
			message = fmt.Sprintf("Further pairs among %s cannot reach each other %s; --json and --report list them.",
				theHosts, via(p))
			fix = "Look for a switch or a rule that they share."
		case slices.ContainsFunc(broken, isReverse):
			message = fmt.Sprintf("%s cannot reach %s %s, nor the other way round: %s.", from, to, via(p), symptom)
		default:
			message = fmt.Sprintf("%s cannot reach %s %s: %s.", from, to, via(p), symptom)
		}
		l.add(Fault, message, fix, from, to)
		reported[pairOf(p)] = true
	}
}

func explainFailure(p facts.Path) (symptom, fix string) {
	switch {
	case p.OnlyLarge:
		return "small packets pass and large ones are lost, as with an MTU mismatch",
			"Give all hosts and switch ports between them the same MTU."
	case p.Interface == facts.ThroughMPI:
		return p.Trouble, "If plain TCP works between them, have the fabric checked, " +
			"or choose another of the library's transports."
	}
	return p.Trouble, "Check firewalls and routes. MPI needs every TCP port open between its hosts. " +
		"Or choose another network with -iface."
}

// addCoverage says what has not been tried, or could not be.
func (l *findingList) addCoverage(c *facts.Cluster) {
	if c.MPIFailed != "" {
		const fix = "Mend any other fault first. " +
			"If there is none, give the library's maintainers that message and the output of rankrun info."
		l.add(Fault, "A small job through your MPI library fails: "+c.MPIFailed, fix)
	}
	if c.Sampled {
		message := fmt.Sprintf("Above %d hosts the pairs are sampled: each host was tried with %d others.",
			AllPairsUpTo, AllPairsUpTo-1)
		l.add(Note, message, "To try every pair, check smaller sets of hosts.")
	}
	for _, h := range c.Hosts {
		if loaded := mpiLibraries(h); c.MPILinked != "" && loaded != nil && !slices.Contains(loaded, c.MPILinked) {
			message := fmt.Sprintf("--mpi has tried %s, but the program loads %s.", c.MPILinked, loaded[0])
			l.add(Warning, message, "Name the program's own mpicc in MPICC.", h.Name)
		}
		if !c.TriedMPI && hasActivePort(h) {
			message := "The RDMA path of " + theHosts + " is not tested: only TCP is."
			l.add(Note, message, "Add --mpi, which sends through your MPI library.", h.Name)
		}
	}
}

// mpiLibraries returns the names of the MPI libraries that the job's programs load on a host.
func mpiLibraries(h facts.Host) (names []string) {
	for _, f := range h.Files {
		if f.Role == facts.MPILibrary {
			names = append(names, f.Name)
		}
	}
	return names
}
