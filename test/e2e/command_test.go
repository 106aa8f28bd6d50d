package e2e

import (
	"debug/elf"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestBinaryIsStatic(t *testing.T) {
	file, err := elf.Open(work + "/rankrun")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if file.Section(".interp") != nil {
		t.Fatal("rankrun needs a dynamic loader")
	}
}

func TestVariablesOfARank(t *testing.T) {
	t.Parallel()
	const show = `echo $OMPI_COMM_WORLD_{RANK,SIZE,LOCAL_RANK,LOCAL_SIZE,NODE_RANK} $PMIX_RANK, ` +
		`$PMI_RANK $PMI_SIZE $MPI_LOCALRANKID $MPI_LOCALNRANKS`
	newLab(t).user("head").run("rankrun -H head,node1:2 bash -c '%s'", show).ok().prints(
		"0 3 0 1 0 0, 0 3 0 1", "1 3 0 2 0 1, 1 3 0 2", "2 3 1 2 1 2, 2 3 1 2")
}

func TestEnvironment(t *testing.T) {
	t.Parallel()
	head := newLab(t).user("head")
	const job = `mkdir -p mine; A=a B=b TMPDIR=$PWD/mine CUDA_VISIBLE_DEVICES=0 rankrun %s ` +
		`-H head,node1 sh -c 'echo $(hostname) $A,$B,${TMPDIR##*/},$CUDA_VISIBLE_DEVICES'`
	head.run(job, "").ok().prints("head a,b,mine,0", "node1 a,b,,")
	head.run(job, "-x B=x -genv CUDA_VISIBLE_DEVICES 1").ok().prints("head a,x,mine,1", "node1 a,x,,1")
	head.run(job, "-genvlist A").ok().prints("head a,,mine,0", "node1 a,,,")
}

func TestArgumentsStayText(t *testing.T) {
	bothWays(t, func(_ *testing.T, s shell, hosts string) {
		const script = `mkdir 'a "b" $c'; cd 'a "b" $c'; ` +
			`V=$'$(x)\xff' rankrun %s -n 1 sh -c 'for word in "${PWD##*/}" "$V" "$@"; do echo "<$word>"; done' ` +
			`- '' '; x' '*' -n $'\xfe'`
		s.run(script, hosts).ok().prints(`<a "b" $c>`, "<$(x)\xff>", "<>", "<; x>", "<*>", "<-n>", "<\xfe>")
	})
}

func TestParameterReachesTheLibrary(t *testing.T) {
	each(t, []string{rig.DebianOpenMPI, rig.OpenMPI5}, func(t *testing.T, name string) {
		yield := build(t, name, "yield.c")
		here(t).run("rankrun -mca mpi_yield_when_idle 1 -mca pml ob1 -n 1 %s", yield).ok().prints("yields")
	})
}

func TestTooFewSlots(t *testing.T) {
	t.Parallel()
	const oneCPU = "taskset -c $(awk '/Cpus_allowed_list/ {print $2 + 0}' /proc/self/status)"
	here(t).run(oneCPU+" rankrun -n 4 echo ran").
		fails(1, `4 ranks do not fit in 1 slot`, `offers 1 core \(1 hardware thread\)`, "one for each core",
			"Add --oversubscribe").prints()
	for _, way := range []string{
		"rankrun --oversubscribe", "rankrun --map-by :OVERSUBSCRIBE", "rankrun -mca rmaps_base_oversubscribe 1",
		"OMPI_MCA_rmaps_base_oversubscribe=true rankrun",
		"PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe rankrun",
	} {
		here(t).run("%s env %s -n 2 echo ran", oneCPU, way).ok().prints("ran", "ran")
	}
}

func TestBadCommandLine(t *testing.T) {
	t.Parallel()
	here(t).run("rankrun --oversubscibe true").fails(2, "the nearest known one is --oversubscribe")
	here(t).run(`printf 'localhost\nlocalhost slots=many\n' >hosts; rankrun --hostfile hosts true`).
		fails(2, `hosts:2: "many" is not a count`)
}

func TestThroughALink(t *testing.T) {
	t.Parallel()
	library(t, rig.DebianOpenMPI)
	const link = "mkdir bin; ln -s $(command -v rankrun) bin/mpirun; PATH=$PWD/bin:$PATH; "
	hello := build(t, rig.DebianMPICH, "hello.c")
	here(t).run(link+"mpirun --allow-run-as-root --oversubscribe -np 2 %s", hello).ok().prints(localGreetings(t, 2)...)
	here(t).run(link+"mpirun --version").ok().shows("^rankrun .*standing in for mpirun", "Open MPI|HYDRA")
	here(t).run(link + "PATH=$PWD/bin mpirun --version").ok().shows("No MPI was found on PATH")
}

func TestJobInsideAJob(t *testing.T) {
	t.Parallel()
	hello := build(t, rig.DebianOpenMPI, "hello.c")
	here(t).run("rankrun -n 1 rankrun --oversubscribe -n 2 %s", hello).ok().prints(localGreetings(t, 2)...)
}

func TestSearchPaths(t *testing.T) {
	t.Parallel()
	const tool = `mkdir -p mpi/bin; printf '#!/bin/sh\necho "${LD_LIBRARY_PATH#$PWD/}."' >mpi/bin/tool; ` +
		`chmod +x mpi/bin/tool; `
	here(t).run(tool+"rankrun -n 1 --prefix $PWD/mpi tool; rankrun -n 1 --path mpi/bin tool").
		ok().prints("mpi/lib.", ".")
}

func TestVariablesOfTheLauncher(t *testing.T) {
	t.Parallel()
	const script = `PMI_KVSNAME=outer rankrun -n 1 -x PMI_DEBUG=1 ` +
		`-x PMI_RANK=7 sh -c 'echo $PMI_KVSNAME,$PMI_DEBUG,$PMI_RANK'`
	here(t).run(script).exits(0).prints(",1,0").says("PMI_RANK is rankrun's to set")
}

func TestOptionsThatClash(t *testing.T) {
	t.Parallel()
	here(t).run("rankrun --hostfile a --hostfile b true").fails(2, "the host file a is named already")
	here(t).run("rankrun -N 1 -ppn 3 true").fails(2, "-N and -ppn give different counts")
	here(t).run("rankrun --nooversubscribe -hosts localhost:1 -n 3 true").fails(1, "3 ranks do not fit in 1 slot")
	here(t).run("rankrun -q -H localhost:4 -N 2 echo a : echo b").ok().prints("a", "a", "b", "b")
}
