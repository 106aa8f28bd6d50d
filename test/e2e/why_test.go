package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// background starts a command that outlasts the script, and waits until ready succeeds. Its pid is in the file "pid".
func (s shell) background(command, ready string) {
	s.t.Helper()
	s.t.Cleanup(func() { s.run("kill $(cat pid); await 30 '! kill -0 $(cat pid)'") })
	const script = ": >out; : >err; " +
		"setsid timeout -k 5 300 sh -c %s >out 2>err </dev/null & await 110 %s || { cat err >&2; exit 1; }"
	s.run(script, quote("echo $$ >pid; exec "+command), quote(ready)).exits(0)
}

// ownUser is a lab's first host, with a user who has no other job anywhere.
// Labs share a user, but not the processes of hosts that are isolated.
func ownUser(t *testing.T) (lab, shell) {
	l := newLab(t, "--isolate")
	return l, l.user("head")
}

func TestWhyFindsTheOnlyJob(t *testing.T) {
	t.Parallel()
	l, head := ownUser(t)
	head.run("rankrun why").fails(1, "no MPI job of yours was found")
	head.run("rankrun ps").ok().prints("No MPI job of yours is running.")
	head.run("rankrun -n 1 rankrun ps").ok().shows(`rankrun +1 +rankrun +head`) // from its first moment
	steps := build(t, rig.DebianOpenMPI, "steps.c")
	head.background("env TOKEN=hunter2 rankrun -x KEY=hunter2 -H node1,node2 "+steps+" hunter2", "grep -q way out")
	head.run("rankrun why --json").ok().diagnosis().is("running", "")
	head.run("rankrun ps").ok().shows(`steps\S+ +2 +rankrun +head`, `\n1 +node2 +\d+`)
	head.run("rankrun ps --json").ok().shows(`"job": ?"\w+-\w+"`)
	head.run("touch hold; sleep 3").ok()
	for _, s := range []shell{head, l.user("node3")} {
		s.run("rankrun why --json --report r.json --report r.html --report r.txt").ok().diagnosis().is("straggler", "1")
	}
	l.root("head").run("rankrun why --json $(cat home/pid)").ok().diagnosis().is("straggler", "1")
	const script = "for f in txt json html; do rankrun why --from r.json --report again.$f >/dev/null; " +
		"cmp r.$f again.$f; done; grep -l hunter2 r.*; stat -c %a .local/state/rankrun/jobs/*"
	head.run(script).ok().prints("600")
	l.root("head").run("setpriv --reuid 4243 --regid 4243 --clear-groups env HOME=/absent rankrun why").
		fails(1, "no MPI job of yours")

	head.run(`rankrun -n 1 sleep 60 & await 30 '[ $(grep -l . .local/state/rankrun/jobs/* | wc -l) = 2 ]'; `+
		`rankrun why; status=$?; kill -9 $!; wait; exit $status`).fails(1, "there are 2 jobs; name one")
	head.run("rankrun why absent").fails(1, `called "absent"`)
	head.run("rm hold; kill -9 $(cat pid); sleep 1").ok()
	l.user("node3").run("rankrun ps; ls .local/state/rankrun/jobs").ok().prints("No MPI job of yours is running.")
}

func TestWhyFromALoginNode(t *testing.T) {
	each(t, []string{sge, slurm, torque}, func(t *testing.T, scheduler string) {
		var options []string
		if scheduler != slurm {
			options = []string{"ssh"}
		}
		q := newQueue(t, scheduler, options...)
		q.start(q.twoEach, "rankrun --ports 20000-20009 "+build(t, rig.DebianOpenMPI, "hangs/ring.c"),
			"grep -q 'left running' err")
		q.head.run("rankrun why --json $(cat id)").
			ok().diagnosis().is("deadlock, proven", "0-5").finds(5, "MPI_Recv", "hangs/ring.c")
		q.filter("head", "output", "tcp dport 20000-20009 drop")
		q.head.run("rankrun why --json $(cat id)").ok().diagnosis().is("deadlock, proven", "0-5")
	})
}

