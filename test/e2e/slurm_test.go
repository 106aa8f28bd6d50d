package e2e

import (
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestSlurmShapes(t *testing.T) {
	t.Parallel()
	q := newQueue(t, slurm)
	q.wantHellos("-N3 -n7", "node1", "node1", "node1", "node1", "node2", "node2", "node3")
	q.wantHellos("-N3 --ntasks-per-node=2 -c2", nodes(3, 2)...)
	q.wantHellos("-N2", nodes(2, 1)...)
	q.wantHellos("-N2 --exclusive", nodes(2, 4)...)
	q.run("-c4", "rankrun -np 4 true").fails(1, "4 ranks do not fit in 1 slot", "sbatch --ntasks=4 --cpus-per-task=1")
	q.run("-N2", "srun rankrun true").fails(0, "srun has started rankrun 2 times")
	q.run("-N1 : -N1", "rankrun hostname").prints("node1").fails(0, "only its first component is used")
	const script = `rankrun sh -c 'echo $SLURM_TASKS_PER_NODE ${SLURM_NTASKS-unset} ${SLURM_STEP_ID-unset} ` +
		`$SLURMD_NODENAME' | sort -u`
	q.run("-N2 --exclusive", script).ok().prints("4(x2) unset unset node1", "4(x2) unset unset node2")
	q.wantNothingLeft()
}

func TestSlurmKeepsRanksOnTheJobsCPUs(t *testing.T) {
	t.Parallel()
	q := newQueue(t, slurm, "-s", "2")
	for _, options := range []string{"-N3", "-N3 -c2"} {
		granted := strings.TrimSpace(q.run(options, "cpus").ok().stdout)
		q.run(options, masks, "").ok().prints(onEachHost(granted)...)
	}
	q.run("-N3 --ntasks-per-node=2", masks+" | awk '{ print NF, ($2 != $3) }'", "").ok().prints("3 1", "3 1", "3 1")
}

func TestSallocOnALoginNode(t *testing.T) {
	t.Parallel()
	q := newQueue(t, slurm)
	for _, name := range someLibraries() {
		hello := build(t, name, "hello.c")
		q.head.run("salloc -Q -N3 --ntasks-per-node=2 rankrun %s", hello).
			ok().prints(greetings(nodes(3, 2)...)...).silent()
	}
	q.head.run("echo typed | salloc -Q -N2 rankrun cat").ok().prints("typed")
	// A shell on one of the job's nodes is no more inside the job than one on a login node.
	q.user("node1").run(`salloc -Q -N2 rankrun sh -c 'ps -o comm= -p $(ps -o ppid= -p $(ps -o ppid= -p $PPID))'`).ok().
		prints("sh", "sh")
	q.wantNothingLeft()
}

func TestSlurmSignals(t *testing.T) {
	each(t, []string{"", "-N1 --ntasks-per-node=6"}, func(t *testing.T, options string) {
		q := newQueue(t, slurm, "-s", "6")
		q.startWarnedJob(options)
		q.act("head", "await 30 \"squeue -s | grep rankrun\" && sleep 1")
		q.signal("scancel -s USR1 $id")
		q.signal("scancel -f -s USR2 $id")
		const script = "scontrol suspend $id && sleep 7 && ps -o state= -p $(cat job.pid) | grep T && " +
			"scontrol resume $id && sleep 4 && touch go"
		q.act("head", script)
		q.finish().ok().prints(eachRank("USR1", "USR2", "saved")...)
		q.wantNothingLeft()
	})
}

func TestSlurmHostsMoveIntoATree(t *testing.T) {
	t.Parallel()
	q := newQueue(t, slurm, "-n", "7")
	q.run("-N7", "rankrun -v --fanout 2 %s", build(t, rig.DebianOpenMPI, "hello.c")).
		exits(0).prints(greetings(nodes(7, 1)...)...).says(`(?s)(linked through node.*){4}`)
	q.wantNothingLeft()
}
