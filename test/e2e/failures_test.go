package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// dying runs a job that fails, and prints its report in JSON. Its messages come on stderr, as one line. It also wants
// why to give the same report afterwards.
const dying = `ulimit -s 8192; ulimit -c 0
	rankrun --oversubscribe --timeout 90 --report r.json --report r.txt %s >out 2>said; status=$?
	cat r.json; tr -s ' \n' ' ' <said >&2
	rankrun why $(ls -t .local/state/rankrun/ended | head -1 | cut -d. -f1) | diff - r.txt >&2 && exit $status`

// failed wants that verdict.
func (d diagnosis) failed(cause, culprits string) diagnosis {
	d.t.Helper()
	d.check(d.Cause == cause, "the cause %s", cause)
	return d.is("failed", culprits)
}

// Each program's first comment gives the status, the cause and the culprits, and HERE marks the line that fails.
func TestFailures(t *testing.T) {
	inTurn(t, "failures/*", func(t *testing.T, name, source string) {
		want := strings.Split(fieldOf(t, source, "want"), "; ")
		r := here(t).run(dying, "-n 3 "+command(t, name, source))
		status, _ := strconv.Atoi(want[0])
		if want[1] == "mpi-error" && r.status != 0 {
			status = r.status // MPICH's code holds more than the class.
		}
		d := r.exits(status).says(fieldOf(t, source, "says")).diagnosis().
			failed(want[1], strings.TrimPrefix(want[2], "culprits "))
		d.finds(d.Culprits[0].Lo, d.Groups[0].Call, source)
	})
}

func TestGoFailures(t *testing.T) {
	t.Parallel()
	program, err := rig.BuildGo(t.TempDir(), "examples/panic")
	if err != nil {
		t.Fatal(err)
	}
	here(t).run(dying, "-n 3 "+program).exits(2).
		says(`rankrun: rank 2 .*panic: .*index out of range.*main.go:\d+, in main.boundary \d+ \| func boundary`).
		diagnosis().failed("exception", "2")
	here(t).run(dying, "-n 1 "+goRanks(t)+" abort").exits(42).says(`code 42 at \S+goranks/main.go:\d+`).
		diagnosis().failed("abort", "0")
}

func TestAFailureOnAnotherHostAndBehindAWrapper(t *testing.T) {
	t.Parallel()
	crash := build(t, rig.DebianOpenMPI, "failures/null.c")
	s := newLab(t).user("head")
	s.run(dying, fmt.Sprintf("-H node1:2,node2 sh -c '%s; exit 9'", crash)).exits(9).
		says("rank 2 on node2 exited with status 9 at .*null pointer").diagnosis().failed("signal", "2")
}

func TestAChildThatCrashesIsNoFailureOfItsRank(t *testing.T) {
	t.Parallel()
	r := here(t).run(dying, "-n 2 "+build(t, rig.DebianOpenMPI, "failing_child.c")).exits(134).
		says(`rank 0 on \S+ was killed by SIGABRT`)
	r.diagnosis().failed("signal", "0").finds(0, "", "failing_child.c")
	r.check(!strings.Contains(r.stderr, "An assertion has failed"), "no word of the child's assertion")
}

func TestALibraryThatOneHostLacks(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	solver := build(t, rig.DebianOpenMPI, "thin.c", "-DLIBRARY", "-shared", "-fPIC", "-Wl,-soname,libsolver.so")
	l.user("node1").run("cp %s /tmp/libsolver.so", solver).ok()
	l.user("head").run(dying, "-H node1,node2 -x LD_LIBRARY_PATH=/tmp "+build(t, rig.DebianOpenMPI, "thin.c", solver)).
		exits(127).says("needs the library libsolver.so, which is not found on node2. No rank on the other host").
		diagnosis().failed("launch", "1")
}

func TestABareSIGKILLIsNotCalledMemory(t *testing.T) {
	t.Parallel()
	r := here(t).run(dying, `-n 1 sh -c 'kill -9 $$'`).exits(137).says("rankrun did not send it")
	r.diagnosis().failed("signal", "0").check(!strings.Contains(r.stderr, "memory"), "no word of memory")
}

