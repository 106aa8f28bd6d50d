package e2e

import (
	"fmt"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestFailingRankIsNamed(t *testing.T) {
	each(t, allLibraries(), func(t *testing.T, name string) {
		l := newLab(t)
		for _, c := range []struct {
			fault   string
			status  int
			message string
		}{
			{"abort 42", 42, "called MPI_Abort with code 42"},
			{"crash", 139, "was killed by SIGSEGV"},
			{"exit 0", 1, "exited with status 0 without calling MPI_Finalize"},
			{"exit 7", 7, "exited with status 7"},
		} {
			l.user("head").run("ulimit -c 0; rankrun -H head:2,node1 %s %s", build(t, name, "fault.c"), c.fault).
				fails(c.status, "rankrun: rank 2 on node1 "+c.message).prints("last words")
			l.wantNoFiles()
		}
	})
}

func TestExitBeforeInit(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		hello := build(t, name, "hello.c")
		for _, pauses := range [][2]string{{"0", "0.5"}, {"1", "0"}} {
			const script = "rankrun --oversubscribe -n 1 sh -c 'sleep %s; exec %s' : -n 1 sleep %s"
			here(t).run(script, pauses[1], hello, pauses[0]).
				fails(1, "rank 1 on .* exited with status 0 before calling MPI_Init")
		}
	})
}

func TestEarlyExitIsNoFailureWithoutMPI(t *testing.T) {
	t.Parallel()
	here(t).run("rankrun --oversubscribe -n 1 true : -n 1 sh -c 'sleep 1; echo done'").ok().prints("done")
}

func TestProgramDiesBehindItsWrapper(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		here(t).run("rankrun --oversubscribe -n 2 sh -c '%s exit 0; sleep 600'", build(t, name, "fault.c")).
			fails(1, "rank 1 on .* without calling MPI_Finalize")
	})
}

func TestStatusIsNeverMasked(t *testing.T) {
	t.Parallel()
	runs := 200
	if *full {
		runs = 1000
	}
	const script = `for i in $(seq %d); do rankrun --oversubscribe -n 4 sh -c 'exit 3' 2>/dev/null; ` +
		`echo $?; done | sort | uniq -c | xargs`
	here(t).run(script, runs).ok().prints(fmt.Sprint(runs, " 3"))
	here(t).run(`rankrun --oversubscribe -n 3 sleep 600 : -n 1 sh -c 'exit 3'`).
		fails(3, "rank 3 on .* exited with status 3")
}

func TestProgramThatCannotStart(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		s.run("rankrun %s -n 2 ./absent", hosts).fails(127, "cannot start rank [01] on .*: there is no file .*/absent")
		s.run("touch plain; rankrun %s -n 2 ./plain", hosts).fails(126, "plain is not executable; allow it with chmod")
		s.run(`printf '#!/bin/sh\r\n' >dos; chmod +x dos; rankrun %s -n 2 ./dos`, hosts).
			fails(127, "Windows line endings")
		s.run("rankrun %s -n 2 -wdir absent true", hosts).fails(1, "cannot enter the working directory")
	})
}

// hungJob starts two ranks that are hard to end, and waits until they hang. $job is the launcher.
// If marked, their orphans keep the variables by which rankrun can find them.
func hungJob(options, program string, marked bool) string {
	blank := "env -i"
	if marked {
		blank = ""
	}
	return fmt.Sprintf(`rm -f pids jobs out; BLANK='%s' rankrun %s -n 2 stubborn %s hang >out & job=$!
		await 60 'grep -q words out && [ $(wc -l <pids) = 4 ]' || exit 99
		`, blank, options, program)
}

func TestSignalsEndEverything(t *testing.T) {
	bothWays(t, func(t *testing.T, s shell, hosts string) {
		fault := build(t, rig.DebianOpenMPI, "fault.c")
		for signal, status := range map[string]int{"INT": 130, "TERM": 143, "HUP": 129, "QUIT": 131, "ABRT": 134} {
			s.run(hungJob(hosts+" --grace 0.5", fault, false)+
				"kill -%s $job; wait $job; status=$?; all-gone && exit $status", signal).
				fails(status, "rankrun received SIG"+signal)
		}
	})
}

func TestTimeout(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		const script = "MPIEXEC_TIMEOUT=3 rankrun %s --grace 0.2 -n 2 stubborn sleep 600; status=$?; " +
			"all-gone && exit $status"
		s.run(script, hosts).fails(124, "time limit of 3 s, with ranks 0-1 still running")
	})
}

