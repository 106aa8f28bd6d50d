package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// These tests look at healthy jobs where that is hard, and want the jobs to end as if nobody had.

// lookedAt returns a script that starts a job of pressed.c, runs looks with its pid in $job, and lets it end.
// The script has the job's status and stderr.
func lookedAt(command, looks string) string {
	return fmt.Sprintf(`(%s) >/dev/null 2>err & job=$!
		await 120 'grep -q "under way" err' && { %s; }
		touch end; wait $job; status=$?; cat err >&2; exit $status`, command, looks)
}

func TestStartsAtAnyLimitOnAddressSpace(t *testing.T) {
	t.Parallel()
	step := 12000
	if *full {
		step = 1000
	}
	here(t).run(`for limit in $(seq 1000000 %d 1450000); do
			(ulimit -v $limit; rankrun --no-record -n 1 true) || echo $limit
		done`, step).ok().prints()
}

func TestStallReportWithMuchDebugInformation(t *testing.T) {
	t.Parallel()
	s := here(t)
	// Each of the 40 copies of the object has 5 MB of it.
	objects := strings.TrimSpace(s.run(`awk 'BEGIN { for (i = 0; i < 6000; i++) {
			printf "static struct s%d {", i; for (j = 0; j < 60; j++) printf "int m%d;", j; printf "} *v%d;\n", i
		} }' >big.c; gcc -g -c big.c && yes $PWD/big.o | head -40 >objects && echo $PWD/objects`).ok().stdout)
	program := build(t, rig.DebianOpenMPI, "pressed.c", "@"+objects)
	t.Cleanup(func() { _ = os.Remove(program) })
	limits := []string{"1048576"}
	if *full {
		limits = append(limits, "1200000", "1280000", "1350000")
	}
	for _, limit := range limits {
		job := "ulimit -v " + limit + "; exec rankrun --oversubscribe --stall-after 3 --report r.json -n 2 " + program +
			" sleeps"
		s.run("rm -f end err r.json; "+lookedAt(job, "await 120 '[ -s r.json ]'; cat r.json")).
			exits(0).says("finished").diagnosis().is("straggler", "0").finds(0, "", "pressed.c")
	}
}

func TestLooksAtTheLimitOnProcesses(t *testing.T) {
	program := build(t, rig.DebianOpenMPI, "pressed.c")
	each(t, []string{"ulimit", "cgroup"}, func(t *testing.T, way string) {
		root := newLab(t).root("head")
		// The limit counts all processes of a user, so this one must have no others.
		limit := fmt.Sprintf("ulimit -u 100; exec setpriv --reuid %d --regid 4243 --clear-groups", 100000+os.Getpid())
		if way == "cgroup" {
			limit = strings.Replace(cgroup(t, root, "pids", "echo 100 >pids.max"), "$$", "$BASHPID", 1) + "exec env"
		}
		job := limit + " rankrun --oversubscribe --stall-after 3 -n 2 " + program + " threads"
		root.run("cd /tmp; export HOME=/tmp; " + lookedAt(job, `await 60 'grep -q ^Job.*ranks err'
			for i in $(seq 16); do rankrun why $job >why$i & looks="$looks $!"; done; wait $looks; `+
			`tr -s ' \n' ' ' <why1`)).
			exits(0).says("finished").shows("no stack could be taken: rankrun could not start one more process")
	})
}

func TestRanksMayUseNearlyAllProcesses(t *testing.T) {
	t.Parallel()
	newLab(t).root("head").run(`cd /tmp; export HOME=/tmp; ulimit -u 130
		setpriv --reuid %d --regid 4243 --clear-groups rankrun --no-record --oversubscribe -n 100 sleep 3`,
		200000+os.Getpid()).ok()
}

func TestLooksLeaveWritesWhole(t *testing.T) {
	t.Parallel()
	job := "exec rankrun -n 1 " + build(t, rig.DebianOpenMPI, "pressed.c") + " writes"
	r := here(t).run(lookedAt(job, "for i in $(seq 20); do rankrun why $job; done >/dev/null")).ok().says("finished")
	r.check(!strings.Contains(r.stderr, "short"), "no short write")
}

func TestLooksWithFewDescriptors(t *testing.T) {
	t.Parallel()
	job := "exec rankrun --oversubscribe -n 3 " + build(t, rig.DebianOpenMPI, "pressed.c") + " sleeps"
	// The agent is left one spare descriptor, and then four.
	here(t).run(lookedAt(job, `agent=$(pgrep -P $job -f internal-agent); sleep 2
		for spare in 1 4; do
			limit=0
			for ((free = 0; free < spare; limit++)); do [ -L /proc/$agent/fd/$limit ] || ((++free)); done
			prlimit --pid $agent --nofile=$limit:; echo "with $spare:" $(rankrun why $job)
		done; prlimit --pid $agent --nofile=256:`)).
		exits(0).says("finished").
		shows(`with 4:.*rank 0: sleeping at \S+/pressed.c:\d+`, "with 1:.*too many open files")
}

func TestWhyWhileTheProgramsFileSystemHangs(t *testing.T) {
	t.Parallel()
	l := withHungDirectory(newLab(t))
	head := l.user("head")
	// The rank's code is in a library, since the program itself can be opened through /proc.
	head.run(`mkfifo fifo; cp %s fs/libpressed.so; echo | gcc -x c - -x none -o p $PWD/fs/libpressed.so`,
		build(t, rig.DebianOpenMPI, "pressed.c", "-shared", "-fPIC")).ok()
	l.hangOnceRunning("head", "way")
	head.run(lookedAt("exec rankrun --oversubscribe -n 2 ./p reads", `cp err out; await 60 '[ -e hanging ]'
		for i in 1 2 3; do echo "look $i:" $(rankrun why $job) & looks="$looks $!"; done; wait $looks; : >fifo`)).
		ok().says("finished").shows(
		"look 1:.*waiting for I/O.*libpressed.so cannot be read in full .its file system does not answer",
		"look 2:.*waiting for I/O", "look 3:.*waiting for I/O")
	l.wantNoProcesses()
}
