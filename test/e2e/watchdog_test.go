package e2e

import (
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestProofIsReportedOnceAndKillsNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, s shell, hosts string) {
		ring := build(t, rig.DebianOpenMPI, "hangs/ring.c")
		const script = `rankrun %s --stall-after 1s -n 4 %s 2>said & job=$!
			await 60 'grep -q "left running" said' && sleep 4 && kill -0 $job && cat said >&2; kill $job; wait $job`
		r := s.run(script, hosts, ring).
			says(`^rankrun: The job is deadlocked: ranks 0-3 wait for each other`, `ring.c:\d+, in main`,
				"Open MPI 4.1")
		r.check(strings.Count(r.stderr, "rankrun:") == 2, "one report, and one line after it")
	})
}

func TestStallIsReportedOnceAndResumes(t *testing.T) {
	bothWays(t, func(t *testing.T, s shell, hosts string) {
		const script = `rankrun %s --stall-after 3s --kill-on deadlock --report r.json -n 2 %s >out 2>said & job=$!
			await 60 'grep -q way out' && touch hold && await 60 'test -s r.json' && sleep 4 && rm hold && ` +
			`await 60 'grep -q resumed said'
			touch end; wait $job; status=$?; cat said >&2; cat r.json; exit $status`
		r := s.run(script, hosts, build(t, rig.DebianOpenMPI, "steps.c")).
			exits(0).says("The job waits for rank 1", `the job has resumed, after a stall of \d+ s`)
		r.diagnosis().is("straggler", "1").
			check(strings.Count(r.stderr, "rankrun:") == 2, "one report, and one line after it")
	})
}

func TestMismatchThatPassesDrawsOneWarning(t *testing.T) {
	t.Parallel()
	const script = `sed 's/MPI_Barrier(WORLD);/MPI_Bcast(in + 1, 2 - !rank, MPI_INT, 0, WORLD);/' %s/steps.c >lax.c; ` +
		`mpicc.openmpi -I%[1]s -o lax lax.c
		rankrun --oversubscribe --kill-on deadlock -n 2 ./lax 2>said & job=$!
		await 60 'grep -q WARNING said'; sleep 3; touch end; wait $job; status=$?; cat said >&2; exit $status`
	here(t).run(script, work).fails(0, "different calls at collective #1", "4 bytes", "8 bytes", "still advances")
}

func TestTimeoutExplainsFirst(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		here(t).run("touch hold; rankrun --oversubscribe --timeout 10 -n 2 %s", build(t, name, "steps.c")).
			exits(124).says(`(?s)The job waits for rank 1.*steps.c:\d+.*time limit of 10 s`)
	})
}

func TestEndOfWallTimeExplainsFirst(t *testing.T) {
	each(t, []string{slurm, openPBS}, func(t *testing.T, scheduler string) {
		q := newQueue(t, scheduler)
		q.start(q.twoEach, "touch hold; rankrun "+build(t, rig.DebianOpenMPI, "steps.c"), "grep -q way out && sleep 6")
		q.head.run("export id=$(cat id); " + q.cancel).exits(0)
		q.finish().says(`The job waits for rank 5`, `steps.c:\d+`)
	})
}

func TestBadWatchOptions(t *testing.T) {
	t.Parallel()
	for arguments, message := range map[string]string{
		"--kill-on always true":                 "choose never, deadlock or stall",
		"--stall-after soon true":               "not a length of time",
		"--report absent/r.json true":           "cannot write the report absent/r.json",
		"--no-record --sync-collectives 1 true": "works through the recorder",
		"why --from absent.json":                "absent.json",
		"why --from /etc/passwd":                "not a report in JSON",
		"why 1 2":                               "takes one job",
	} {
		here(t).run("rankrun "+arguments).fails(2, message)
	}
}

func TestAbortOverAMismatchIsExplained(t *testing.T) {
	t.Parallel()
	const script = `sed 's/rank == 1 ? 0 : 8/rank == 1 ? 4 : 8/' %s/hangs/count.c >short.c; ` +
		`mpicc.openmpi -g -I%[1]s/hangs -o short short.c
		rankrun --oversubscribe -n 3 ./short 2>&1 | tr -s ' \n' ' '`
	here(t).run(script, work).shows(`ank 1 called MPI_Allreduce \(16 bytes\) at short.c`, "aborted by the MPI library")
}
