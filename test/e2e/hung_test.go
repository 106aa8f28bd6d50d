package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// hungDirectory exists on every host of a hungLab, and can be made to hang on one.
const hungDirectory = "/srv/home/fs"

// A hungLab is a lab in which a file system can stop answering.
type hungLab struct{ lab }

func withHungDirectory(l lab) hungLab {
	l.t.Helper()
	need(l.t, "/dev/fuse")
	l.user("head").run("mkdir %s", hungDirectory).ok()
	return hungLab{l}
}

func (l hungLab) hang(host string) {
	l.t.Helper()
	l.root(host).run("hang-directory %s", hungDirectory).ok()
}

// hangOnceRunning has the directory hang when the job's file out holds text. It then makes the file hanging.
func (l hungLab) hangOnceRunning(host, text string) {
	l.t.Helper()
	l.root(host).run(`(await 60 'grep -q %s home/out' && hang-directory %s && touch home/hanging) >/dev/null 2>&1 &`,
		text, hungDirectory).ok()
}

func (l hungLab) wantNoProcesses() {
	l.t.Helper()
	l.root("head").run("await 30 '! pgrep -x rankrun >/dev/null' || ps -fu lab").ok().prints()
}

// A way to end a job is an option, or a script that runs once the directory hangs.
type wayToEnd struct {
	option, script string
	status         int
}

func waysToEnd() map[string]wayToEnd {
	return map[string]wayToEnd{
		"timeout": {"--timeout 6", "sleep 6", 124},
		"TERM":    {"", "sleep 3; kill $job", 143},
		"INT":     {"--grace 1h", "sleep 3; kill -INT $job; sleep 0.5; kill -INT $job 2>/dev/null", 130},
	}
}

// A hang is a job that is held up by hungDirectory.
type hang struct {
	command string // it takes the options
	host    string // where the directory hangs
	midJob  bool
	names   string // what rankrun's messages must match
}

func hangs(fault string) map[string]hang {
	const stubborn = ` sh -c 'trap "" TERM; echo words; sleep 600'`
	const script = `printf '#!` + hungDirectory + `/sh\n' >script; chmod +x script; `
	mpi := " --oversubscribe -n 2 " + fault + " hang"
	return map[string]hang{
		"program":           {"rankrun %s -n 2 --oversubscribe fs/p", "head", false, "on head.*/fs/p"},
		"program elsewhere": {"rankrun %s -H head,node1 --path fs sleep 600", "node1", false, "on node1.*/fs/sleep"},
		"working directory": {"rankrun %s -wdir fs -H node1 true", "node1", false, "on node1.*/fs"},
		"exec":              {script + "GOMAXPROCS=1 rankrun %s -n 1 ./script", "head", false, "on head.*/script"},
		"exec elsewhere": {
			script + "rankrun %s --oversubscribe -H node1 -n 4 ./script", "node1", false, "on node1.*/script",
		},
		"remote shell": {
			script + "GOMAXPROCS=1 rankrun %s -launcher-exec ./script -H node1 true", "head", false, "/fs/sh",
		},
		"host file":         {"rankrun %s --hostfile fs/hosts true", "head", false, "/fs/hosts"},
		"app file":          {"rankrun %s --app fs/app", "head", false, "/fs/app"},
		"report":            {"rankrun %s --report fs/r.txt -n 1 true", "head", false, "/fs/r.txt"},
		"output":            {"rankrun %s --output-filename fs/o -n 1 true", "head", false, "/fs/o"},
		"output in mid-job": {"rankrun %s --output-filename fs/o -n 1" + stubborn, "head", true, "/fs/o"},
		"TMPDIR in mid-job": {"TMPDIR=~/fs rankrun %s" + mpi, "head", true, "on head.*/fs/rankrun"},
		"TMPDIR elsewhere": {
			"rankrun %s --mca orte_tmpdir_base ~/fs -H head,node1" + mpi, "node1", true, "on node1.*/fs/rankrun",
		},
		"HOME in mid-job":    {"XDG_STATE_HOME=~/fs rankrun %s" + mpi, "head", true, "/fs/rankrun/jobs"},
		"report in mid-job":  {"rankrun %s --report fs/r.txt --report r.txt" + mpi, "head", true, "/fs/r.txt"},
		"program in mid-job": {"cp " + fault + " fs/p; rankrun %s -H head,node1 fs/p hang", "node1", true, ""},
	}
}

