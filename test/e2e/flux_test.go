package e2e

import (
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestFlux(t *testing.T) {
	t.Parallel()
	q := newQueue(t, flux)
	// An outer scheduler's variables reach the script of a Flux job.
	q.run(q.twoEach, "LSB_JOBID=5 LSB_HOSTS=node1 rankrun %s", build(t, rig.DebianOpenMPI, "hello.c")).
		ok().prints(greetings(nodes(3, 2)...)...).silent()
	q.root("head").run("sort -u log/tasks").prints("flux node2", "flux node3")
}

func TestFluxOutsideABatchScript(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	q := newQueue(t, flux)
	q.head.run("FLUX_URI=local:///run/flux/local rankrun -n 1 hostname").ok().prints("head")
	q.run(q.twoEach, "FLUX_JOB_ID=ƒ9 rankrun -n 1 hostname && rankrun -n 7 true").
		fails(1, "flux batch --nslots=7").prints("node1")
	q.run(q.twoEach, "rankrun -N 1 sh -c 'echo ${FLUX_URI##*/}'").ok().prints("local-0", "local-1", "local-2")
	q.start(q.twoEach, "rankrun "+build(t, rig.DebianOpenMPI, "hangs/ring.c"), "grep -q 'left running' err")
	q.head.run("rankrun why --json $(sed s/ƒ/f/ id)").ok().diagnosis().is("deadlock, proven", "0-5")
}