func TestKillOnAndAPythonException(t *testing.T) {
	each(t, []string{"deadlock", "never", "caught"}, func(t *testing.T, mode string) {
		s, script := here(t), command(t, rig.DebianOpenMPI, "failures/raises.py")
		const leftRunning = `rankrun --oversubscribe -n 2 %s 2>err & job=$!
			await 60 'grep -q "left running" err' && sleep 1 && kill $job; wait $job
			status=$?; cat err >&2; exit $status`
		switch mode {
		case "deadlock":
			s.run("rankrun --oversubscribe --kill-on deadlock -n 2 %s", script).exits(124).
				says(`uncaught exception:\s+RuntimeError`, `raises.py:9, in pack`, "python -m mpi4py")
		case "never":
			s.run(leftRunning, "--kill-on never "+script).exits(143).says("uncaught exception")
		case "caught":
			r := s.run(leftRunning, command(t, rig.DebianOpenMPI, "caught_earlier.py")).exits(143)
			r.check(!strings.Contains(r.stderr, "uncaught"), "no word of an uncaught exception")
		}
	})
}

func TestSignalsAreAsWithoutTheRecorder(t *testing.T) {
	each(t, someLibraries(), func(t *testing.T, name string) {
		here(t).run("ulimit -c 0; rankrun -n 1 %s >ours && rankrun --no-record -n 1 %[1]s | diff - ours >&2 && "+
			"cat ours",
			build(t, name, "unharmed/signals.c")).ok().shows("200 faults", "a child dies of 6", "leave mappings: 0",
			"16 threads fit")
	})
}

func TestFinalizingInAnExitHandlerIsNoFailure(t *testing.T) {
	each(t, []string{rig.DebianOpenMPI, rig.MPICH5}, func(t *testing.T, name string) {
		here(t).run("rankrun -q --oversubscribe -n 2 %s", build(t, name, "unharmed/late_finalize.c")).ok()
	})
}

func TestOtherHandlersStillSpeak(t *testing.T) {
	each(t, []string{"Open MPI", "UCX", "gfortran", "AddressSanitizer"}, func(t *testing.T, whose string) {
		run := func(program string) result { return here(t).run("rankrun --oversubscribe -n 3 %s", program) }
		switch whose {
		case "Open MPI":
			run(build(t, rig.DebianOpenMPI, "failures/null.c")).exits(139).says(`Failing at address: 0x28`)
		case "UCX":
			run(build(t, rig.DebianMPICH, "failures/null.c")).exits(139).says(`Caught signal 11 .* at address 0x28`)
		case "gfortran":
			run(command(t, rig.DebianOpenMPI, "failures/trap.f90")).exits(136).says("Program received signal SIGFPE")
		default:
			run(build(t, rig.DebianOpenMPI, "failures/null.c", "-fsanitize=address")).exits(1).
				says("AddressSanitizer: SEGV on unknown address")
		}
	})
}

func TestJavaRunsUnchanged(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	here(t).run("rankrun -n 1 %s %s/unharmed/Nulls.java %s", need(t, "/usr/bin/java"), work,
		need(t, "/usr/lib/x86_64-linux-gnu/libmpi.so.40")).ok().prints("200")
}

func TestJuliaRunsUnchanged(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	library(t, rig.DebianOpenMPI)
	here(t).run("rankrun -n 1 --bind-to none %s -t 3 %s/unharmed/safepoints.jl 2>/dev/null",
		need(t, rig.Deps()+"/julia/bin/julia"), work).ok().prints("4000000", "StackOverflowError")
}

func TestACoreFileShowsTheFault(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	s := here(t)
	if s.run("cat /proc/sys/kernel/core_pattern").stdout != "core\n" {
		t.Skip("this host sends core files elsewhere")
	}
	s.run("ulimit -c unlimited; rankrun --oversubscribe -n 3 env UCX_HANDLE_ERRORS=none %s; "+
		"%s -batch -ex 'frame 0' %[1]s core*",
		build(t, rig.DebianMPICH, "failures/null.c"), need(t, "/usr/bin/gdb")).
		says("and dumped core").shows(`#0 .* step \(\) at \S+null.c`)
}

