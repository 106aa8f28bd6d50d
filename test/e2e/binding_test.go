package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// These tests run in labs, where no other test's jobs claim cores.

// decode reads the JSON that a script prints.
func decode[T any](r result) (value T) {
	r.t.Helper()
	r.exits(0).check(json.Unmarshal([]byte(r.stdout), &value) == nil, "JSON")
	return value
}

type machine struct {
	Granted                          string
	Sockets, NUMA, L3, L2, L1, Cores []string
}

func parseSet(t *testing.T, text string) idset.Set {
	t.Helper()
	set, err := idset.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// twoCores returns one CPU of each of two cores on one socket, and a command prefix that grants only those.
func twoCores(t *testing.T) (a, b int, taskset string) {
	m := decode[machine](here(t).run("rankrun topo --json"))
	for _, socket := range m.Sockets {
		var cpus []int
		for _, core := range m.Cores {
			granted := parseSet(t, core).Intersect(parseSet(t, socket)).Intersect(parseSet(t, m.Granted))
			if granted != nil {
				cpus = append(cpus, granted[0].Lo)
			}
		}
		if len(cpus) >= 2 {
			return cpus[0], cpus[1], fmt.Sprintf("taskset -c %d,%d", cpus[0], cpus[1])
		}
	}
	lack(t, "two cores")
	return 0, 0, ""
}

func TestDiscoveryAgreesWithHwloc(t *testing.T) {
	t.Parallel()
	calc, s := need(t, "/usr/bin/hwloc-calc"), here(t)
	m := decode[machine](s.run("rankrun topo --json"))
	for level, ours := range map[string][]string{
		"package": m.Sockets, "numa": m.NUMA, "l3cache": m.L3, "l2cache": m.L2, "l1dcache": m.L1, "core": m.Cores,
	} {
		var theirs []string
		const each = `n=$(%s --number-of %s all 2>/dev/null); ` +
			`for ((i = 0; i < ${n:-0}; i++)); do %[1]s --physical-output --intersect pu %[2]s:$i; done`
		for line := range strings.FieldsSeq(s.run(each, calc, level).exits(0).stdout) {
			// A NUMA node that has only memory repeats the CPUs near it.
			if cpus := parseSet(t, line).String(); !slices.Contains(theirs, cpus) {
				theirs = append(theirs, cpus)
			}
		}
		if !slices.Equal(ours, theirs) {
			t.Errorf("%s: rankrun finds %q, and hwloc %q", level, ours, theirs)
		}
	}
}

// hwloc writes each form here, so the readers are held to its real output.
func TestEveryFormOfAMachineReadsAlike(t *testing.T) {
	t.Parallel()
	lstopo := need(t, "/usr/bin/lstopo-no-graphics")
	for _, shape := range []string{"package:2 numa:2 l3:1 l2:3 l1:1 core:1 pu:2", "numa:2 package:2 l3:2 core:2 pu:1"} {
		want := strings.TrimSpace(here(t).run("rankrun topo --json '%s'", shape).ok().stdout)
		for _, form := range []string{
			"--of xml",
			"--of xml --export-xml-flags 1",
			"--of console",
			"--of console | sed 's/^ *//' | fold -s -w 30",
			"--of synthetic",
		} {
			here(t).run("%s --input '%s' - %s >machine; rankrun topo machine --json", lstopo, shape, form).
				ok().prints(want)
		}
	}
}

func TestRanksHaveThePlannedCPUs(t *testing.T) {
	t.Parallel()
	a, b, both := twoCores(t)
	head := newLab(t).user("head")
	for _, prefix := range []string{"", both, fmt.Sprint("taskset -c ", b)} {
		for _, options := range []string{
			"",
			"-n 1",
			"-n 1 --bind-to core",
			"--map-by socket",
			"--bind-to none",
			"--map-by hwthread",
			"-n 3 --oversubscribe",
			"-n 3 --oversubscribe --bind-to core:overload-allowed", "-H head:1,node1:2 --map-by node --bind-to core",
			"-hosts node1,head -n 5 -bind-to core",
			"-mca rmaps lama -mca rmaps_lama_bind 1c",
			fmt.Sprintf("-n 1 -bind-to user:%d", b),
		} {
			var want []string
			plan := decode[struct{ Ranks []placed }](head.run("%s rankrun plan --json %s", prefix, options))
			for _, rank := range plan.Ranks {
				want = append(want, fmt.Sprint(rank.Rank, " ", rank.CPUs))
			}
			head.run("%s rankrun -q %s cpus", prefix, options).ok().prints(want...)
		}
	}
	head.run("%s rankrun -n 2 cpus", both).ok().prints(fmt.Sprint("0 ", a), fmt.Sprint("1 ", b))
	head.run("taskset -c %d rankrun -n 1 --bind-to core cpus", b).ok().prints(fmt.Sprint("0 ", b))
	head.run("taskset -c %d rankrun -n 1 -bind-to user:%d cpus", b, a).fails(1, "the job may use only")
}

func TestBindingHoldsFromTheFirstInstruction(t *testing.T) {
	each(t, allLibraries(), func(t *testing.T, name string) {
		a, b, both := twoCores(t)
		head, mask := newLab(t).user("head"), build(t, name, "mask.c")
		head.run("%s rankrun -n 2 %s", both, mask).
			ok().prints(fmt.Sprint("rank 0: CPUs ", a), fmt.Sprint("rank 1: CPUs ", b))
		if !library(t, name).OpenMPI {
			return
		}
		line := func(rank, cpu, onCore int) string {
			return fmt.Sprintf("rank %d: CPUs %d; %d on its core, 3 on its socket", rank, cpu, onCore)
		}
		head.run("%s rankrun -q -n 3 --oversubscribe --bind-to core:overload-allowed %s locality", both, mask).
			ok().prints(line(0, a, 2), line(1, a, 2), line(2, b, 1))
	})
}

func TestReportBindings(t *testing.T) {
	t.Parallel()
	a, b, both := twoCores(t)
	head := newLab(t).user("head")
	head.run("%s rankrun --report-bindings -n 2 true", both).exits(0).
		says(fmt.Sprintf(
			`rank 0 on head is bound to CPU %d \(socket \d+, core \d+\)\n.*rank 1 on head is bound to CPU %d `, a, b))
	head.run("rankrun --report-bindings -H node1 --bind-to none true").
		exits(0).says("rank 0 on node1 is not bound, and may use CPU ")
}

// holdCore starts a job that keeps a core until the file go exists. Its CPU is then in the file held.
const holdCore = `rm -f held go; ` +
	`%s rankrun -n 1 --bind-to core sh -c 'echo $PPID >agent; cpus >held; await 100 "test -e go"' & job=$!
	await 60 'test -s held' || exit 99
	`

func TestJobsTakeDifferentCores(t *testing.T) {
	t.Parallel()
	a, b, both := twoCores(t)
	first, second := fmt.Sprint("0 ", a), fmt.Sprint("0 ", b)
	l := newLab(t)
	const asUser = "setpriv --reuid lab --regid lab --clear-groups"
	job := both + " " + asUser + " rankrun"
	l.root("head").run(holdCore+"cat held; %s -n 1 --bind-to core cpus; touch go; wait", both, job).
		ok().prints(first, second)
	l.root("head").run(holdCore+"%s plan -n 1 --bind-to core --json; touch go; wait", both, job).
		ok().shows(fmt.Sprintf(`"cpus":"%d"`, b))
	l.root("head").run(holdCore+"%s -n 2 --bind-to core cpus; touch go; wait", both, job).
		exits(0).prints(first, fmt.Sprint("1 ", b)).
		says(fmt.Sprintf("on head, ranks share CPU %d with those of a job that runs already", a))
	l.root("head").run(holdCore+"%s -n 1 -bind-to user:%d cpus; touch go; wait", both, job, a).
		exits(0).prints(first).says("Name other cores")
	l.root("head").run(holdCore+"exec 2>/dev/null; kill -9 $job $(cat agent); "+
		"await 5 '! pgrep -x rankrun >/dev/null'; %s -n 1 --bind-to core cpus", both, job).ok().prints(first)
}

func TestJobsThatStartTogether(t *testing.T) {
	t.Parallel()
	a, b, both := twoCores(t)
	head := newLab(t).user("head")
	for range 10 {
		const script = `rm -f in.*; for job in 1 2; do %s rankrun -n 1 --bind-to core sh -c "cpus; touch in.$job; ` +
			`await 60 'test -e in.1 -a -e in.2'" & done; wait`
		head.run(script, both).ok().prints(fmt.Sprint("0 ", a), fmt.Sprint("0 ", b))
	}
}

func TestSharingIsNeverSilent(t *testing.T) {
	t.Parallel()
	_, _, both := twoCores(t)
	head := newLab(t).user("head")
	head.keepsSharingWarning = true
	head.run("%s rankrun -n 3 --oversubscribe true", both).
		fails(0, "3 ranks on head share 2 cores", "run at most 2 there")
	head.run("%s rankrun -n 2 -x OMP_NUM_THREADS=2 true", both).
		fails(0, "OMP_NUM_THREADS is 2, but rank 0 on head has only 1 CPU", "slot:PE=2")
	head.run("OMP_NUM_THREADS=2 %s rankrun -n 1 true", both).ok().silent()
}

// cgroup makes a group below the test's own, and returns the shell command that joins it.
// Version 2 allows no limit below a group that has processes, so only generated trees test that.
func cgroup(t *testing.T, root shell, controller, settings string) string {
	find := fmt.Sprintf(
		`top=/sys/fs/cgroup/%s; g=$top$(sed -n 's/^[0-9]*:%[1]s://p' /proc/self/cgroup)/rankrun-test-%d; `,
		controller, os.Getpid())
	const create = "mount -t tmpfs tmpfs /sys/fs/cgroup && mkdir $top && grep -q :%s: /proc/self/cgroup && " +
		"mount -t cgroup -o %[1]s none $top && mkdir $g"
	if root.run(find+create, controller).status != 0 {
		t.Skip("needs a cgroup of version 1 with the controller", controller)
	}
	t.Cleanup(func() { root.run(find + `await 10 "rmdir $g"`).ok() })
	root.run(find + "cd $g && " + settings).ok()
	return find + "echo $$ >$g/cgroup.procs; "
}

func TestCpuset(t *testing.T) {
	t.Parallel()
	_, b, _ := twoCores(t)
	root := newLab(t).root("head")
	join := cgroup(t, root, "cpuset", fmt.Sprintf("cat ../cpuset.mems >cpuset.mems; echo %d >cpuset.cpus", b))
	root.run(join + "rankrun --map-by pe-list=0 cpus").ok().prints(fmt.Sprint("0 ", b))
	root.run(join+"rankrun -n 2 true").fails(1, "2 ranks do not fit in 1 slot")
}

func TestQuota(t *testing.T) {
	t.Parallel()
	twoCores(t)
	root := newLab(t).root("head")
	join := cgroup(t, root, "cpu", "echo 150000 >cpu.cfs_quota_us")
	root.keepsSharingWarning = true
	root.run(join + "rankrun echo ran").ok().prints("ran")
	root.run(join+"rankrun -n 2 true").fails(1, "1 slot, from its CPU quota")
	root.run(join+"rankrun -n 2 --oversubscribe printenv OMPI_MCA_mpi_oversubscribe").
		fails(0, "share a CPU quota of 1 core").prints("1", "1")
}

func TestRunInsideAPBSAllocation(t *testing.T) {
	t.Parallel()
	head := newLab(t).user("head")
	const inside = `printf 'head\nnode1\nnode1\n' >nodes; export PBS_NODEFILE=nodes; `
	head.run(inside+"rankrun hostname").ok().prints("head", "node1", "node1")
	head.run(inside + "rankrun -H +n1 hostname").ok().prints("node1")
	head.run(inside+"rankrun -nolocal hostname").ok().prints("node1", "node1")
	head.run(inside+"rankrun -H node2 hostname").fails(2, "node2, which is not in the PBS allocation")
}

func TestDescribedHostsAreNeverContacted(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.filter("head", "output", "meta l4proto { tcp, udp } counter")
	l.user("head").run("rankrun plan --topology 'core:4' -H node1:2,node2:2,head.elsewhere ./absent --json").
		ok().shows(`"rank":3,"host":"node2","cpus":"2-3"`)
	l.root("head").run("nft list ruleset").shows("packets 0 ")
}
