package e2e

import (
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestALibrarysFunctionIsNamedWhenMainIsStripped(t *testing.T) {
	t.Parallel()
	solver := build(t, rig.DebianOpenMPI, "thin.c", "-DLIBRARY", "-shared", "-fPIC", "-s")
	here(t).run("rankrun --oversubscribe --kill-on deadlock -n 2 env A=1 %s",
		build(t, rig.DebianOpenMPI, "thin.c", "-s", solver)).
		exits(124).says(`in MPI_Recv\n +in halo_exchange \(`, `Job \S+:\sthin`)
}

func TestASourceThatHasChangedIsNotQuoted(t *testing.T) {
	t.Parallel()
	here(t).run(`cp %s/deadlock.c . && %s -g deadlock.c -o deadlock
		run() { rankrun --oversubscribe --kill-on deadlock -n 2 ./deadlock 2>&1 | grep -c '6 | .*MPI_Recv'; }
		run; touch -d '+1 min' deadlock.c; run`, work, need(t, "/usr/bin/mpicc.openmpi")).prints("1", "0")
}

func TestWhyPrintsTheStacksOfAllThreads(t *testing.T) {
	t.Parallel()
	here(t).run(`rankrun --oversubscribe --stall-after 3 -n 2 %s 2>err & job=$!
		await 60 'grep -q "MPI library" err'; rankrun why --stacks $job; kill $job; wait`,
		command(t, rig.DebianOpenMPI, "hangs/worker_locked.c")).
		shows(`rank 0:\n +main \(worker_locked.c:\d+\)\n +MPI_Barrier`, `\n +accumulate \(worker_locked.c:\d+\)`)
}

func TestADeadlockThatIsNotProvenIsReportedAsLikely(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	rankrun, err := shortTimes()
	if err != nil {
		t.Fatal(err)
	}
	here(t).run(`%s --oversubscribe --kill-on deadlock -n 2 %s 2>err & job=$!
		await 60 'grep -q "MPI library" err'; sleep 1; cat err; kill $job; wait $job`,
		rankrun, build(t, rig.DebianOpenMPI, "hangs/test_loop.c")).
		exits(143).shows("The job looks deadlocked", "This is not proven")
}
