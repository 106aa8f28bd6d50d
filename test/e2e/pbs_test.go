package e2e

import (
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestScriptsOwnNodeFile(t *testing.T) {
	onlyInFull(t)
	each(t, []string{torque, openPBS}, func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		const script = "%s <$PBS_NODEFILE >mine; PBS_NODEFILE=$PWD/mine rankrun sh -c 'echo $PMI_RANK $(hostname)'"
		q.run(q.twoEach, script, "sort -ru").ok().prints("0 node3", "1 node2", "2 node1")
		q.run(q.twoEach, script, "grep node3").ok().prints("0 node3", "1 node3")
		q.run(q.twoEach, script, "sed -n 's/node[23]/&.lab.test/p'").
			ok().prints("0 node2", "1 node2", "2 node3", "3 node3")
		// Other names work as long as each keeps its line.
		q.run(q.twoEach, script, "sed s/node/10.77.0.10/").
			ok().prints("0 node1", "1 node1", "2 node2", "3 node2", "4 node3", "5 node3")
		q.run(q.twoEach, script, "sed -n s/node3/10.77.0.103/p").
			prints().fails(1, "the task for 10.77.0.103 has started on node1, because PBS_NODEFILE is not")
		// After exec, no process has the original's path, and a copy may have the original's name.
		q.run(q.twoEach, "grep node3 $PBS_NODEFILE >$PBS_JOBID; PBS_NODEFILE=$PWD/$PBS_JOBID exec rankrun hostname").
			prints().says("the task for node3 has started on node1, because PBS_NODEFILE is not")
		q.run(q.twoEach, "exec rankrun hostname").prints(nodes(3, 2)...).silent()
		q.wantNothingLeft()
	})
}

func TestTaskOnTheWrongHost(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, lsf)
	const starter = `printf '#!/bin/sh\nshift 2; exec blaunch -no-shell node3 "$@"' >astray; chmod +x astray; `
	q.run(q.twoEach, starter+"rankrun -launcher lsf -launcher-exec ./astray hostname").
		prints().fails(1, "the task for node2 has started on node3, which is another host of the job")
	// A scheduler's names for the hosts need not be their own, even where one of those is another's.
	q.root("node2").run("hostname compute-7").ok()
	q.root("node3").run("hostname node2").ok()
	q.run(q.twoEach, "rankrun -N 1 hostname").ok().prints("node1", "compute-7", "node2")
}

func TestTaskThatOutlivesItsStarterIsSilent(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, torque)
	q.root("head").run("touch standin/lose-connection-late").ok()
	// The other host is kept waiting, so that the start is still under way when the first task calls.
	q.filter("node3", "output", "tcp dport 20000 drop")
	q.root("node3").run("(await 60 '[ $(grep -c node2 log/tasks) = 2 ] || [ $(grep -c node3 log/tasks) = 2 ]'; " +
		"sleep 1; nft flush ruleset) >/dev/null 2>&1 &").ok()
	q.run("-l nodes=3", "rankrun --ports 20000 hostname").ok().prints(nodes(3, 1)...).silent()
	q.wantNothingLeft()
}

func TestDeletionUnderTorqueIsNoCrash(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, torque)
	for range 5 { // The news of the other hosts' ends comes in varying order.
		q.startHungJob("--report r.json")
		q.head.run("export id=$(cat id); " + q.cancel).exits(0)
		q.finish()
		q.root("head").run("await 30 '! pgrep -u lab >/dev/null'").ok()
		q.head.run("cat err >&2; cat r.json; rm r.json").
			says("ended the job, because .* received SIGTERM", "The scheduler has ended the processes on node").
			shows(`"cause":"cancelled"`)
	}
}

func TestSignalFromQsigEndsTheJobCleanly(t *testing.T) {
	onlyInFull(t)
	each(t, []string{torque, openPBS}, func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		q.startWarnedJob("")
		q.head.run("qsig -s USR1 $(cat id)").exits(0)
		q.finish()
		q.root("head").run("await 30 '! pgrep -u lab >/dev/null'").ok()
		q.run(q.twoEach, "rankrun true").ok()
		q.wantNothingLeft()
	})
}

func TestSuspendedTimeDoesNotCount(t *testing.T) {
	onlyInFull(t)
	suspend := map[string]string{openPBS: "qsig -s suspend $id", slurm: "scontrol suspend $id"}
	resume := map[string]string{openPBS: "qsig -s resume $id", slurm: "scontrol resume $id"}
	each(t, []string{openPBS, slurm}, func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		q.start(q.twoEach, "rankrun --link-timeout 4s --timeout 14s warnings", "[ $(ls ready.* | wc -l) = 6 ]")
		q.act("head", "PATH=/srv/standin/bin:$PATH; "+suspend[scheduler]+" && sleep 18 && "+resume[scheduler]+
			" && sleep 2 && touch go")
		q.finish().ok().prints(eachRank("saved")...)
		q.run(q.twoEach, "rankrun --timeout 1s sleep 60").exits(124)
	})
}

func TestWhyFindsAnotherLaunchersPBSJob(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, openPBS, "ssh")
	q.start(q.twoEach, mpirun(t, rig.DebianOpenMPI)+" -mca ras ^tm -mca plm rsh -machinefile $PBS_NODEFILE "+
		build(t, rig.DebianOpenMPI, "model.f90"), "grep -q 'step 3' out && sleep 1")
	q.head.run("rankrun why --json").ok().diagnosis().is("unknown", "2")
}

func TestThreadsThatAPBSJobAsksFor(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, openPBS)
	q.run("-l select=1:ncpus=2", "taskset -c 0 rankrun true").ok()
	q.run("-l select=1:ncpus=1:ompthreads=2", "taskset -c 0 rankrun true").fails(0, "OMP_NUM_THREADS is 2, but rank 0")
}
