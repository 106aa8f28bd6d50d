package e2e

import (
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// It spawns more worlds than a job remembers.
func TestTaskFarm(t *testing.T) {
	onlyInFull(t)
	each(t, []string{rig.DebianOpenMPI, rig.OpenMPI5}, func(t *testing.T, name string) {
		newLab(t).user("head").run("rankrun -H head,node1:4 -n 1 %s 80", build(t, name, "farm.c")).ok().prints("80")
	})
}

func TestHostFileOfASpawnCannotHoldTheJob(t *testing.T) {
	t.Parallel()
	s, farm := here(t), build(t, rig.DebianOpenMPI, "farm.c")
	s.run("echo localhost >hosts; rankrun -H localhost:2 -n 1 %s 1 $PWD/hosts", farm).ok().prints("1")
	s.run(`mkfifo fifo; rankrun -H localhost:2 -n 1 %s 1 $PWD/fifo & job=$!
		exec 3>fifo; kill -INT $job; wait $job`, farm).fails(130, "received SIGINT")
}
