package e2e

import (
	"fmt"
	"path/filepath"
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
			s = newLab(t).user("head")
			hosts = "--mca mpi_yield_when_idle 1 -H node1:2,node2,node3"
		}
		const script = "echo '%s' >hpccinf.txt; " +
			"rankrun %s %s && grep -E '^(Success|CommWorldProcs|MPIRandomAccess_Errors)=|FAILED' hpccoutf.txt"
		s.run(script, hpccInput(), hosts, hpcc).ok().prints("Success=1", "CommWorldProcs=4", "MPIRandomAccess_Errors=0")
	})
}

// The motion of atoms is chaotic, so one wrong bit in any message would soon show in the energies.
// The job goes on until why has read its record three times. mpirun then runs the same number of steps.
func TestLAMMPS(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	s, mpirun := here(t), library(t, rig.DebianOpenMPI).Launcher
	lmp, input := need(t, "/usr/bin/lmp"), filepath.Join(work, "applications/melt.lammps")
	lammps := fmt.Sprintf("-n 4 %s -in %s -log none -screen none -var rounds", lmp, input)
	s.run(`(await 200 '[ $(wc -l <energies) -ge 10 ] && [ $(grep -c recorded.:true answers) -ge 3 ]'
		touch end) >/dev/null 2>&1 &`)
	s.watched(lammps+" 1000000", "mv energies ours; rm end; cat answers").shows(`"recorded":true`)
	const script = "%s --allow-run-as-root --oversubscribe %s $(wc -l <ours) && diff ours energies >&2 && cat ours"
	s.run(script, mpirun, lammps).ok().shows(`(?m)^energies 1000 -[45]\.\d+ 1\.\d+ -[23]\.\d+$`)
}