func TestEndedJobsAreKept(t *testing.T) {
	t.Parallel()
	s := here(t)
	s.run("rankrun -n 1 true; rankrun --report 'r-%%j-%%%%.json' -n 1 false; ls r-*-%%.json; rankrun ps --all 2>&1; "+
		"stat -c %%a .local/state/rankrun/ended .local/state/rankrun/ended/*; %s", "true").
		shows(`r-\w+-\w+-%.json`, `true .* finished\n.*false .* exit, status 1`, `(?m)^700\n600\n600$`)
	s.run(`rankrun why $(rankrun ps --all | awk '/finished/ {print $1}')`).ok().shows("The job has finished")
	s.run("rankrun -n 1 ./absent; rankrun why --json $(ls -t .local/state/rankrun/ended | head -1 | cut -d. -f1)").
		diagnosis().failed("launch", "")
}

func TestAJobThatIsKilledOutrightLeavesItsLastReport(t *testing.T) {
	t.Parallel()
	here(t).run(`rankrun --oversubscribe -n 2 %s 2>err & job=$!
		await 60 'ls .local/state/rankrun/ended/*.json' >/dev/null 2>&1; kill -9 $job; wait $job 2>/dev/null
		rankrun why $job; rankrun ps --all $job`, build(t, rig.DebianOpenMPI, "hangs/ring.c")).
		shows("The job is deadlocked", `ring.c:\d+`, `later killed\s+outright`, `killed outright \(deadlock\)`)
}

func TestAnUnwritableHomeCostsOnlyTheRecord(t *testing.T) {
	t.Parallel()
	here(t).run("HOME=/proc rankrun -n 1 true; HOME=/proc rankrun -n 1 false").fails(1, "exited with status 1")
}

func TestWhyExplainsABatchJobThatWasCancelled(t *testing.T) {
	t.Parallel()
	q := newQueue(t, slurm)
	q.start(q.twoEach+" --time=10", "rankrun "+build(t, rig.DebianOpenMPI, "steps.c"), "grep -q way out")
	q.head.run("export id=$(cat id); " + q.cancel).exits(0)
	q.finish().says(`cancelled or preempted. Its wall time had not run out`)
	q.head.run("rankrun why --json $(cat id)").diagnosis().failed("cancelled", "")
}

func TestWallTimeIsToldFromACancellation(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, slurm)
	q.start(q.twoEach+" --time=1", "rankrun sleep 600", "true")
	q.head.run("await 200 '! squeue -h | grep -q .'; rankrun why $(cat id)").shows("wall time of 60 s has run out")
}

func TestWrap(t *testing.T) {
	each(t, []string{"gdb", "batch"}, func(t *testing.T, tool string) {
		s := here(t)
		switch tool {
		case "gdb":
			need(t, "/usr/bin/gdb")
			s.run(`mkfifo commands; set -m
				rankrun --oversubscribe --wrap '1:gdb -q' -n 2 %s <commands >out 2>&1 & job=$!
				exec 3>commands; echo run >&3; await 90 'grep -q way out'; kill -INT $job
				await 60 'grep -q "received signal SIGINT" out' && echo bt >&3 && await 60 'grep -q "main ()" out'
				touch end; echo continue >&3; await 60 'grep -q "exited normally" out'; echo quit >&3; wait $job
				status=$?; cat out; exit $status`, build(t, rig.DebianOpenMPI, "steps.c")).
				exits(0).shows("Ctrl-C goes to")
		case "batch":
			s.run(`rankrun --oversubscribe -gtool 'env WRAPPED=1:1-2' -n 4 sh -c 'echo $PMI_RANK$WRAPPED "$0"' 'a b'`).
				ok().prints("0 a b", "11 a b", "21 a b", "3 a b")
			s.run("rankrun --wrap 0:absent -n 1 true").fails(127, `no program "absent"`)
			s.run("rankrun --wrap 4:env -n 1 true").fails(2, "--wrap names rank 4, but the job's ranks are 0")
		}
	})
}
