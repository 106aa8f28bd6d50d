package e2e

import (
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// raceBuild returns the path of a rankrun that has Go's race detector.
var raceBuild = sync.OnceValues(func() (string, error) { return buildVariant("race", "-race") })

// newRaceLab returns a shell in which the launcher, the guards and the agents all run under the race detector. The
// test fails if any of them finds a race.
func newRaceLab(t *testing.T) shell {
	path, err := raceBuild()
	if err != nil {
		t.Fatal(err)
	}
	head := newLab(t).user("head")
	// sshd's shell reads .bashrc, so the processes on other hosts log to the same directory.
	head.run(`mkdir races; printf '%%s\n' 'export GORACE="log_path=$HOME/races/log atexit_sleep_ms=0"' \
		'PATH=%s:$PATH' >.bashrc`, filepath.Dir(path)).ok()
	head.run(". ./.bashrc; GORACE=help=1 rankrun --version").says("ThreadSanitizer")
	t.Cleanup(func() { head.run("find races -type f -exec cat {} +").ok().prints() })
	return head
}

func TestUnderTheRaceDetector(t *testing.T) {
	const run = "rankrun -q --oversubscribe --fanout 1 -H head,node1,node2 "
	scenarios := map[string]func(*testing.T, func(script string, values ...any) result){
		"wire-up and spawn": func(t *testing.T, sh func(string, ...any) result) {
			sh(run+"-n 3 %s", build(t, rig.DebianMPICH, "hello.c")).ok()
			sh(run+"-n 2 %s spawn 2 2", build(t, rig.DebianOpenMPI, "wireup.c")).ok()
		},
		"input and output": func(_ *testing.T, sh func(string, ...any) result) {
			sh("seq 300000 | " + run + "--stdin all --output-filename logs -n 3 cat | wc -l").ok().prints("900000")
		},
		"a crash": func(t *testing.T, sh func(string, ...any) result) {
			sh(run+"-n 3 %s crash", build(t, rig.DebianOpenMPI, "fault.c")).exits(139)
		},
		"looks and signals": func(t *testing.T, sh func(string, ...any) result) {
			sh(run+`--stall-after 2 --report r.json -n 3 %s hang >out & job=$!
				await 120 'test -s r.json'
				rankrun why $job >why1 & first=$!; rankrun why $job >why2; wait $first; rankrun ps $job >ps
				kill -TERM $job; wait $job; status=$?; cat why1 why2; exit $status`,
				build(t, rig.DebianOpenMPI, "fault.c")).exits(143).shows("(?s)MPI library: .*MPI library: ")
		},
		"the time limit": func(t *testing.T, sh func(string, ...any) result) {
			sh(run+"--timeout 5 -n 3 %s hang", build(t, rig.DebianOpenMPI, "fault.c")).exits(124)
		},
		"plan, check and clean": func(_ *testing.T, sh func(string, ...any) result) {
			sh("for what in plan check clean; do rankrun $what -H head,node1; done").shows("node1: nothing to remove")
		},
	}
	each(t, slices.Sorted(maps.Keys(scenarios)), func(t *testing.T, name string) {
		head := newRaceLab(t)
		scenarios[name](t, func(script string, values ...any) result {
			t.Helper()
			return head.run(". ./.bashrc; "+script, values...)
		})
	})
}
