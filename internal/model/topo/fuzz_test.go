package topo

import (
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// expectSound checks what the comments on Machine promise.
func expectSound(t rapid.TB, m *Machine) {
	all := m.Set(m.Whole())
	if len(m.CPUs) == 0 || all.Len() != len(m.CPUs) || all[len(all)-1].Hi >= MaxCPUs {
		t.Fatalf("the CPUs are %v", m.CPUs)
	}
	if m.Granted.Union(m.Slow).Without(all) != nil || m.Quota < 0 {
		t.Fatalf("got %+v", m)
	}
	expectSoundDevices(t, m.Devices)
	for level, objects := range m.Objects {
		end, covered := 0, 0
		for _, o := range objects {
			if o.Lo < end || o.Len() < 1 || o.Hi > len(m.CPUs) || Level(level) == Thread && o.Len() > 1 {
				t.Fatalf("the %vs are %v", Level(level), objects)
			}
			end, covered = o.Hi, covered+o.Len()
		}
		if (Level(level) == Host || Level(level) >= Core) && covered != len(m.CPUs) {
			t.Fatalf("the %vs leave a gap: %v", Level(level), objects)
		}
	}
}

func FuzzDescriptions(f *testing.F) {
	for _, text := range []string{
		"package:2 [numa] l3:1(size=8MB) core:2 pu:2",
		"Machine (4GB)\n Package L#0\n  NUMANode L#0 (P#0)\n  L2 L#0 + Core L#0\n" +
			"   PU L#0 (P#0)\n   PU L#1 (P#2)\n  L2 L#1 + Core L#1 + PU L#2 (P#1)\n",
		hwloc(`allowed_cpuset="0x7"`,
			`<object type="Core" cpuset="0x3"/><object type="Cache" depth="2" cpuset="0xf...f,0x6"/>`),
		hwloc("", `<cpukind cpuset="0x1"><info name="LinuxCapacity" value="9"/></cpukind>`+
			`<cpukind cpuset="0xe"><info name="LinuxCapacity" value="2"/></cpukind>`),
		describedDevices(3),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := Parse(text); err == nil {
			expectSound(t, m)
			expectSound(t, m.Only(idset.Range(0, m.CPUs[0])))
		}
	})
}

// Each line of the input is the text of one file.
func FuzzSysfs(f *testing.F) {
	names := []string{
		"sys/devices/system/cpu/online", "proc/self/cgroup", "sys/fs/cgroup/cpuset.cpus.effective",
		"sys/fs/cgroup/cpu.max", "sys/devices/cpu_atom/cpus",
		"sys/devices/system/node/online",
		"sys/devices/system/node/node0/cpulist", "sys/devices/system/node/node1/cpulist",
	}
	for cpu := range 4 {
		for _, name := range []string{
			"topology/core_siblings_list", "topology/thread_siblings_list", "cpu_capacity",
			"cache/index0/level", "cache/index0/shared_cpu_list",
		} {
			names = append(names, cpuFile(cpu, name))
		}
	}
	f.Add("")
	f.Add("0-3\n0::/job\n0-2\n150000 100000\n3\n0-1\n0,2\n1,3" +
		strings.Repeat("\n0,2\n0,2\n1024\n2\n0,2\n1,3\n1,3\n400\n2\n1,3", 2))
	f.Fuzz(func(t *testing.T, text string) {
		root := fstest.MapFS{}
		for i, line := range strings.SplitN(text, "\n", len(names)) {
			root[names[i]] = &fstest.MapFile{Data: []byte(line)}
		}
		mask := idset.Range(1, 2)
		m, err := Discover(root, mask)
		if err != nil || m.Granted == nil || m.Granted.Without(mask) != nil {
			t.Fatalf("a process that runs was given %+v, %v", m, err)
		}
		expectSound(t, m)
	})
}
