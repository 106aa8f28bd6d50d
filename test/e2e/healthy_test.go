package e2e

import (
	"path/filepath"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// watched runs a job under --kill-on deadlock, asks why for as long as it lasts, and wants no proof and no mismatch.
// A short job may end unasked.
func (s shell) watched(job, then string) result {
	s.t.Helper()
	return s.run(`rankrun --oversubscribe --kill-on deadlock %s & job=$!
		while kill -0 $job; do rankrun why --json $job >>answers && sleep 0.5; done 2>/dev/null
		wait $job && ! grep -E '"proven":true|"verdict":"mismatch"|"warnings"' answers >&2 && { %s; }`, job, then).ok()
}

func TestHealthyJobsThatLookHung(t *testing.T) {
	inTurn(t, "healthy/*", func(t *testing.T, name, source string) {
		here(t).watched("-n 3 "+command(t, name, source), "test -s answers").prints("right")
	})
}

func TestHPCCIsNotAccused(t *testing.T) {
	s := here(t)
	s.run("echo '%s' >hpccinf.txt", hpccInput()).ok()
	s.watched("-n 4 "+need(t, "/usr/bin/hpcc"), "grep -E '^Success=|FAILED' hpccoutf.txt").prints("Success=1")
}

// The testers pass so many messages that they must have the machine to themselves.
func TestScaLAPACK(t *testing.T) {
	for _, family := range []string{"openmpi", "mpich"} {
		testers := map[string]string{"xdinv": "INV", "xdhrd": "HRD"}
		ranks := "-n 2 "
		if *full {
			testers["xdlu"], testers["xzllt"], testers["xsqr"] = "LU", "LLT", "QR"
		}
		if *full && family == "openmpi" { // MPICH spins, which makes four ranks on two cores too slow
			ranks = "-n 4 "
		}
		for tester, input := range testers {
			program := need(t, filepath.Join("/usr/lib/x86_64-linux-gnu/scalapack", family+"-tests", tester))
			s := here(t)
			s.run("cp %s/%s.dat .", filepath.Dir(program), input).ok()
			const outcome = `grep -ioE 'passed|failed|[0-9]+ tests .*' `
			unrecorded := "rankrun --oversubscribe --no-record " + ranks + program
			s.watched(ranks+program+" >recorded",
				unrecorded+" | "+outcome+" | diff - <("+outcome+"recorded) && grep -ci passed recorded")
		}
	}
}

func TestEveryCall(t *testing.T) {
	each(t, append(allLibraries(), standardABI), func(t *testing.T, name string) {
		s, program := here(t), build(t, name, "every_call.c")
		s.watched("--sync-collectives 2 -n 3 "+program, "true").prints("right")
		const script = "rankrun --oversubscribe --timeout 90 --kill-on deadlock --report r.json -n 3 %s hang >out; " +
			"grep -q right out && cat r.json"
		s.run(script, program).diagnosis().is("deadlock, proven", "0-2").finds(0, "MPI_Recv", "every_call.c")
	})
}

func TestHeavyOversubscription(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		s := here(t)
		s.run("(await 100 'grep -q way out'; sleep 6; await 100 'test -s answers'; touch end) >/dev/null 2>&1 &")
		s.watched("-n 24 "+build(t, name, "steps.c")+" >out", "test -s answers")
	})
}

func TestSuspendedJobIsNoStall(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		steps := build(t, name, "steps.c")
		const script = `rankrun --oversubscribe --stall-after 5s --kill-on stall -n 2 %s >out & job=$!
			await 60 'grep -q way out'; all="$job $(pgrep -P $job) $(pgrep -P $(pgrep -d, -P $job))"
			kill -STOP $all; rankrun why $job 2>&1 | grep -o suspended; sleep 7; kill -CONT $all; sleep 3; ` +
			`touch end; wait $job`
		here(t).run(script, steps).ok().prints("suspended")
	})
}

func TestLargeCountCallsWhereTheLibraryHasNone(t *testing.T) {
	each(t, librariesFor("wide.py"), func(t *testing.T, name string) {
		here(t).run("rankrun --oversubscribe -n 2 %s", command(t, name, "wide.py")).ok().prints("0 1 1", "0 1 1")
	})
}

// Root may trace anything, so this takes the lab's user.
func TestCleanUpWithoutAStackIsNoProof(t *testing.T) {
	t.Parallel()
	newLab(t).user("head").watched("-n 2 "+build(t, rig.DebianOpenMPI, "unseen.c"), "test -s answers").prints("right")
}
