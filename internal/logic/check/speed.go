package check

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// A Network is the timed paths on one interface, and what the better of them achieve.
type Network struct {
	Name      string
	Paths     []facts.Path
	Latency   time.Duration
	Bandwidth float64
}

// Networks takes quartiles for the standard, since with few hosts one slow host is in most pairs.
func Networks(paths []facts.Path) (networks []Network) {
	for _, all := range byInterface(paths) {
		n := Network{Name: all[0].Interface, Paths: all}
		var latencies []time.Duration
		var bandwidths []float64
		for _, p := range all {
			if p.Bandwidth > 0 {
				latencies, bandwidths = append(latencies, p.Latency), append(bandwidths, p.Bandwidth)
			}
		}
		if count := len(latencies); count > 0 {
			slices.Sort(latencies)
			slices.Sort(bandwidths)
			n.Latency, n.Bandwidth = latencies[count/4], bandwidths[count-1-count/4]
		}
		networks = append(networks, n)
	}
	return networks
}

// IsSlow reports whether a path is an outlier. The margins are wide, since hosts may be busy.
func (n Network) IsSlow(p facts.Path) bool {
	const times = 5
	return p.Bandwidth > 0 && (p.Bandwidth < n.Bandwidth/times || p.Latency > times*n.Latency+200*time.Microsecond)
}

// Speed returns a latency and a bandwidth in words.
func Speed(latency time.Duration, bandwidth float64) string {
	return fmt.Sprintf("a latency of %.0f µs and a bandwidth of %s MB/s", latency.Seconds()*1e6, strconv.FormatFloat(bandwidth/1e6, 'f', map[bool]int{true: 1}[bandwidth < 1e7], 64))
}

func (l *list) addSpeeds(c *facts.Cluster) {
	const fix = "Look for a bad cable, a port at a low rate, or other traffic. Check again when the hosts are idle."
	for _, n := range Networks(c.Paths) {
		timed := slices.DeleteFunc(slices.Clone(n.Paths), func(p facts.Path) bool { return p.Bandwidth == 0 })
		quick := map[pair]bool{} // in one direction at least, or the other was only disturbed
		for _, p := range timed {
			quick[pairOf(p)] = quick[pairOf(p)] || !n.IsSlow(p)
		}
		hosts, rest := blame(timed, func(p facts.Path) bool { return !quick[pairOf(p)] })
		if len(hosts) == len(c.Hosts) { // one is slow to answer, and another to send
			continue
		}
		evidence := func(p facts.Path) string {
			return fmt.Sprintf("%s: %s, where others have %s.", via(p), Speed(p.Latency, p.Bandwidth), Speed(n.Latency, n.Bandwidth))
		}
		for _, host := range hosts {
			p := timed[slices.IndexFunc(timed, func(p facts.Path) bool { return n.IsSlow(p) && (p.From == host || p.To == host) })]
			l.add(Warning, those+" is slow with all other hosts "+evidence(p), fix, c.Hosts[host].Name)
		}
		told := map[pair]bool{}
		for _, p := range rest {
			if !told[pairOf(p)] && len(told) < mostPairs {
				told[pairOf(p)] = true
				l.add(Warning, "Traffic between "+those+" is slow "+evidence(p), fix, c.Hosts[p.From].Name, c.Hosts[p.To].Name)
			}
		}
	}
}
