package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rankrun/rankrun/test/rig"
)

// hellos returns the command of the hello example in each language that the library's build allows.
func hellos(t *testing.T, name string) []string {
	need(t, "/usr/bin/gfortran")
	commands := []string{build(t, name, "hello.c"), build(t, name, "hello.f90")}
	if python := library(t, name).Python; python != "" {
		commands = append(commands, need(t, python)+" "+work+"/hello.py")
	}
	return commands
}

// wrapped puts a shell that does not exec between rankrun and a command.
func wrapped(command string) string { return "sh -c '" + command + "; exit $?'" }

func TestHelloOnOneHost(t *testing.T) {
	each(t, allLibraries(), func(t *testing.T, name string) {
		for _, hello := range hellos(t, name) {
			for _, command := range []string{hello, wrapped(hello)} {
				here(t).run("rankrun --oversubscribe -n 3 %s", command).ok().prints(localGreetings(t, 3)...)
			}
		}
	})
}

func TestHelloOnThreeHosts(t *testing.T) {
	each(t, allLibraries(), func(t *testing.T, name string) {
		l := newLab(t)
		for _, hello := range hellos(t, name) {
			for _, command := range []string{hello, wrapped(hello)} {
				l.user("head").run("rankrun -H node1:2,node2,node3 %s", command).
					ok().prints(greetings("node1", "node1", "node2", "node3")...)
			}
		}
		l.wantNoFiles()
	})
}

// threeHosts deals four ranks so that those of one host are not neighbours by number.
const threeHosts = "rankrun -hosts head,node1,node2 -n 4"

func TestCommunicators(t *testing.T) {
	each(t, allLibraries(), func(t *testing.T, name string) {
		wireup, head := build(t, name, "wireup.c"), newLab(t).user("head")
		head.run("%s %s split", threeHosts, wireup).
			ok().prints("rank 0: sum 2", "rank 1: sum 4", "rank 2: sum 2", "rank 3: sum 4")
		head.run("%s %s shared", threeHosts, wireup).ok().prints(
			"rank 0: 2 neighbours, sum 3", "rank 1: 1 neighbours, sum 1", "rank 2: 1 neighbours, sum 2",
			"rank 3: 2 neighbours, sum 3")
		if l := library(t, name); !l.OpenMPI || l.Major >= 5 {
			head.run("%s %s group", threeHosts, wireup).
				ok().prints(perRank(4, func(rank int) string { return fmt.Sprintf("rank %d: sum 6", rank) })...)
		}
	})
}

func TestPublishAndLookup(t *testing.T) {
	each(t, allLibraries(), func(t *testing.T, name string) {
		wireup := build(t, name, "wireup.c")
		newLab(t).user("head").run("rankrun -H head,node1 %s names", wireup).ok().prints("found the-port", "then gone")
	})
}

func TestDirectModex(t *testing.T) {
	each(t, openMPIs(), func(t *testing.T, name string) {
		const onDemand = "--mca pml ob1 --mca pmix_base_async_modex 1 --mca pmix_base_collect_data 0 " +
			"--mca mpi_add_procs_cutoff 0"
		newLab(t, "--isolate").user("head").run("%s %s %s alltoall", threeHosts, onDemand, build(t, name, "wireup.c")).
			ok().prints(perRank(4, func(rank int) string { return fmt.Sprintf("rank %d: 4 right", rank) })...)
	})
}

func TestMPMD(t *testing.T) {
	each(t, allLibraries(), func(t *testing.T, name string) {
		wireup := build(t, name, "wireup.c")
		here(t).run("rankrun --oversubscribe -n 1 %s app sea : -n 2 %[1]s app air", wireup).ok().prints(
			"rank 0 of 3: app 0, word sea, sum 3", "rank 1 of 3: app 1, word air, sum 3",
			"rank 2 of 3: app 1, word air, sum 3")
	})
}

// oneSpawn is what wireup.c prints when two ranks spawn two.
func oneSpawn() []string {
	return []string{
		"parent 0 of 2: 4 in all, count 4", "parent 1 of 2: 4 in all, count 4",
		"child 0 of 2: 4 in all, count 4", "child 1 of 2: 4 in all, count 4",
	}
}

func TestSpawn(t *testing.T) {
	each(t, openMPIs(), func(t *testing.T, name string) {
		wireup, once := build(t, name, "wireup.c"), oneSpawn()
		here(t).run("rankrun --oversubscribe -n 2 %s spawn 2 2", wireup).ok().prints(slices.Concat(once, once)...)
		l := newLab(t, "--isolate")
		l.user("head").run("rankrun -H head,node1:2,node2 -n 2 %s spawn 2 2", wireup).
			ok().prints(slices.Concat(once, once)...)
		l.wantNoFiles()
	})
}