func TestRanksGetTheirGrace(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		const script = `rankrun %s --grace 1m -n 2 bash -c 'trap "sleep 1; echo saved; exit" TERM; ` +
			`touch ready.$PMI_RANK; [ $PMI_RANK = 0 ] || kill -STOP $$; sleep 600 & wait' &
			await 60 'ls ready.0 ready.1 >/dev/null' && sleep 0.3 && kill $! && wait $!`
		s.run(script, hosts).fails(143).prints("saved", "saved")
	})
}

func TestUserSignalsArePassedOn(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		s.run(`rankrun %s -n 2 bash -c 'trap "echo got it; exit 0" USR1; echo ready; sleep 600 & wait' >out &
			await 60 '[ $(wc -l <out) = 2 ]' && kill -USR1 $! && wait $! && cat out`, hosts).
			ok().prints("ready", "ready", "got it", "got it")
	})
}

func TestKillNine(t *testing.T) {
	const parentOf = "$(ps -o ppid= -p $(cat agent.%d))"
	victims := map[string]string{ // rank 0 is on the launcher's host
		"launcher":     "$job",
		"local agent":  "$(cat agent.0)",
		"remote agent": "$(cat agent.1)",
		"remote guard": fmt.Sprintf(parentOf, 1),
		"ssh":          "$(pgrep -x -P $job ssh)",
	}
	each(t, someLibraries(), func(t *testing.T, name string) {
		l, fault := newLab(t), build(t, name, "fault.c")
		for victim, pids := range victims {
			t.Log("killing the", victim)
			r := l.user("head").run(hungJob("-H head,node1", fault, false) + "kill -9 " + pids +
				"; await 5 all-gone || exit 98; wait $job")
			switch victim {
			case "launcher":
				r.exits(137)
			case "local agent":
				r.fails(1, "lost head: its agent was killed by SIGKILL")
			default:
				r.fails(1, "lost node1")
			}
			l.user("head").run("await 10 '! pgrep -x rankrun >/dev/null'").ok()
			l.wantNoFiles()
		}
	})
}

// This host's agent is started before the host file is read, and a FIFO keeps the launcher at that point.
func TestKillNineBeforeTheJobIsKnown(t *testing.T) {
	t.Parallel()
	here(t).run(`mkfifo hosts; rankrun --hostfile hosts true & job=$!
		exec 3>hosts; await 30 "pgrep -P $job >pids" || exit 97
		kill -9 $job; await 10 all-gone || exit 98; wait $job`).exits(137)
}

func TestCleanAndTheNextJobSweep(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		l, fault := newLab(t), build(t, name, "fault.c")
		head := l.user("head")
		for command, lines := range map[string][]string{
			"rankrun clean -H head,node1,node2": {
				"head: removed what 1 dead job had left", "node1: removed what 1 dead job had left",
				"node2: nothing to remove",
			},
			"rankrun -H head,node1 true": nil,
		} {
			head.run(hungJob("-H head,node1", fault, true) +
				`exec 2>/dev/null; all=$(pgrep -x rankrun); kill -STOP $all; kill -9 $all; wait
				await 5 '! pgrep -x rankrun >/dev/null' && ! all-gone && ls -d /dev/shm/rankrun.*`).ok()
			head.run("%s && await 1 all-gone", command).ok().prints(lines...)
			l.wantNoFiles()
		}
	})
}

func TestCleanSparesLiveJobs(t *testing.T) {
	t.Parallel()
	newLab(t).user("head").run(`rankrun -n 1 sh -c 'touch ready; await 60 "test -e go"; `+
		`ls -d /dev/shm/rankrun.* | wc -l' &
		await 60 'test -e ready' && rankrun clean && touch go && wait $!`).ok().prints("head: nothing to remove", "1")
}

func TestLostLink(t *testing.T) {
	t.Parallel()
	l, fault := newLab(t), build(t, rig.DebianOpenMPI, "fault.c")
	l.root("node2").run(`(await 60 'grep -q words home/out'; ip link set eth0 down) >/dev/null 2>&1 &`).ok()
	l.user("head").run(hungJob("--link-timeout 3s -H node1,node2", fault, false)+
		"wait $job; status=$?; await 10 all-gone && exit $status").
		fails(1, "lost node2: nothing has come from it for 3 s")
	l.user("head").run("await 10 '! pgrep -x rankrun >/dev/null'").ok()
	l.wantNoFiles()
}

