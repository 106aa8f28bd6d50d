package jobinfo

import (
	"fmt"
	"iter"
	"slices"
)

// This file holds the map from a world's ranks to their hosts.

// A Layout says which host each rank of a world runs on. Its size grows with the hosts and not with the ranks, if
// those fill one host after another or are dealt in turn.
type Layout struct {
	// Each of these has an entry for each host, in the order of the hosts' first ranks.
	HostIDs   []int    // the hosts' numbers in the job
	Hostnames []string // as the hosts call themselves

	Blocks []Block // the list starts again until every rank has a host
}

// A Block gives Each ranks in a row to each of Count hosts in a row. First is an index in Layout.HostIDs.
type Block struct{ First, Count, Each int }

// NewLayout returns the Layout of a world. hostIDs gives the host of each rank, and must not be empty.
func NewLayout(hostIDs []int, hostname func(id int) string) Layout {
	var l Layout
	hosts, indexOf := make([]int, len(hostIDs)), map[int]int{}
	for rank, id := range hostIDs {
		if _, seen := indexOf[id]; !seen {
			indexOf[id] = len(l.HostIDs)
			l.HostIDs = append(l.HostIDs, id)
			l.Hostnames = append(l.Hostnames, hostname(id))
		}
		hosts[rank] = indexOf[id]
	}
	for hosts = hosts[:period(hosts)]; len(hosts) > 0; {
		block := Block{First: hosts[0], Each: leadingRun(hosts)}
		for len(hosts) > 0 && hosts[0] == block.First+block.Count && leadingRun(hosts) == block.Each {
			hosts = hosts[block.Each:]
			block.Count++
		}
		l.Blocks = append(l.Blocks, block)
	}
	return l
}

// Ranks yields each rank of a world of some size, in order, with the index of its host.
func (l Layout) Ranks(size int) iter.Seq2[int, int] {
	return func(yield func(rank, host int) bool) {
		for rank := 0; len(l.Blocks) > 0; {
			for _, block := range l.Blocks {
				for i := range block.Count * block.Each {
					if rank == size || !yield(rank, block.First+i/block.Each) {
						return
					}
					rank++
				}
			}
		}
	}
}

// Vector returns the blocks in MPICH's notation, such as "(vector,(0,2,4))". It returns "" if there are none, or if
// the text would be longer than limit.
func (l Layout) Vector(limit int) string {
	if len(l.Blocks) == 0 {
		return ""
	}
	text := []byte("(vector")
	for _, block := range l.Blocks {
		text = fmt.Appendf(text, ",(%d,%d,%d)", block.First, block.Count, block.Each)
		if len(text) >= limit {
			return ""
		}
	}
	return string(text) + ")"
}

// IsDealtInTurn reports whether a world of some size has one rank on each of several hosts, and then starts again.
func (l Layout) IsDealtInTurn(size int) bool {
	hosts := len(l.HostIDs)
	return hosts > 1 && size > hosts && l.Blocks[0] == Block{Count: hosts, Each: 1}
}

// leadingRun counts the ranks at the front that have the same host.
func leadingRun(hosts []int) int {
	if n := slices.IndexFunc(hosts, func(host int) bool { return host != hosts[0] }); n >= 0 {
		return n
	}
	return len(hosts)
}

// period returns the length of the shortest prefix whose repetition gives hosts.
// It uses the failure function of the Knuth-Morris-Pratt algorithm, and takes linear time.
func period(hosts []int) int {
	if leadingRun(hosts) == len(hosts) { // One host is written as a single block of all its ranks.
		return len(hosts)
	}
	border := make([]int, len(hosts)) // the longest proper prefix that also ends at each index
	for i := 1; i < len(hosts); i++ {
		n := border[i-1]
		for n > 0 && hosts[i] != hosts[n] {
			n = border[n-1]
		}
		if hosts[i] == hosts[n] {
			n++
		}
		border[i] = n
	}
	return len(hosts) - border[len(hosts)-1]
}