func TestHungFileSystemCannotHoldAJob(t *testing.T) {
	quick := []string{
		"program,TERM", "exec elsewhere,timeout", "host file,TERM", "output in mid-job,INT", "TMPDIR in mid-job,TERM",
	}
	var cases []string
	for name := range hangs("") {
		for way := range waysToEnd() {
			cases = append(cases, name+","+way)
		}
	}
	each(t, slices.Sorted(slices.Values(cases)), func(t *testing.T, c string) {
		if !slices.Contains(quick, c) {
			onlyInFull(t)
		}
		name, way, _ := strings.Cut(c, ",")
		h, end := hangs(build(t, rig.DebianOpenMPI, "fault.c"))[name], waysToEnd()[way]
		if c == "report in mid-job,INT" { // An interrupted job writes no report.
			h.names = ""
		}
		l := withHungDirectory(newLab(t))
		ready := "true"
		l.user("head").run("rankrun -n 1 true").ok() // builds the recorder
		if h.midJob {
			l.hangOnceRunning(h.host, "words")
			ready = "test -e hanging"
		} else {
			l.hang(h.host)
		}
		// rankrun promises 15 s. The rest is for a busy machine.
		const script = `%s >out & job=$!
			await 60 '%s'; %s; SECONDS=0; await 25 "! kill -0 $job" || { kill -9 $job; exit 99; }; echo $SECONDS; ` +
			`wait $job`
		r := l.user("head").run(script,
			fmt.Sprintf(h.command, end.option), ready, end.script).exits(end.status).says(h.names)
		t.Logf("it took %s s, and said:\n%s", strings.TrimSpace(r.stdout), r.stderr)
		l.wantNoProcesses()
		l.root(h.host).run("find /dev/shm -mindepth 1").ok().prints()
	})
}

func TestHostThatNeverAnswersTheLastLook(t *testing.T) {
	t.Parallel()
	newLab(t).user("head").run(hungJob("--timeout 8 -H head,node1", build(t, rig.DebianOpenMPI, "fault.c"), false)+
		`kill -STOP $(cat agent.1); await 33 "! kill -0 $job" || { kill -9 $job; exit 99; }
		wait $job; status=$?; await 10 all-gone && exit $status`).
		exits(124).says("time limit of 8 s", "Gave up on node1")
}

func TestJobRunsInSpiteOfAHungHome(t *testing.T) {
	t.Parallel()
	l := withHungDirectory(newLab(t))
	head := bare(l.lab)
	l.hang("head")
	head.run(`export HOME=%s/home; export CPATH=$HOME/include
		bin/rankrun --sync-collectives 1 -n 1 sh -c 'echo $LD_PRELOAD; await 60 "test -e go"' >out &
		await 60 'test -s out' && bin/rankrun ps && bin/rankrun why && touch go && wait $! && cat out`, hungDirectory).
		exits(0).says("home directory .*/fs/home has not answered", "other hosts may be missed").
		shows(`Job \S+: `, "rankrun-recorder")
}

func TestJobRunsInSpiteOfAHungTempDirectory(t *testing.T) {
	t.Parallel()
	l := withHungDirectory(newLab(t))
	l.hang("node1")
	hello := build(t, rig.DebianOpenMPI, "hello.c")
	l.user("head").run("rankrun --mca orte_tmpdir_base %s -H head,node1 %s", hungDirectory, hello).
		exits(0).says("node1.*/fs has not answered").prints(greetings("head", "node1")...)
	l.wantNoFiles()
}

func TestBatchJobEndsAfterItsCheckpoint(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, slurm)
	l := withHungDirectory(q.lab)
	const script = `rankrun --output-filename fs/o -n 1 bash -c '
		trap "sleep 17; touch saved; echo saved >&2; exit" TERM; echo words; ` +
		`sleep 600 & wait' & echo $! >job.pid; wait $!`
	q.start("-N1", script, "grep -q words out")
	l.hang("node1")
	q.act("head", "kill -TERM $(cat job.pid)")
	q.finish().exits(143).says("Gave up on .*/fs/o")
	q.head.run("test -e saved").ok()
}

func TestSlowReaderOfAHealthyJobHasNoDeadline(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	here(t).run("rankrun -n 1 head -c 1500000 /dev/zero | { sleep 20; wc -c; }").ok().prints("1500000")
}

func TestFIFOIsNoProgram(t *testing.T) {
	t.Parallel()
	here(t).run("mkfifo p; chmod +x p; rankrun -n 1 ./p").fails(126, "p is a FIFO")
}

func TestEndedBuildOfTheRecorderLeavesNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	head := bare(l)
	const building = `rm -f compiling; PATH=~/slow:$PATH bin/rankrun -n 1 true & await 60 'test -e compiling'; `
	head.run(`mkdir slow; printf '#!/bin/sh\ntouch ~/compiling; exec sleep 600\n' >slow/gcc; chmod +x slow/gcc`).ok()
	head.run(building+"kill $!; wait $!; status=$?; ls .cache/rankrun; exit $status").
		fails(143, "received SIGTERM").prints()
	l.wantNoFiles()
	head.run(building +
		`exec 2>/dev/null; kill -9 $!; wait; mkdir .cache/rankrun/rankrun-build1; touch .cache/rankrun/partial1
		PATH=/absent bin/rankrun -n 1 true; ls .cache/rankrun; pgrep -u lab -x sleep; true`).ok().prints()
	l.wantNoFiles()
}