func TestSpawnWithNoSlotsIsExplained(t *testing.T) {
	t.Parallel()
	r := here(t).run("rankrun -H localhost:1 %s spawn 2 1", build(t, rig.DebianOpenMPI, "wireup.c"))
	r.check(r.status != 0 && r.status != 124, "a failure").
		says("refused the MPI_Comm_spawn of rank 0", "--oversubscribe")
}

// MPICH shuts its one socket in MPI_Finalize, so it cannot do this under any launcher that passes PMI_FD.
func TestWrapperRunsTwoPrograms(t *testing.T) {
	each(t, openMPIs(), func(t *testing.T, name string) {
		hello := build(t, name, "hello.c")
		here(t).run("rankrun --oversubscribe -n 2 sh -c '%s && %[1]s'", hello).
			ok().prints(slices.Repeat(localGreetings(t, 2), 2)...)
	})
}

func TestMalformedBytesCostOneConnection(t *testing.T) {
	t.Parallel()
	const toPMIx = `for bytes in "GET / HTTP/1.0\r\n\r\n" "\0\0\0\0\0\0\0\0\4\0\0\0\0\0\0\0junk" "\1"; do printf ` +
		`"$bytes" >/dev/tcp/127.0.0.1/${PMIX_SERVER_URI3##*:}; done`
	for _, name := range []string{rig.DebianOpenMPI, rig.DebianMPICH} {
		// The connection stays open until the server has closed it.
		script := toPMIx +
			`; exec 3<>/dev/tcp/127.0.0.1/${PMIX_SERVER_URI3##*:}; echo "GET / HTTP/1.0 and so on" >&3; cat <&3`
		here(t).run("rankrun --oversubscribe -n 2 bash -c '%s; exec %s'", script, build(t, name, "hello.c")).
			exits(0).prints(localGreetings(t, 2)...).says("closed a PMIx connection")
	}
	const script = `rankrun --oversubscribe -n 2 bash -c 'echo "not PMI" >&$PMI_FD; cat <&$PMI_FD; exec %s'`
	here(t).run(script, build(t, rig.DebianOpenMPI, "hello.c")).exits(0).prints(localGreetings(t, 2)...).
		says(`closed the PMI connection of rank 1 .*"not PMI" is not a PMI request`)
}

func TestOnlyTheOwnerIsServed(t *testing.T) {
	t.Parallel()
	// The other user knows all that the rank knows, and claims to be that rank.
	hello := build(t, rig.DebianOpenMPI, "hello.c")
	newLab(t).root("head").run(`rankrun -n 1 sh -c '%s %s >/dev/null 2>&1 || echo refused; %[2]s'`,
		"setpriv --reuid lab --regid lab --clear-groups env -u OMPI_MCA_btl_vader_backing_directory", hello).
		ok().prints("refused", "rank 0 of 1 on head: sum 0")
	newLab(t).root("head").run(`rankrun -n 1 setpriv --reuid lab --regid lab --clear-groups bash -c '
		exec 3<>/dev/tcp/127.0.0.1/${PMIX_SERVER_URI3##*:}; cat <&3; echo closed unread'`).ok().prints("closed unread")
}

func TestSingletonsDrawALoudReport(t *testing.T) {
	t.Parallel()
	hello, alone := build(t, rig.DebianMPICH, "hello.c"), fmt.Sprintf("rank 0 of 1 on %s: sum 0", hostname(t))
	here(t).run("rankrun --oversubscribe -n 2 sh -c 'unset PMI_FD PMI_RANK PMI_SIZE; %s; sleep 1; %[1]s'", hello).
		exits(0).prints(alone, alone, alone, alone).
		says(`WARNING: ranks? [01-]+ loaded the MPI library \S*libmpich`, "singleton")
	here(t).run("rankrun --oversubscribe -n 2 sleep 0.3").ok()
	python := need(t, library(t, rig.DebianOpenMPI).Python)
	const script = `rankrun --oversubscribe -n 2 env -i PATH=$PATH %s -c 'from mpi4py import MPI; import time; ` +
		`time.sleep(2); assert MPI.COMM_WORLD.size == 2'`
	here(t).run(script, python).fails(1, "AssertionError", "WARNING: its MPI program was a singleton")
}

func TestManyRanks(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	for _, name := range []string{rig.DebianOpenMPI, rig.OpenMPI5} {
		s := here(t)
		s.limit = 10 * time.Minute
		s.run("rankrun --oversubscribe -n 208 %s", build(t, name, "hello.c")).ok().prints(localGreetings(t, 208)...)
	}
}

func TestOversubscribedRanksYield(t *testing.T) {
	each(t, []string{rig.DebianOpenMPI, rig.OpenMPI5}, func(t *testing.T, name string) {
		const job = "taskset -c $(awk '/Cpus_allowed_list/ {print $2 + 0}' /proc/self/status) rankrun " +
			"--oversubscribe --mca pml ob1 -n %d %s"
		here(t).run(job, 2, build(t, name, "yield.c")).ok().prints("yields")
		here(t).run(job, 1, build(t, name, "yield.c")).ok().prints("spins")
	})
}
