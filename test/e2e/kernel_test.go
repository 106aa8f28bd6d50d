package e2e

import (
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/model/profile"
)

// TestRealKernel boots one arm64 guest for most tests that need a kernel of their own.
// They run one after another, and each undoes what it changes for the whole guest.
func TestRealKernel(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	machine := bootGuest(t, "await", "cpus", "every_call.c", "held.c", "hangs/ring.c", "grows.c",
		"slow.c", "with_gpus", "pages.c")
	for _, test := range []struct {
		name string
		run  func(guest)
	}{
		{"every call on arm64", everyCallOnArm64},
		{"cpuset", jobsStayInTheCpuset},
		{"CPU quota", quotaLimitsSlots},
		{"memory policies", memoryIsTakenFromTheChosenNodes},
		{"device cgroup", gpusStayInTheDeviceCgroup},
		{"Yama scope 1", yamaScope1AdmitsStacks},
		{"Yama scope 2", yamaScope2LeavesTheRecord},
		{"profile", profilesOnArm64},
		{"OOM under cgroup v2", oomKillUnderVersion2},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(guest{t, machine}) })
	}
}

// askWhy defines a shell function that asks about $job, until the report matches a pattern. It also asks
// again if the program could not be read in time, since an emulator on a busy machine is very slow.
const askWhy = `ask() {
		await 120 "rankrun why --json --report text $job >r.json; grep -q '$1' r.json && ! grep -q 'in time' r.json"
	}
	`

// deadlock waits until a job has reported a proof unasked, and returns what why then says.
func (g guest) deadlock(job string) diagnosis {
	g.t.Helper()
	return g.asUser(askWhy+`rankrun %s >out 2>said & job=$!
		await 120 'grep -q "left running" said' && ask proven.:true; status=$?
		kill $job; wait; cat r.json; cat said >&2; exit $status`, job).exits(0).diagnosis()
}

// The program checks the results of all calls, and then deadlocks. A proof of that needs a true record of them all.
func everyCallOnArm64(g guest) {
	g.asUser("uname -m; rankrun -n 3 every_call").ok().prints("aarch64", "right")
	g.deadlock("-n 3 every_call hang").is("deadlock, proven", "0-2").finds(0, "MPI_Recv", "every_call.c")
}

func jobsStayInTheCpuset(g guest) {
	g.asRoot("cd /sys/fs/cgroup; mkdir two; echo 1,3 >two/cpuset.cpus").ok()
	g.inCgroup("two", "rankrun cpus").ok().prints("0 1", "1 3")
	g.inCgroup("two", "rankrun -n 1 cpus").ok().prints("0 1,3")
	g.inCgroup("two", "rankrun -n 2 --bind-to core cpus").ok().prints("0 1", "1 3")
	g.inCgroup("two", "rankrun -n 3 --oversubscribe cpus").
		fails(0, `3 ranks on guest share 2 cores \(CPU 1,3\)`).prints("0 1,3", "1 1,3", "2 1,3")
}

// The quota is two and a half CPUs, and is set on the parent of the job's cgroup, as schedulers set it.
func quotaLimitsSlots(g guest) {
	g.asRoot("cd /sys/fs/cgroup; mkdir -p quota/step; echo 250000 100000 >quota/cpu.max").ok()
	g.inCgroup("quota/step", "rankrun topo --json").ok().shows(`"quota": ?2\b`)
	g.inCgroup("quota/step", "rankrun cpus").ok().prints("0 0-1", "1 2-3")
	g.inCgroup("quota/step", "rankrun -n 3 --oversubscribe true").
		fails(0, "3 ranks on guest share a CPU quota of 2 cores")
}

// rankrun gives a failing rank's stack two seconds, which an emulator that shares the machine with other tests exceeds.
// So this test is not parallel, and has a guest of its own. Even then, the first try may be too slow.
func TestRealKernelWithCrashes(t *testing.T) {
	onlyInFull(t)
	g := guest{t, bootGuest(t, "await", "failures/null.c", "failures/recursion.c")}
	g.setYamaScope(2)
	const script = `for try in 1 2 3 4 5; do
			rankrun -n 2 --report r.json %s 2>said; grep -q 'failures/.*, in ' said && break
		done; cat r.json; cat said >&2`
	g.asUser(script, "null").says("null pointer").diagnosis().failed("signal", "1").finds(1, "", "failures/null.c")
	g.asUser(script, "recursion").diagnosis().failed("stack-overflow", "1")
}

