package e2e

import (
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestSlurmShapes(t *testing.T) {
	onlyInFull(t)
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

func TestSlurmGPUs(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, slurm, "-g", "4")
	const script = `rankrun -N 1 sh -c 'echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES'`
	for options, want := range map[string][]string{
		"-N2 --ntasks-per-node=2 --gpus-per-task=1": {"node1 0,1", "node2 0,1"},
		"-N3 -n7 --gpus-per-task=1":                 {"node1 0,1,2,3", "node2 0,1", "node3 0"},
		"-N3 --gpus=10":                             {"node1 0,1,2,3", "node2 0,1,2,3", "node3 0,1"},
		"-N2 --gpus=8 --ntasks-per-gpu=1":           {"node1 0,1,2,3", "node2 0,1,2,3"},
		"-N2 --gpus=8 --cpus-per-gpu=1":             {"node1 0,1,2,3", "node2 0,1,2,3"},
		"-N2 --gpus-per-node=3":                     {"node1 0,1,2", "node2 0,1,2"},
		"-N2 --gres=gpu:2":                          {"node1 0,1", "node2 0,1"},
		"-N2":                                       {"node1", "node2"},
	} {
		q.run(options, script).ok().prints(want...)
		q.head.run("salloc -Q %s %s", options, script).ok().prints(want...)
	}
	ring := build(t, rig.DebianOpenMPI, "hangs/ring.c")
	q.start("-N2 --gpus=4", "rankrun --ports 20000-20009 "+ring, "grep -q 'left running' err")
	q.filter("head", "output", "tcp dport 20000-20009 drop")
	q.head.run("rankrun why --json $(cat id)").ok().diagnosis().is("deadlock, proven", "0-1")
}

func TestSlurmStartsTheFirstHostToo(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, slurm)
	// A rank does not inherit its step's variables, so it reads those of its agent.
	const script = `rankrun %s sh -c 'grep -qz ^SLURM_STEP_ID= /proc/$PPID/environ && hostname; :'`
	q.run("-N2", script, "").ok().prints("node2")
	q.run("-N2", script, "-mca ras_base_launch_orted_on_hn 1").ok().prints("node1", "node2")
	q.run("-N2", "echo typed | OMPI_MCA_ras_base_launch_orted_on_hn=true rankrun cat").ok().prints("typed")
	q.root("node1").run("mount -t tmpfs tmpfs /sys/class && mkdir -p /sys/class/cxi/cxi0").ok()
	q.run("-N2", script, "").ok().prints("node1", "node2")
	q.run("-N2", script, "-mca ras_base_launch_orted_on_hn 0").ok().prints("node2")
	q.wantNothingLeft()
}

func TestWhyFindsTheTasksOfAnArray(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, slurm)
	q.start("-n2 --array=1-2", "rankrun "+build(t, rig.DebianOpenMPI, "hangs/ring.c")+" 2>err.$SLURM_ARRAY_TASK_ID",
		"grep -q 'left running' err.1 && grep -q 'left running' err.2")
	q.head.run("rankrun why --json $(cat id)_1").ok().diagnosis().is("deadlock, proven", "0-1")
	q.head.run("scancel $(cat id)_2; await 30 '[ $(squeue -h | wc -l) = 1 ]'; rankrun why --json $(cat id)").
		ok().diagnosis().is("deadlock, proven", "0-1")
}

func TestRootAsksAboutAUsersSlurmJob(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, slurm, "ssh")
	q.start(q.twoEach, "srun --mpi=pmi2 "+build(t, rig.MPICH5, "model.f90"), "grep -q 'step 3' out && sleep 1")
	q.root("head").run("rankrun why $(cat home/id)").fails(1, "job 1 is lab's", "sudo -iu lab rankrun why 1")
	for _, host := range nodes(3, 1) { // The lab's own server admits only its user.
		q.root(host).run("/usr/sbin/sshd -f /dev/null -p 2222 -h /etc/ssh/lab_key -o StrictModes=no " +
			"-o AuthorizedKeysFile=/srv/home/.ssh/authorized_keys").ok()
	}
	q.root("head").run("OMPI_MCA_plm_rsh_args='-p 2222 -i home/.ssh/id_ed25519' rankrun why --json $(cat home/id)").
		ok().diagnosis().is("unknown", "2")
	q.head.run("export id=$(cat id); " + q.cancel).exits(0)
	q.finish()

	q.start(q.twoEach, "rankrun "+build(t, rig.DebianOpenMPI, "hangs/ring.c"), "grep -q 'left running' err")
	q.root("node1").run("rankrun why --json $(cat home/id)").ok().diagnosis().is("deadlock, proven", "0-5")
}
