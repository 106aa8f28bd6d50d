package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// everyOpenMPI has one library for each generation of PMIx up to 5, and for each release that differs on the wire.
func everyOpenMPI() []string {
	return append(openMPIs(), rig.OpenMPI31, rig.OpenMPI40, rig.OpenMPI50)
}

func sumOfFour() []string {
	return perRank(4, func(rank int) string { return fmt.Sprintf("rank %d: sum 6", rank) })
}

// useEveryService runs each service of wire-up across hosts. env goes before the program.
func useEveryService(t *testing.T, name, env string) {
	wireup, l := env+" "+build(t, name, "wireup.c"), newLab(t, "--isolate")
	head := l.user("head")
	// Without TCP, only shared memory can carry the messages.
	head.run("rankrun --oversubscribe --mca pml ob1 --mca btl ^tcp,ofi,openib,uct -n 2 %s alltoall", wireup).
		ok().prints("rank 0: 2 right", "rank 1: 2 right")
	for _, options := range []string{"", "--bind-to none --no-tune"} {
		head.run("%s %s --mca osc ^ucx %s shared", threeHosts, options, wireup).exits(0).prints(
			"rank 0: 2 neighbours, sum 3", "rank 1: 1 neighbours, sum 1", "rank 2: 1 neighbours, sum 2",
			"rank 3: 2 neighbours, sum 3")
	}
	head.run("%s %s reorder", threeHosts, wireup).ok().prints(sumOfFour()...)
	head.run("%s %s names", threeHosts, wireup).ok().prints("found the-port", "then gone")
	head.run("rankrun -H head,node1:2,node2 -n 2 %s spawn 2 1", wireup).ok().prints(oneSpawn()...)
	if library(t, name).Major >= 5 {
		head.run("%s %s group", threeHosts, wireup).ok().prints(sumOfFour()...)
	}
	head.run("rankrun -H node1,node2 %s %s abort 42", env, build(t, name, "fault.c")).
		fails(42, "rank 1 on node2 called MPI_Abort")
	l.wantNoFiles()
}

func TestEveryGenerationOfPMIx(t *testing.T) {
	onlyInFull(t)
	each(t, everyOpenMPI(), func(t *testing.T, name string) { useEveryService(t, name, "") })
}

func TestOpenMPIWithPMIx6(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	useEveryService(t, rig.OpenMPI5, "env LD_PRELOAD="+need(t, rig.PMIx6().Library()))
}

// No packaged MPICH is built for PMIx, so a program makes its calls in its place.
func TestTheCallsOfMPICHBuiltForPMIx(t *testing.T) {
	t.Parallel()
	libraries := rig.PMIxLibraries()
	if !*full {
		libraries = libraries[:1]
	}
	head := newLab(t).user("head")
	for _, pmix := range libraries {
		need(t, pmix.Library())
		client, err := pmix.Compile(filepath.Join(work, "pmix_client.c"), work)
		if err != nil {
			t.Fatal(err)
		}
		head.run("%s %s", threeHosts, client).ok().prints(
			"(vector,(0,3,1))", "head has 0 3", "node1 has 1", "node2 has 2",
			"0 is on head, number 0", "1 is on node1, number 1", "2 is on node2, number 2", "3 is on head, number 0")
		head.run("%s %s spawn", threeHosts, client).ok().
			prints("child 0 of rank 3 has the parent's port", "child 1 of rank 3 has the parent's port")
	}
}

// With only the oldest variable left, the library speaks as PMIx 2.0 does.
func TestAClientThatCannotBeServedIsToldWhy(t *testing.T) {
	t.Parallel()
	const oldest = "env -u PMIX_SERVER_URI41 -u PMIX_SERVER_URI3 -u PMIX_SERVER_URI21"
	r := here(t).run("rankrun -n 1 %s %s", oldest, build(t, rig.OldPMIx, "hello.c"))
	r.check(r.status != 0 && r.status != 124, "a failure").
		says(`the MPI library of rank 0 speaks PMIx "3\.2.*rankrun serves PMIx 2\.1 to 6`)
}

func TestInfoEnv(t *testing.T) {
	onlyInFull(t)
	each(t, everyOpenMPI(), func(t *testing.T, name string) {
		program := build(t, name, "info_env.c")
		command := filepath.Base(program)
		if library(t, name).Major >= 5 {
			command = program
		}
		line := func(rank int, argv string) string {
			return fmt.Sprintf("%d: command=%s argv=%s ompi_np=1 2 ompi_first_rank=0 1", rank, command, argv)
		}
		here(t).run("rankrun --oversubscribe -n 1 %s sea -v : -n 2 %[1]s air", program).
			ok().prints(line(0, "sea -v"), line(1, "air"), line(2, "air"))
	})
}

// Each rank needs a block of its own in the mapping, which is then longer than the 673 bytes that MPICH 4.0 reads.
func TestAnIrregularLayoutWithMPICH4(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	hosts := slices.Concat([]string{"node1", "node2"}, slices.Repeat([]string{"node3", "node2", "node1"}, 30),
		[]string{"node3", "node3"})
	newLab(t).user("head").run("echo '%s' >hosts; rankrun --hostfile hosts --map-by seq %s",
		strings.Join(hosts, "\n"), build(t, rig.DebianMPICH, "hello.c")).ok().prints(greetings(hosts...)...)
}
