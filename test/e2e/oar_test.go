package e2e

import (
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestOAR(t *testing.T) {
	t.Parallel()
	q := newQueue(t, oar, "-n", "2")
	q.start("-l /nodes=2/core=2", "rankrun "+build(t, rig.DebianOpenMPI, "hello.c"), "test -s status")
	q.head.run("cat out; cat err log >&2; exit $(cat status)").ok().prints(greetings(nodes(2, 2)...)...).silent()
}

func TestOARTakesTheUsualCommandLines(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, oar)
	q.run("-l /nodes=2/core=1", `rankrun -machinefile $OAR_NODEFILE -mca plm_rsh_agent oarsh hostname &&
		rankrun -f $OAR_NODEFILE -launcher ssh -launcher-exec oarsh hostname && rankrun -n 3 true`).
		fails(1, "oarsub -l /core=3").prints(nodes(2, 2)...)
	q.wantNothingLeft()
}

// The lab has no ssh server for users, so only oarsh leads to the job's hosts.
func TestWhyEntersAnOARJob(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, oar)
	q.start(q.twoEach, "rankrun --ports 20000-20009 "+build(t, rig.DebianOpenMPI, "hangs/ring.c"),
		"grep -q 'left running' err")
	q.filter("head", "output", "tcp dport 20000-20009 drop")
	q.head.run("rankrun why --json $(cat id)").ok().diagnosis().is("deadlock, proven", "0-5")
	q.head.run("export id=$(cat id); " + q.cancel).exits(0)
	q.finish()

	q.start(q.twoEach, mpirun(t, rig.DebianOpenMPI)+" -machinefile $OAR_NODEFILE -mca plm_rsh_agent oarsh "+
		"-mca plm_rsh_no_tree_spawn 1 "+build(t, rig.DebianOpenMPI, "model.f90"), "grep -q 'step 3' out && sleep 1")
	for _, job := range []string{"$(cat id)", ""} {
		q.head.run("rankrun why --json "+job).ok().diagnosis().is("unknown", "2")
	}
}
