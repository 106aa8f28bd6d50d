package e2e

import (
	"strings"
	"testing"
)

// hpccInput is the smallest run of every kernel, on a grid of 2 by 2 ranks. hpcc reads the first word of each line.
func hpccInput() string {
	return strings.Join([]string{
		"-", "-", "HPL.out", "8", "1", "400", "1", "80", "0", "1", "2", "2", "16.0",
		"1", "2", "1", "4", "1", "2", "1", "1", "1", "1", "1", "1", "2", "64", "0", "0", "1", "8",
		"-", "0", "1200", "0", "40",
	}, "\n")
}

func TestHPCC(t *testing.T) {
	each(t, []string{"one host", "three hosts"}, func(t *testing.T, where string) {
		hpcc := need(t, "/usr/bin/hpcc")
		s, hosts := here(t), "--oversubscribe -n 4"
		if where == "three hosts" {
			// The lab's hosts share this machine's cores, which no agent can know.
			s, hosts = newLab(t).user("head"), "--mca mpi_yield_when_idle 1 -H node1:2,node2,node3"
		}
		s.run("echo '%s' >hpccinf.txt; rankrun %s %s && grep -E '^(Success|CommWorldProcs|MPIRandomAccess_Errors)=|FAILED' hpccoutf.txt", hpccInput(), hosts, hpcc).
			ok().prints("Success=1", "CommWorldProcs=4", "MPIRandomAccess_Errors=0")
	})
}
