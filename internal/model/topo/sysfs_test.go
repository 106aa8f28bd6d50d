package topo

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
)

const cpuDirectory = "sys/devices/system/cpu/cpu"

type files fstest.MapFS

func (f files) put(text, name string, args ...any) {
	f[fmt.Sprintf(name, args...)] = &fstest.MapFile{Data: []byte(text + "\n")}
}

// sysfs writes a machine as the kernel does. An offline CPU's directory has no topology.
func (n *node) sysfs(possible int) files {
	f := files{}
	f.put(n.cpus.String(), "sys/devices/system/cpu/online")
	for cpu := range possible {
		online := "0"
		if n.cpus.Has(cpu) {
			online = "1"
		}
		f.put(online, cpuDirectory+"%d/online", cpu)
	}
	var nodes []int
	for i, cpus := range n.sets(NUMA) {
		nodes = append(nodes, 100-2*i) // sparse, and against the logical order
		f.put(cpus.String(), "sys/devices/system/node/node%d/cpulist", nodes[i])
	}
	if nodes != nil {
		f.put("", "sys/devices/system/node/node250/cpulist") // all memory
		f.put(idset.Of(append(nodes, 250)...).String(), "sys/devices/system/node/online")
	}
	each := func(level Level, name string, value func(idset.Set) string) {
		for _, cpus := range n.sets(level) {
			for cpu := range cpus.All() {
				f.put(value(cpus), cpuDirectory+"%d/%s", cpu, name)
			}
		}
	}
	own := func(cpus idset.Set) string { return cpus.String() }
	each(Socket, "topology/core_siblings_list", own)
	each(Core, "topology/thread_siblings_list", own)
	types := []string{"Instruction", "Data", "Unified", "Unified"}
	index := 0
	// Host stands for an instruction cache, which must not count.
	for depth, level := range []Level{Host, L1, L2, L3} {
		if n.sets(level) != nil {
			directory := fmt.Sprintf("cache/index%d/", index)
			each(level, directory+"level", func(idset.Set) string { return fmt.Sprint(max(1, depth)) })
			each(level, directory+"type", func(idset.Set) string { return types[depth] })
			each(level, directory+"shared_cpu_list", own)
			index++
		}
	}
	return f
}

// A watched tree counts how often each name is opened.
type watched struct {
	files
	opened map[string]int
}

func (w watched) Open(name string) (fs.File, error) {
	w.opened[name]++
	return fstest.MapFS(w.files).Open(name)
}

func TestDiscoverFindsAnyMachineAndReadsNoDevice(t *testing.T) {
	allowed := regexp.MustCompile(`^(sys/devices/(system/(cpu|node)|cpu_atom)/|proc/self/cgroup$)`)
	rapid.Check(t, func(t *rapid.T) {
		tree, possible := drawTree(t)
		root := watched{tree.sysfs(possible), map[string]int{}}
		root.put("0", "sys/devices/pci0000:00/0000:00:01.0/numa_node")
		mask := idset.Of(append(rapid.SliceOf(rapid.IntRange(0, possible)).Draw(t, "mask"), tree.cpus[0].Lo)...)
		m, err := Discover(root, mask)
		tree.expect(t, "sysfs", m, err)
		if want := mask.Intersect(tree.cpus); m.Granted.String() != want.String() || m.Slow != nil || m.Quota != 0 {
			t.Fatalf("got %+v; want %v granted", m, want)
		}
		siblings := 0
		for name, times := range root.opened {
			if !allowed.MatchString(name) || times > 1 {
				t.Fatalf("%s was opened %d times", name, times)
			}
			siblings += strings.Count(name, "thread_siblings")
		}
		if siblings != m.Count(Core) {
			t.Fatalf("%d files were read for %d cores", siblings, m.Count(Core))
		}
	})
}

