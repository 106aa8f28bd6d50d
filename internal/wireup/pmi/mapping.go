package pmi

import (
	"fmt"
	"slices"
)

// This file encodes which ranks share a host, in the form of MPICH's PMI_process_mapping.

// maxPresetValue bounds the values that the launcher provides. It leaves room
// for the rest of the reply in a client's 1,024-byte line.
const maxPresetValue = 900

// Mapping returns the value of PMI_process_mapping for hosts, which gives the host
// of each rank. It returns "" if the value would be too long, and clients then
// exchange host names instead. Hosts must be numbered from 0 in the order of their
// first ranks.
//
// The value lists blocks of (first host, hosts, ranks on each). A client starts
// the list again until every rank has a host, so one period is enough.
func Mapping(hosts []int) string {
	hosts = hosts[:period(hosts)]
	text := []byte("(vector")
	for len(hosts) > 0 {
		first := hosts[0]
		each := leadingRun(hosts)
		count := 0
		for len(hosts) > 0 && hosts[0] == first+count && leadingRun(hosts) == each {
			hosts = hosts[each:]
			count++
		}
		text = fmt.Appendf(text, ",(%d,%d,%d)", first, count, each)
		if len(text) >= maxPresetValue {
			return ""
		}
	}
	return string(text) + ")"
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