// Debian's kernel refuses an ordinary user all perf events at level 3.
func profilesOnArm64(g guest) {
	const script = "rankrun --profile-file p.json -x EXTRA=3 -n 2 slow work 1 25 200 >out; cat p.json"
	for level, isStopped := range map[int]bool{2: false, 3: true} {
		g.asRoot("echo %d >/proc/sys/kernel/perf_event_paranoid", level).ok()
		p := g.asUser(script).profile()
		p.blames("1", profile.Work, "")
		p.check(strings.Contains(p.stdout, `"function":"extra_work"`), "stacks")
		p.check(strings.Contains(p.stdout, "by stopping a rank") == isStopped, "stops only without perf events")
	}
	g.asRoot("cd /sys/fs/cgroup; mkdir half; echo 50000 100000 >half/cpu.max").ok()
	g.inCgroup("half", "rankrun -q --profile-file p.txt -n 1 slow even 0 15 >out; cat p.txt").
		shows(`denied its CPU by a CPU quota`)
}

// runOutOfMemory takes a script that puts the shell into a cgroup with a limit of 200 MiB.
func (g guest) runOutOfMemory(enter string) {
	g.t.Helper()
	// Now and then the kernel kills the agent as well, before the rank's memory has come free.
	r := g.asRoot(`%s || exit
		for try in 1 2; do
			rankrun -n 2 --report r.json grows 400 100000 2>said; status=$?
			grep -q 'killed several processes for lack of memory' said || break
		done
		cat r.json; tr -s ' \n' ' ' <said >&2; exit $status`, enter)
	r.exits(137).says(
		`WARNING: at its present rate the job will run out of memory on guest.*rank 1 on guest was killed`,
		`ran out of memory.*limit on that host is 200 MiB, for 2 ranks. The largest: rank 1 with 1\d\d MiB \(grown by`).
		diagnosis().failed("out-of-memory", "1").check(strings.Count(r.stderr, "WARNING") == 1, "one warning")
	// The kill that has just been counted must not explain a later one.
	g.asRoot(`%s; rankrun -n 1 --report r.json sh -c 'kill -9 $$'; cat r.json`, enter).diagnosis().failed("signal", "0")
}

func oomKillUnderVersion2(g guest) {
	g.asRoot("cd /sys/fs/cgroup; echo +memory >cgroup.subtree_control; mkdir -p small/step; " +
		"echo 200M >small/memory.max").ok()
	g.runOutOfMemory("echo $$ >/sys/fs/cgroup/small/step/cgroup.procs")
}

// This needs a guest of its own, since a controller cannot leave version 2 once a cgroup has used it.
func TestRealKernelWithCgroupVersion1(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	g := guest{t, bootGuest(t, "await", "grows.c")}
	g.asRoot(`echo -memory >/sys/fs/cgroup/cgroup.subtree_control
		mount -t tmpfs tmpfs /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory && cd /sys/fs/cgroup &&
		await 60 'mount -t cgroup -o memory cgroup memory' &&
		mkdir -p memory/small/step && echo 200M >memory/small/memory.limit_in_bytes`).ok()
	g.runOutOfMemory("echo $$ >/sys/fs/cgroup/memory/small/step/cgroup.procs")
}

// setYamaScope holds for the rest of a test.
func (g guest) setYamaScope(scope int) {
	g.t.Helper()
	const set = "echo %d >/proc/sys/kernel/yama/ptrace_scope"
	g.asRoot(set, scope).ok()
	g.t.Cleanup(func() { g.asRoot(set, 0).ok() })
}

// askWhileARankSleeps prints what why says in JSON, with the text on stderr, and exits as the job does.
// Any message of the job's own would spoil the JSON. It asks twice, since the first verdict can come
// before the ranks have stood still for long enough to have their stacks taken.
const askWhileARankSleeps = askWhy + `rankrun -n 2 held >out 2>said & job=$!
	await 120 'grep -q way out' && ask straggler && sleep 3 && ask straggler
	touch end; wait $job; status=$?; cat r.json said; tr -s ' \n' ' ' <text >&2; exit $status`

// The sleeping rank is outside MPI, so only its stack can tell its line.
func yamaScope1AdmitsStacks(g guest) {
	g.setYamaScope(1)
	r := g.asUser(askWhileARankSleeps).exits(0)
	r.check(!strings.Contains(r.stderr, "ptrace"), "no word of ptrace")
	r.diagnosis().is("straggler", "1").finds(1, "", "held.c")
	g.deadlock("-n 2 ring").is("deadlock, proven", "0-1").finds(0, "MPI_Recv", "hangs/ring.c")
}

func yamaScope2LeavesTheRecord(g guest) {
	g.setYamaScope(2)
	d := g.asUser(askWhileARankSleeps).exits(0).says("ptrace_scope is 2").diagnosis().is("straggler", "1")
	for _, group := range d.Groups {
		d.check(!group.Ranks.Has(1) || group.Line == 0, "no line for the rank that is outside MPI")
	}
	g.deadlock("-n 2 ring").is("deadlock, proven", "0-1").finds(0, "MPI_Recv", "hangs/ring.c")
}