func TestStoppedProcessesAreNoFault(t *testing.T) {
	victims := map[string]string{
		"launcher": "$job", "agent": "$(cat agent.1)", "guard": "$(ps -o ppid= -p $(cat agent.1))",
	}
	each(t, []string{"launcher", "agent", "guard"}, func(t *testing.T, victim string) {
		const script = `rankrun --link-timeout 2s -H node1,node2 sh -c 'echo $PPID >agent.$PMI_RANK; ` +
			`await 60 "test -e go"; echo done' & job=$!
			await 60 'test -s agent.1' && kill -STOP %s && sleep 6 && kill -CONT %[1]s && touch go && wait $job`
		r := newLab(t).user("head").run(script, victims[victim]).prints("done", "done")
		if victim == "launcher" {
			r.ok()
		} else {
			r.fails(0, "process on node2 has said nothing for 2 s, but its host answers")
		}
	})
}

func TestSuspendedJobGoesOn(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		s.run(`rankrun %s --link-timeout 2s -n 2 sh -c 'echo $$ >>pids; await 60 "test -e go"; echo done' & job=$!
			await 60 '[ $(wc -l <pids) = 2 ]' && sleep 0.3 && kill -TSTP $job &&
			await 10 '[ "$(ps -o state= -p $(paste -sd, pids) | xargs)" = "T T" ]' &&
			sleep 4 && touch go && kill -CONT $job && wait $job`, hosts).ok().prints("done", "done")
	})
}

func TestLeftoversOfAFinishedJob(t *testing.T) {
	t.Parallel()
	here(t).run("rankrun --grace 0.2 -n 1 stubborn true && all-gone").
		exits(0).says(`ending what the ranks left running on .*: sleep \(pid`)
}

func TestSpawnedChildThatNeverCallsIn(t *testing.T) {
	each(t, openMPIs(), func(t *testing.T, name string) {
		here(t).run("rankrun -H localhost:2 -n 1 %s spawn 1 1 /bin/true", build(t, name, "wireup.c")).
			fails(1, "rank 0 of spawned job 2 on .* exited with status 0 before calling MPI_Init")
	})
}

func TestRankLeavesBeforeASecondProgram(t *testing.T) {
	t.Parallel()
	hello := build(t, rig.DebianOpenMPI, "hello.c")
	here(t).run("rankrun --oversubscribe -n 2 sh -c '%s; [ $PMI_RANK = 1 ] || %[1]s'", hello).
		fails(1, "rank 1 on .* exited with status 0", "a further MPI program")
}

func TestFailureAfterFinalizeLetsOthersFinish(t *testing.T) {
	t.Parallel()
	hello := build(t, rig.DebianMPICH, "hello.c")
	const script = "rankrun --oversubscribe -n 2 sh -c '%s >/dev/null; [ $PMI_RANK = 1 ] && exit 5; sleep 1; " +
		"echo saved'"
	here(t).run(script, hello).exits(5).says("rank 1 on .* exited with status 5").prints("saved")
}

func TestSecondInterruptSkipsTheGrace(t *testing.T) {
	t.Parallel()
	const script = `rankrun --grace 1h -n 1 stubborn sleep 600 & job=$!
		await 60 '[ $(wc -l <pids) = 2 ]' && sleep 0.2 && kill -INT $job && sleep 1 && ! all-gone && kill -INT $job; ` +
		`wait $job; status=$?; all-gone && exit $status`
	here(t).run(script).fails(130)
}

func TestHangUpUnderNohup(t *testing.T) {
	t.Parallel()
	here(t).run(`nohup rankrun -n 1 sh -c 'echo ready; await 60 "test -e go"; echo done' >out &
		await 60 'test -s out' && kill -HUP $! && sleep 0.5 && touch go && wait $! && cat out`).
		ok().prints("ready", "done")
}

func TestKilledJobWithATempDirectoryOfItsOwn(t *testing.T) {
	t.Parallel()
	head := newLab(t).user("head")
	fault := build(t, rig.DebianOpenMPI, "fault.c")
	head.run("mkdir mine; export TMPDIR=$PWD/mine\n" + hungJob("--oversubscribe", fault, true) +
		`exec 2>/dev/null; all=$(pgrep -x rankrun); kill -STOP $all; kill -9 $all; wait; ` +
		`await 5 '! pgrep -x rankrun >/dev/null' && ls -d mine/rankrun.*`).ok()
	head.run("rankrun clean >/dev/null; find mine /dev/shm -mindepth 1").ok().prints()
}
