package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestLargeInputReachesASlowRank(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		s.run(`input() { seq 12400000; }
			got=$(input | rankrun %s -n 2 sh -c '[ $PMI_RANK = 1 ] && exec cat; sleep 2; cksum')
			echo "$got"; [ "$got" = "$(input | cksum)" ]`, hosts).ok()
	})
}

func TestInputThatIsNeverRead(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		s.run("{ head -c 100M /dev/zero && echo swallowed >&2; } | rankrun %s -n 2 sh -c 'sleep 2; echo done'", hosts).
			ok().prints("done", "done").silent()
	})
}

func TestChoiceOfReader(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		const job = `echo word | rankrun %s --stdin %s -n 2 sh -c 'echo $PMI_RANK:$(cat)'`
		s.run(job, hosts, "1").ok().prints("0:", "1:word")
		s.run(job, hosts, "all").ok().prints("0:word", "1:word")
		s.run(job, hosts, "none").ok().prints("0:", "1:")
	})
}

func TestWhileReadLoopKeepsItsInput(t *testing.T) {
	t.Parallel()
	here(t).run("seq 3 | while read n; do rankrun --oversubscribe -n 2 echo $n; done").
		ok().prints("1", "1", "2", "2", "3", "3")
}

// onTerminal runs a script under a terminal, where typed is what the user does. The screen's text is on stdout.
func onTerminal(s shell, typed, script string) result {
	s.t.Helper()
	return s.run("cat >on-terminal <<'END'\n%s\nEND\n{ %s; await 60 'test -e ended'; } | "+
		"SHELL=/bin/sh script -qfec 'bash -m on-terminal; status=$?; touch ended; exit $status' screen", script, typed)
}

func TestBackgroundJobLeavesTheTerminalAlone(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		onTerminal(s, "echo typed",
			"rankrun "+hosts+` -n 2 sh -c 'sleep 1; echo done' & wait $! && read line && echo "the shell got $line"`).
			exits(0).shows(`done\s+done`, "the shell got typed")
	})
}

func TestPromptShowsBeforeItsAnswer(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		const rank = ` -n 1 sh -c 'printf "Steps? "; read n; echo "running $n"'`
		s.run(`{ await 60 'grep -q Steps out' && echo 5; } | rankrun %s%s >out; cat out`, hosts, rank).
			ok().prints("Steps? running 5")
		onTerminal(s, "await 60 'grep -q Steps screen' && echo 5", "rankrun "+hosts+rank).
			exits(0).shows(`Steps\? 5\s+running 5`)
	})
}

func TestInterruptFromTheKeyboard(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		onTerminal(s, `await 60 'grep -q ready screen' && printf '\3'`,
			"rankrun "+hosts+" -n 2 sh -c 'echo ready; sleep 600'").
			exits(130).shows("rankrun received SIGINT")
	})
}

// It runs by itself: beside ranks that spin, one of these can starve in mid-line for longer than a line is held.
func TestFragmentsMakeWholeLines(t *testing.T) {
	shells := map[string]shell{"--oversubscribe": here(t), "--oversubscribe -H node1,node2": newLab(t).user("head")}
	for hosts, s := range shells {
		const ranks, lines = 64, 20
		const rank = `bash -c 'for i in {0..19}; do printf "rank "; printf $PMI_RANK; sleep 0.01; printf " line "; ` +
			`echo $i; done'`
		for option, tag := range map[string]string{"": "", "-l": "[R] ", "--tag-output": "[1,R]<stdout>:"} {
			want := perRank(ranks*lines, func(i int) string {
				prefix := strings.Replace(tag, "R", fmt.Sprint(i/lines), 1)
				return prefix + fmt.Sprintf("rank %d line %d", i/lines, i%lines)
			})
			s.run("rankrun %s %s -n %d %s", hosts, option, ranks, rank).ok().prints(want...)
		}
	}
}

func TestBulkOutputArrivesWhole(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		s.run(`head -c 30M /dev/urandom >bytes; rankrun %s -n 1 cat bytes | { sleep 1; cmp - bytes; }`, hosts).ok()
		const script = `seq 2000000 >text; ` +
			`rankrun %s -l -n 4 cat text | awk '$2 != ++seen[$1] { bad++ } END { print NR, bad + 0 }'`
		s.run(script, hosts).ok().prints("8000000 0")
	})
}

func TestOutputBeforeACrashIsKept(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		const script = `ulimit -c 0; rankrun %s -n 1 sh -c 'seq 100000; printf unfinished; kill -SEGV $$' | ` +
			`{ sleep 1; tail -n 2; }; exit $PIPESTATUS`
		s.run(script, hosts).fails(139, "rank 0 on .* was killed by SIGSEGV").prints("100000", "unfinished")
	})
}

func TestRedirectedLogsAppearAsTheJobRuns(t *testing.T) {
	each(t, allLibraries(), func(t *testing.T, name string) {
		fault := build(t, name, "fault.c")
		const script = `rankrun -n 1 %s linger >log & await 60 'grep -q "last words" log'; status=$?; kill $!; wait; ` +
			`exit $status`
		here(t).run(script, fault).exits(0)
	})
}

func TestClosedPipeEndsTheJob(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		const script = `rankrun %s --grace 0.2 -n 2 stubborn yes | head -n 1; status=$PIPESTATUS; ` +
			`all-gone && exit $status`
		s.run(script, hosts).fails(141, "the program that read its stdout has gone").prints("y")
	})
}

func TestFullDiskIsNeverSilent(t *testing.T) {
	t.Parallel()
	here(t).run("rankrun -n 1 echo word >/dev/full").fails(1, "cannot write to stdout: no space left")
}

func TestBlockedReaderCannotHoldAnInterruptedJob(t *testing.T) {
	t.Parallel()
	here(t).run(`{ rankrun --timeout 1 -n 1 yes; echo $? >status; } | await 60 'test -s status'; exit $(cat status)`).
		fails(124, "Some output is lost, because nothing was reading it")
}

func TestOutputFiles(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		const rank = "-n 2 sh -c 'echo out $PMI_RANK; echo err $PMI_RANK >&2'"
		s.run("rankrun %s --output-filename logs:nocopy %s && grep -r . logs", hosts, rank).ok().prints(
			"logs/1/rank.0/stdout:out 0", "logs/1/rank.0/stderr:err 0", "logs/1/rank.1/stdout:out 1",
			"logs/1/rank.1/stderr:err 1")
		s.run("rankrun %s -outfile-pattern 'o.%%r' %s && grep . o.*", hosts, rank).
			ok().prints("o.0:out 0", "o.1:out 1").says("err 0", "err 1")
		s.run("rankrun %s -outfile-pattern 'o.%%r' -n 2 true && cat o.0 o.1", hosts).ok().prints()
		s.run("rankrun %s --merge-stderr-to-stdout %s", hosts, rank).ok().prints("out 0", "out 1", "err 0", "err 1")
	})
}

func TestDescriptorsAreInherited(t *testing.T) {
	t.Parallel()
	here(t).run(`rankrun -n 1 sh -c 'cat <&3; cat <&7; cat $0' <(echo c) 3<<<a 7<<<b`).ok().prints("a", "b", "c")
}
