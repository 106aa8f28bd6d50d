package pmi

import (
	"fmt"
	"slices"
)

// maxMapping leaves room for the rest of the reply in a client's 1,024-byte line.
const maxMapping = 900

// Mapping returns the value of PMI_process_mapping for ranks that sit on hosts,
// or "" where it would be too long; clients then exchange host names instead.
// Hosts must be numbered from 0 in the order of their first ranks.
//
// The value lists blocks of (first host, hosts, ranks on each). A client starts
// the list again until all ranks are placed, so one period is enough.
func Mapping(hosts []int) string {
	hosts = hosts[:period(hosts)]
	text := []byte("(vector")
	for len(hosts) > 0 {
		first, each, count := hosts[0], leadingRun(hosts), 0
		for len(hosts) > 0 && hosts[0] == first+count && leadingRun(hosts) == each {
			hosts, count = hosts[each:], count+1
		}
		if text = fmt.Appendf(text, ",(%d,%d,%d)", first, count, each); len(text) >= maxMapping {
			return ""
		}
	}
	return string(text) + ")"
}

func leadingRun(hosts []int) int {
	if n := slices.IndexFunc(hosts, func(host int) bool { return host != hosts[0] }); n >= 0 {
		return n
	}
	return len(hosts)
}

// period returns the length of the shortest prefix whose repetition gives hosts.
func period(hosts []int) int {
	if leadingRun(hosts) == len(hosts) {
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