func TestDiscoverLimitsAndKinds(t *testing.T) {
	const v2 = "proc/self/cgroup=0::/job/step;"
	const v1 = "proc/self/cgroup=5:memory:/job\n4:cpuset:/job/step\n3:cpu,cpuacct:/job/step\n0::/;"
	const cfs = "@cpu,cpuacct/job/cpu.cfs_period_us=50000;@cpu,cpuacct/job/cpu.cfs_quota_us="
	for _, c := range []struct {
		name, files, mask   string // @ is the cgroups' directory, and # that of the CPUs
		cpus, granted, slow string
		quota               int
	}{
		{"inherited mask", "", "1-2,9", "0-3", "1-2", "", 0},
		{"v2 cpuset", v2 + "@job/step/cpuset.cpus.effective=1-2;@job/cpuset.cpus.effective=0-2",
			"2", "1-2", "2", "", 0},
		{"v2 ancestor's cpuset", v2 + "@job/cpuset.cpus.effective=0-2;@cpuset.cpus.effective=0-3",
			"0-3", "0-2", "0-2", "", 0},
		{"v2 no quota", v2 + "@job/step/cpu.max=max 100000", "0-3", "0-3", "0-3", "", 0},
		{"v2 tighter ancestor", v2 + "@job/step/cpu.max=300000 100000;@job/cpu.max=250000 100000",
			"0-3", "0-3", "0-3", "", 2},
		{"v2 looser ancestor", v2 + "@job/step/cpu.max=20000 100000;@job/cpu.max=300000 100000",
			"0-3", "0-3", "0-3", "", 1},
		{"v2 in a container", v2 + "@cpu.max=200000 100000;@cpuset.cpus.effective=3", "3", "3", "3", "", 2},
		{"v1 cpuset", v1 + "@cpuset/job/step/cpuset.effective_cpus=0,3", "0-3", "0,3", "0,3", "", 0},
		{"v1 in a container", v1 + "@cpuset/cpuset.effective_cpus=1", "0-3", "1", "1", "", 0},
		{"v1 ancestor's quota", v1 + "@cpu,cpuacct/job/step/cpu.cfs_quota_us=-1;" + cfs + "150000",
			"0-3", "0-3", "0-3", "", 3},
		{"v1 no quota", v1 + cfs + "-1", "0-3", "0-3", "0-3", "", 0},
		{"a cpuset that the mask disproves", v2 + "@cpuset.cpus.effective=0", "2-3", "2-3", "2-3", "", 0},
		{"nonsense", v2 + "@cpuset.cpus.effective=all;@cpu.max=5 0", "0-3", "0-3", "0-3", "", 0},
		{"Intel's kinds", "sys/devices/cpu_atom/cpus=2-7", "0-3", "0-3", "0-3", "2-3", 0},
		{"Arm's kinds", "#0/cpu_capacity=400;#1/cpu_capacity=400;#2/cpu_capacity=1024;#3/cpu_capacity=1024",
			"0-3", "0-3", "0-3", "0-1", 0},
		{"turbo favourites", "#0/cpu_capacity=990;#1/cpu_capacity=1024;#2/cpu_capacity=990;#3/cpu_capacity=990",
			"0-3", "0-3", "0-3", "", 0},
	} {
		tree := &node{}
		for cpu := range 4 {
			tree.parts = append(tree.parts, &node{level: Core, cpus: idset.Of(cpu)})
		}
		tree.gather()
		root := tree.sysfs(4)
		expanded := strings.NewReplacer("@", "sys/fs/cgroup/", "#", cpuDirectory).Replace(c.files)
		for file := range strings.FieldsFuncSeq(expanded, func(r rune) bool { return r == ';' }) {
			name, text, _ := strings.Cut(file, "=")
			root.put(text, "%s", name)
		}
		mask, _ := idset.Parse(c.mask)
		m, err := Discover(fstest.MapFS(root), mask)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		cpus, granted, slow := m.Set(m.Whole()).String(), m.Granted.String(), m.Slow.String()
		if cpus != c.cpus || granted != c.granted || slow != c.slow || m.Quota != c.quota {
			t.Errorf("%s: got %+v", c.name, m)
		}
	}
}

func TestDiscoverWithoutSysfs(t *testing.T) {
	m, err := Discover(fstest.MapFS{}, idset.Of(2, 5))
	if err != nil || sets(m, Core) != "[2 5]" || sets(m, NUMA) != "[2,5]" || m.Granted.String() != "2,5" {
		t.Errorf("got %+v, %v; want a core for each CPU of the mask", m, err)
	}
	if m, err := Discover(fstest.MapFS{}, nil); err == nil {
		t.Errorf("with no mask either: got %+v", m)
	}
}