func mpirun(t *testing.T, name string) string {
	l := library(t, name)
	if l.OpenMPI {
		return l.Launcher + " --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"
	}
	return l.Launcher
}

func TestStuckModel(t *testing.T) {
	each(t, fourLibraries(), func(t *testing.T, name string) {
		_, head := ownUser(t)
		head.background(mpirun(t, name)+" -n 4 "+build(t, name, "model.f90"), "grep -q 'step 3' out && sleep 1")
		head.run("rankrun why --json --report r.txt").
			ok().diagnosis().is("unknown", "2").finds(2, "MPI_Recv", "model.f90")
		head.run("tr -s ' \\n' ' ' <r.txt").
			shows("^Every rank waits in MPI, and none is computing", "ranks 0-1,3: in MPI_Allreduce",
				"Stacks alone .* can prove nothing", "MPI library: ")
		head.run("cat r.txt").asIn(situations, "stuck model")
		head.run("kill $(cat pid); await 30 '! pgrep -u lab model'").exits(0)

		head.background(mpirun(t, name)+" -n 4 "+build(t, name, "model.f90", "-s"), "grep -q 'step 3' out && sleep 1")
		head.run("rankrun why").
			ok().shows(`rank 2: in MPI_Recv\n +at model\S+\+0x`, "ranks 0-1,3: in MPI_Allreduce", "do not strip")
	})
}

func TestWhyTellsTheJobsOfSeveralMpirunsApart(t *testing.T) {
	_, head := ownUser(t)
	head.run(`for name in first second third; do
			cp %s $name
			%s --timeout 120 -n 1 ./$name hang >$name.out & echo $! >$name.pid
			await 60 "test -s $name.out"
		done
		for name in first second third; do
			rankrun why --json $(cat $name.pid) | grep -o '"program":"[a-z]*"' | sort -u
		done
		kill $(cat *.pid); wait`, build(t, rig.DebianOpenMPI, "fault.c"), mpirun(t, rig.DebianOpenMPI)).
		prints(`"program":"first"`, `"program":"second"`, `"program":"third"`)
}

func TestWhyAttachesAcrossHosts(t *testing.T) {
	each(t, []string{rig.DebianOpenMPI, rig.DebianMPICH}, func(t *testing.T, name string) {
		_, head := ownUser(t)
		head.background(mpirun(t, name)+" -host node1:2,node2:2 -n 4 "+build(t, name, "model.f90"),
			"grep -q 'step 3' out && sleep 1")
		head.run("rankrun why --json").ok().diagnosis().is("unknown", "2").finds(2, "MPI_Recv", "model.f90")
		head.run("rankrun ps $(cat pid)").ok().shows(`\n2 +node2 +\d+ +in MPI_Recv`)
	})
}

func TestWhyAttachesInASlurmJob(t *testing.T) {
	each(t, []string{"srun --mpi=pmi2", "mpirun"}, func(t *testing.T, launcher string) {
		q, name := newQueue(t, slurm), rig.MPICH5
		if launcher == "mpirun" {
			name = rig.DebianOpenMPI
			launcher = mpirun(t, rig.DebianOpenMPI)
		}
		q.start(q.twoEach, launcher+" "+build(t, name, "model.f90"), "grep -q 'step 3' out && sleep 1")
		for _, job := range []string{"$(cat id)", ""} {
			q.head.run("rankrun why --json "+job).ok().diagnosis().is("unknown", "2").finds(2, "MPI_Recv", "model.f90")
		}
	})
}

func TestMPICHHangsInFinalize(t *testing.T) {
	t.Parallel()
	// Most runs hang.
	const script = `for try in $(seq 40); do
			UCX_TLS=tcp,self rankrun --oversubscribe -n 6 --stall-after 3s --kill-on stall ` +
		`--report r.json %s >/dev/null || break
		done; cat r.json`
	here(t).run(script, build(t, rig.DebianMPICH, "hello.c")).
		says("stuck in MPI_Finalize", "MPICH 4.0").diagnosis().is("transport", "0-5")
}

