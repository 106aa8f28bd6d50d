package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// It spawns more worlds than a job remembers.
func TestTaskFarm(t *testing.T) {
	onlyInFull(t)
	each(t, []string{rig.DebianOpenMPI, rig.OpenMPI5, rig.MPICH5}, func(t *testing.T, name string) {
		// Over UCX, a lone parent of MPICH cannot reach a child on another host of the lab, under Hydra either.
		const overOFI = "MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp"
		env := ""
		if name == rig.MPICH5 {
			env = overOFI
		}
		newLab(t).user("head").run("%s rankrun -H head,node1:4 -n 1 %s 80", env, build(t, name, "farm.c")).
			ok().prints("80")
	})
}

func TestHostFileOfASpawnCannotHoldTheJob(t *testing.T) {
	t.Parallel()
	s, farm := here(t), build(t, rig.DebianOpenMPI, "farm.c")
	s.run("echo localhost >hosts; rankrun -H localhost:2 -n 1 %s 1 $PWD/hosts", farm).ok().prints("1")
	s.run(`mkfifo fifo; rankrun -H localhost:2 -n 1 %s 1 $PWD/fifo & job=$!
		exec 3>fifo; kill -INT $job; wait $job`, farm).fails(130, "received SIGINT")
}

// spawningMPICHs leaves out Debian's MPICH, which cannot spawn under its own launcher either.
func spawningMPICHs() []string {
	if *full {
		return []string{rig.MPICH5, rig.MVAPICH, rig.IntelMPI}
	}
	return []string{rig.MPICH5}
}

// spawnMultiple runs spawn_multiple.c, whose three children have one slot between them.
func spawnMultiple(t *testing.T, name, options string, seconds int) result {
	const script = `mkdir bin; ln -s %s bin/child
		%s rankrun --dialect hydra %s -usize 9 -hosts head,node1,node2 -n 2 %[1]s node2 %[4]d`
	return newLab(t).user("head").
		run(script, build(t, name, "spawn_multiple.c"), strings.Join(library(t, name).Env(), " "), options, seconds).
		exits(0).prints("universe 9, errors 0", "child 0 on node2 in /bin: app 0, two words",
		"child 1 on node2 in /home: app 1, a=b", "child 2 on node2 in /home: app 1, a=b")
}

func TestSpawnMultipleWithMPICH(t *testing.T) {
	each(t, spawningMPICHs(), func(t *testing.T, name string) { spawnMultiple(t, name, "", 0).ok() })
}

// First the children wait for a parent that computes, and then the parents for a child. Each wait is longer
// than the 30 s after which a likely deadlock is reported.
func TestWaitingForSpawnedMPICHRanksIsNoHang(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	r := spawnMultiple(t, rig.MPICH5, "--kill-on deadlock", 35)
	// The lab's hosts share their CPUs, so that warning may be true.
	denied := regexp.MustCompile(`rankrun: WARNING: .* denied .*\n(  .*\n)*`)
	r.check(!strings.Contains(denied.ReplaceAllString(r.stderr, ""), "rankrun:"), "no report")
}

func TestMPICHSpawnsBeyondTheSlotsUnlessThatIsForbidden(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	s, wireup := here(t), build(t, rig.MPICH5, "wireup.c")
	s.run("rankrun -H localhost:2 %s spawn 2 1", wireup).ok().prints(oneSpawn()...)
	r := s.run("rankrun --nooversubscribe -H localhost:2 %s spawn 2 1", wireup)
	r.check(r.status != 0 && r.status != 124, "a failure").says("refused the MPI_Comm_spawn of rank 0")
	r = s.run("rankrun -n 1 %s spawn 1 1 ./missing", wireup)
	r.check(r.status != 0 && r.status != 124, "a failure").says("missing")
}

func TestASpawnThatLacksTheSpareHostsNamesTheOption(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	const job, advice = "rankrun -hosts head,node1,node2 -n 2 %s %s", "started only if -usize N is given"
	head := newLab(t).user("head")
	head.run(job, build(t, rig.MPICH5, "wireup.c"), "spawn 2 1").exits(0).prints(oneSpawn()...).says(advice)
	r := head.run(job, build(t, rig.MPICH5, "spawn_multiple.c"), "node2 0")
	r.check(r.status != 0 && r.status != 124, "a failure").says("node2 is not running", advice)
}
