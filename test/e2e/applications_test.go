package e2e

import (
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// hpccInput is the smallest run of every kernel, on four ranks.
func hpccInput() string { return rig.HPCCInput(400, 2, 2) }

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
