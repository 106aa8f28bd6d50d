package e2e

import (
	"os/exec"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// A job may run for a week, and rankrun may be upgraded meanwhile.
func TestWhyAnswersForAJobOfTheLastRelease(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	const release = "fa3cbdf"
	if exec.Command("git", "cat-file", "-e", release).Run() != nil {
		lack(t, "the project's history, from which the last release is built")
	}
	const script = `git -C ../.. archive "$0" | tar -x -C "$1"; CGO_ENABLED=0 go -C "$1" build -o "$2" ./cmd/rankrun`
	old := work + "/rankrun-" + release
	if output, err := exec.Command("bash", "-ec", script, release, t.TempDir(), old).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	l, head := ownUser(t)
	head.background(old+" -H node1,node2 "+build(t, rig.DebianOpenMPI, "deadlock.c"), "grep -q deadlocked err")
	head.run("rankrun ps").ok().shows(`deadlock\S+ +2 +rankrun +head`)
	for _, s := range []shell{head, l.user("node3")} {
		s.run("rankrun why").ok().shows("job is deadlocked", `deadlock\.c:6`)
		s.run("rankrun why --json").ok().diagnosis().is("deadlock, proven", "0-1")
	}
	head.run("rankrun profile").fails(1, "older|earlier")
	head.run("kill -0 $(cat pid)").ok()
}
