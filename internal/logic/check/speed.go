package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file finds the hosts and paths that are much slower than the rest of their network.

// A Network is the paths on one interface, and the speed that is normal there.
type Network struct {
	Name      string
	Paths     []facts.Path
	Latency   time.Duration
	Bandwidth float64 // in bytes per second; 0 if no path was timed
}

// Networks sorts paths by their interface. A network's normal speed is the better quartile of its timed paths. The
// median would not do, because among few hosts one slow host is part of most pairs.
func Networks(paths []facts.Path) (networks []Network) {
	for _, all := range byInterface(paths) {
		n := Network{Name: all[0].Interface, Paths: all}
		var latencies []time.Duration
		var bandwidths []float64
		for _, p := range all {
			if p.Bandwidth > 0 {
				latencies = append(latencies, p.Latency)
				bandwidths = append(bandwidths, p.Bandwidth)
			}
		}
		if count := len(latencies); count > 0 {
			slices.Sort(latencies)
			slices.Sort(bandwidths)
			n.Latency = latencies[count/4]
			n.Bandwidth = bandwidths[count-1-count/4]
		}
		networks = append(networks, n)
	}
	return networks
}

// IsSlow reports whether a path was timed, and is far slower than normal. The margins are large, since hosts may be
// busy.
func (n Network) IsSlow(p facts.Path) bool {
	const factor, jitter = 5, 200 * time.Microsecond
	return p.Bandwidth > 0 && (p.Bandwidth < n.Bandwidth/factor || p.Latency > factor*n.Latency+jitter)
}

// Speed returns a latency and a bandwidth in words.
func Speed(latency time.Duration, bandwidth float64) string {
	decimals := 0
	if bandwidth < 10e6 {
		decimals = 1
	}
	return fmt.Sprintf("a latency of %.0f µs and a bandwidth of %.*f MB/s",
		latency.Seconds()*1e6, decimals, bandwidth/1e6)
}

func (l *findingList) addSpeeds(c *facts.Cluster) {
	for _, n := range Networks(c.Paths) {
		l.addSlowPaths(c.Hosts, n)
	}
}

// addSlowPaths takes a pair of hosts for slow only if it is so in every direction that was timed. If one direction is
// fast, the other was probably disturbed by other work.
func (l *findingList) addSlowPaths(hosts []facts.Host, n Network) {
	const fix = "Look for a bad cable, a port at a low rate, or other traffic. Check again when the hosts are idle."
	timed := slices.DeleteFunc(slices.Clone(n.Paths), func(p facts.Path) bool { return p.Bandwidth == 0 })
	isFast := map[pair]bool{}
	for _, p := range timed {
		isFast[pairOf(p)] = isFast[pairOf(p)] || !n.IsSlow(p)
	}
	slowHosts, rest := blameHosts(timed, func(p facts.Path) bool { return !isFast[pairOf(p)] })
	if len(slowHosts) == len(hosts) {
		// Some paths have a high latency and all others a low bandwidth, so no host stands out.
		return
	}
	figures := func(p facts.Path) string {
		own, normal := Speed(p.Latency, p.Bandwidth), Speed(n.Latency, n.Bandwidth)
		return fmt.Sprintf("%s: %s, where others have %s.", via(p), own, normal)
	}
	for _, host := range slowHosts {
		p := timed[slices.IndexFunc(timed, func(p facts.Path) bool { return n.IsSlow(p) && touches(p, host) })]
		l.add(Warning, theHosts+" is slow with all other hosts "+figures(p), fix, hosts[host].Name)
	}
	reported := map[pair]bool{}
	for _, p := range rest {
		if !reported[pairOf(p)] && len(reported) < maxPairsReported {
			reported[pairOf(p)] = true
			message := "Traffic between " + theHosts + " is slow " + figures(p)
			l.add(Warning, message, fix, hosts[p.From].Name, hosts[p.To].Name)
		}
	}
}
