package e2e

import (
	"fmt"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// stalling are the options with which a job is ended, and reported, soon after it has stalled.
const stalling = "--oversubscribe --stall-after 3s --kill-on stall --timeout 100 --grace 0.2 --report r.json"

// withGPU returns a shell that has the stand-ins for some vendors' libraries, and the command of a program that uses
// them. They are known by their names.
func withGPU(t *testing.T, functions map[string]string) (s shell, program string) {
	s, program = here(t), "env LD_PRELOAD="
	for file, function := range functions {
		standIn := build(t, rig.DebianOpenMPI, "gpu.c", "-DLIBRARY", "-DFUNCTION="+function, "-shared", "-fPIC")
		s.run("cp %s %s", standIn, file).ok()
		program += fmt.Sprintf("$PWD/%s:", file)
	}
	const lazy = "-Wl,--unresolved-symbols=ignore-all,--export-dynamic-symbol=cudaStreamSynchronize"
	return s, program + `"$LD_PRELOAD" ` + build(t, rig.DebianOpenMPI, "gpu.c", lazy, "-pie", "-fPIC")
}

func TestWaitsForAGPU(t *testing.T) {
	cuda := map[string]string{"libcudart.so.12": "cudaStreamSynchronize"}
	each(t, []string{"all", "one", "skips", "steps"}, func(t *testing.T, mode string) {
		if mode != "skips" {
			onlyInFull(t)
		}
		libraries := cuda
		if mode == "skips" {
			libraries = map[string]string{"libcudart.so.12": "cudaStreamSynchronize", "libnccl.so.2": "ncclAllReduce"}
		}
		s, program := withGPU(t, libraries)
		r := s.run(`rankrun %s -n 3 sh -c 'exec %s %s'; status=$?; cat r.json 2>/dev/null; exit $status`,
			stalling, program, mode)
		switch mode {
		case "all":
			r.exits(124).says("waiting for its GPU, in cudaStreamSynchronize", "only slow").
				diagnosis().is("unknown", "")
		case "one":
			r.exits(124).says("rank 1, which is waiting for its GPU").diagnosis().is("straggler", "1")
		case "skips":
			r.exits(124).says("waiting in NCCL, in ncclAllReduce").diagnosis().is("unknown", "1").finds(1, "", "gpu.c")
		case "steps":
			r.ok().prints()
		}
	})
}

func TestWaitsInOpenSHMEM(t *testing.T) {
	t.Parallel()
	here(t).run("%s -g -O2 %s/shmem.c -o shmem && rankrun %s -n 3 ./shmem; cat r.json",
		need(t, "/usr/bin/oshcc"), work, stalling).
		says("ranks 0-1: waiting in OpenSHMEM, in shmem_long_wait_until", "as --kill-on stall").
		diagnosis().is("unknown", "2").finds(2, "", "shmem.c")
}

func TestRunningNeedsEvidenceOfProgress(t *testing.T) {
	each(t, []string{"", "--no-record"}, func(t *testing.T, option string) {
		if option == "" {
			onlyInFull(t)
		}
		s, program := here(t), build(t, rig.DebianOpenMPI, "all_locked.c")
		s.run("rankrun %s %s -n 2 %s; cat r.json", stalling, option, program).
			says("stuck outside MPI", `all_locked.c:\d+`, "as --kill-on stall").diagnosis().is("unknown", "")
		if *full {
			s.run("rankrun %s %s -n 2 %s work", stalling, option, program).ok().prints("right")
		}
	})
}

func TestSpawnedRanksAreLookedAt(t *testing.T) {
	each(t, []string{"slow", "deadlock"}, func(t *testing.T, task string) {
		r := here(t).run("rankrun %s -n 1 %s %s %[3]s; cat r.json",
			stalling, command(t, rig.DebianOpenMPI, "pool.py"), task).
			says(`ranks? 0\S* of spawned job 2`, "as --kill-on")
		if task == "slow" {
			r.diagnosis().is("straggler", "").finds(1, "", "pool.py")
		} else {
			r.says("spawned ranks 0-1 wait for each other").diagnosis().is("deadlock, proven", "")
		}
	})
}

func TestALongTransferIsNoStall(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.root("node2").run("tc qdisc add dev eth0 root tbf rate 10mbit burst 64k latency 1s").ok()
	const script = `rankrun --stall-after 3s --kill-on stall -H node1,node2,node3 %s & job=$!
		await 60 "rankrun why $job | grep -q 'data still arrive at rank 0'" 2>/dev/null && wait $job`
	l.user("head").run(script, build(t, rig.DebianOpenMPI, "harm/long_transfer.c")).ok().prints("right")
}

// The ranks get the signal half a second before rankrun does, as they may from a scheduler.
func TestTheReportAtTermIsOfTheTimeBefore(t *testing.T) {
	t.Parallel()
	const script = `rankrun --oversubscribe --grace 0.2 --report r.json -n 3 %s handles >pids & job=$!
		await 60 "rankrun why $job | grep -q 'waits for rank 1'" 2>/dev/null; sleep 1
		kill $(cat pids); sleep 0.5; kill $job; wait $job; cat r.json`
	here(t).run(script, build(t, rig.DebianOpenMPI, "woken.c")).says("rank 1, which is sleeping").
		diagnosis().is("straggler", "1").finds(1, "", "woken.c")
}