func TestPtraceIsRefused(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	// Nobody may trace a program that they cannot read.
	l.root("head").run("install -m 711 %s /run/ring", build(t, rig.DebianOpenMPI, "hangs/ring.c")).ok()
	l.user("head").run("rankrun %s -n 2 /run/ring 2>said; tr -s ' \\n' ' ' <said >&2; cat r.json", proving).
		says("Ranks 0-1: no stack could be taken: ptrace is refused, because the program is set-id or unreadable").
		diagnosis().is("deadlock, proven", "0-1")
}

func TestKilledSamplerStrandsNoRank(t *testing.T) {
	t.Parallel()
	_, head := ownUser(t)
	head.background(mpirun(t, rig.DebianOpenMPI)+" -n 4 "+build(t, rig.DebianOpenMPI, "steps.c"), "grep -q way out")
	head.run(`for i in $(seq 60); do timeout -s KILL 0.$(printf %03d $((i * 3))) rankrun why; done >/dev/null 2>&1
		touch end; await 60 '! kill -0 $(cat pid)' && cat err`).ok().prints()
}

// splitCollectives runs a job on three hosts twice: with ranks that make different collectives, and with a network
// that drops their messages.
func splitCollectives(t *testing.T, name string, ranks int) {
	l, program := newLab(t, "--isolate"), build(t, name, "reduces.c")
	head := l.user("head")
	head.limit *= 5
	job := fmt.Sprintf(
		"rankrun -q -x UCX_TLS=tcp,self,sm -H node1:%d,node2:%[1]d,node3:%d --report r.json --report r.txt",
		ranks/3, ranks-ranks/3*2)

	const script = "%s --kill-on deadlock %s 3 7 8 >out 2>said; status=$?; tr -s ' \\n' ' ' <said >&2; cat r.json; " +
		"exit $status"
	r := head.run(script, job, program).
		says("collective #17 on MPI_COMM_WORLD", `called MPI_Reduce \(root 0, 176 bytes\)`,
			`3,7-8 called MPI_Allreduce \(176 bytes\) at reduces.c:14`)
	// After an abort the stacks get only so much time, which a host of spinning ranks may exceed. The report says so.
	r.says(`176 bytes\) at reduces.c:13|the job ended before its program and libraries had been read.* was aborted by`)
	if !strings.Contains(r.stderr, "aborted by the MPI library") { // MPICH 5 may notice by itself
		r.exits(124).diagnosis().is("mismatch, proven", "3,7-8")
		if report := head.run("cat r.txt; [ $(wc -l <r.txt) -le 50 ]").ok(); ranks == 9 {
			report.asIn(situations, "split collectives")
		}
	}

	l.root("node2").run(`cd home; : >out; `+
		`(await 500 'grep -q way out'; %s 'add table inet t; add chain inet t c { type filter hook input priority 0; };
		add rule inet t c ip saddr 10.77.0.101 drop') >/dev/null 2>&1 & chown lab out`, need(t, "/usr/sbin/nft")).ok()
	untilStall := func(seconds int) result {
		return head.run("rm -f r.*; %s --stall-after %ds --kill-on stall %s >out; cat r.json; "+
			"[ $(wc -l <r.txt) -le 50 ]", job, seconds, program)
	}
	period := 5 + ranks/5
	r = untilStall(period)
	// MPI_Init of many ranks on few cores can outlast the period. The job then ends before any message is dropped.
	if head.run("cat out").ok().stdout == "" {
		r = untilStall(4 * period)
	}
	r.exits(0).says(`suspect\s+the\s+network`, "node[12] cannot reach node[12] on eth0")
	d := r.diagnosis()
	d.check(d.Verdict == "transport" && !d.Proven && !strings.Contains(r.stderr, "at fault"), "transport")
}

func TestSplitCollectives(t *testing.T) {
	onlyInFull(t)
	each(t, someLibraries()[:min(4, len(someLibraries()))], func(t *testing.T, name string) {
		splitCollectives(t, name, 9)
	})
}

func TestSplitCollectivesOn208Ranks(t *testing.T) {
	onlyInFull(t)
	for _, name := range fourLibraries() {
		t.Run(name, func(t *testing.T) { splitCollectives(t, name, 208) })
	}
}
