package check

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// soundCluster has n hosts on one subnet, of which every path works.
func soundCluster(n int) *facts.Cluster {
	c := &facts.Cluster{TriedMPI: true}
	for i := range n {
		address := netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(i)}), 24)
		eth0 := facts.Interface{Name: "eth0", Up: true, Carrier: true, MTU: 1500, Addresses: []netip.Prefix{address}}
		name := fmt.Sprint("n", i)
		c.Hosts = append(c.Hosts, facts.Host{
			Name: name, Hostname: name, Ranks: 2, Cores: 2, CPUs: idset.Of(0, 1),
			Basics: facts.Basics{Limits: facts.Limits{}, Interfaces: []facts.Interface{eth0}},
		})
	}
	c.Paths = slices.Concat(Rounds(c.Hosts)...)
	return c
}

// outline has a line for each finding, such as "fault [n0 n1] The message."
func outline(findings []Finding) (lines []string) {
	for _, f := range findings {
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Hosts, " ", f.Message))
	}
	return lines
}

// expectFindings takes the start of each line of the outline.
func expectFindings(t *testing.T, findings []Finding, want ...string) {
	t.Helper()
	if got := outline(findings); !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestRoundsPairEveryHostOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 2*AllPairsUpTo).Draw(t, "hosts")
		tried := map[[2]int]bool{}
		for _, round := range Rounds(soundCluster(n).Hosts) {
			accepts := map[int]bool{}
			for _, p := range round {
				if accepts[p.To] || tried[[2]int{p.From, p.To}] || p.From == p.To {
					t.Fatalf("%+v comes twice", p)
				}
				accepts[p.To] = true
				tried[[2]int{p.From, p.To}] = true
			}
		}
		if len(tried) != n*(min(n, AllPairsUpTo)-1) {
			t.Fatalf("%d hosts have %d paths", n, len(tried))
		}
	})
}

func TestEveryBrokenPairIsNamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := soundCluster(rapid.IntRange(2, 9).Draw(t, "hosts"))
		broken := rapid.SliceOfN(rapid.IntRange(0, len(c.Paths)-1), 0, 30).Draw(t, "broken")
		concerned := map[string]bool{}
		for _, i := range broken {
			p := &c.Paths[i]
			p.Trouble = "no answer"
			concerned[c.Hosts[p.From].Name] = true
			concerned[c.Hosts[p.To].Name] = true
		}
		named := map[string]bool{}
		for _, f := range Of(c) {
			for _, name := range f.Hosts {
				named[name] = true
				if !concerned[name] || f.Severity != Fault {
					t.Fatalf("%+v is wrong about %s", f, name)
				}
			}
		}
		for _, i := range broken {
			if p := c.Paths[i]; !named[c.Hosts[p.From].Name] && !named[c.Hosts[p.To].Name] {
				t.Fatalf("%+v is not reported", p)
			}
		}
	})
}

func TestSoundClusterHasNoFindings(t *testing.T) {
	expectFindings(t, Of(soundCluster(3)))
}

// Each case changes host n1 of three.
func TestFindingsAboutOneHost(t *testing.T) {
	wrongName := facts.Name{Name: "n0", Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.9")}}
	for _, c := range []struct {
		change func(*facts.Host)
		want   string
	}{
		{func(h *facts.Host) { h.Shm = facts.Room{Size: 1 << 30} }, "fault [n1] /dev/shm is full on n1"},
		{func(h *facts.Host) { h.Temp = facts.Room{Path: "/t", Size: 1} }, "fault [n1] The temp directory /t cannot"},
		{func(h *facts.Host) { h.Ranks = 3 }, "warning [n1] Oversubscribed: 3 ranks would share 2 cores (CPUs 0-1)"},
		{func(h *facts.Host) { h.Busy = []facts.Process{{Name: "cc", Pid: 7}} }, "warning [n1] On n1, cc (pid 7,"},
		{func(h *facts.Host) { h.Directory = "gone" }, "warning [n1] The working directory cannot be entered"},
		{func(h *facts.Host) { h.ReadOnly = true }, "note [n1] The working directory cannot be written"},
		{func(h *facts.Host) { h.Skew = -5 * time.Minute }, "warning [n1] The clock of n1 is 5 min behind"},
		{func(h *facts.Host) { h.Ptrace = "ptrace is refused" }, "warning [n1] On n1, ptrace is refused."},
		{func(h *facts.Host) { h.Limits[facts.Processes] = 9 }, "warning [n1] The limit on processes is only 9"},
		{func(h *facts.Host) { h.Interfaces[0].Up = false }, "fault [n1] On n1, the link eth0 (192.0.2.0/24) is down."},
		{func(h *facts.Host) { h.Interfaces[0].MTU = 9000 }, "fault [n1] MTU mismatch on eth0"},
		{
			func(h *facts.Host) { h.Limits[facts.Stack] = 8 << 20 },
			"warning [n1] The limit on stack size is 8 MiB on n1, but unlimited on n0 and n2.",
		},
		{
			func(h *facts.Host) { h.Env = map[string]string{openMPIInclude: "ib0"} },
			"fault [n1] There is no network interface for MPI",
		},
		{
			func(h *facts.Host) { h.Names = []facts.Name{wrongName} },
			"warning [n1] On n1, the name n0 resolves to 192.0.2.9",
		},
	} {
		cluster := soundCluster(3)
		c.change(&cluster.Hosts[1])
		expectFindings(t, Of(cluster), c.want)
	}
}

// Each case gives the state and the rate of the port of n0, n1 and n2, as sysfs has them.
func TestInfiniBandPorts(t *testing.T) {
	const active, slow = "4: ACTIVE at 100 Gb/sec (4X EDR)", "4: ACTIVE at 10 Gb/sec (4X SDR)"
	const down, noManager = "1: DOWN", "2: INIT"
	for _, c := range []struct{ ports, want []string }{
		{[]string{active, active, active}, nil},
		{[]string{active, down, active}, []string{"fault [n1] The InfiniBand port mlx5_0:1 is DOWN on n1."}},
		{[]string{down, down, down}, []string{"warning [n0 n1 n2] The InfiniBand port mlx5_0:1 is DOWN"}},
		{[]string{noManager, noManager, noManager}, []string{"fault [n0 n1 n2] The InfiniBand port mlx5_0:1 is INIT"}},
		{[]string{slow, active, active}, []string{"warning [n0] The InfiniBand port mlx5_0:1 runs at 10 Gb/sec"}},
		{[]string{active, active}, []string{"warning [n2] There is no RDMA device"}},
	} {
		cluster := soundCluster(3)
		for i, port := range c.ports {
			state, rate, _ := strings.Cut(port, " at ")
			cluster.Hosts[i].Ports = probe.Ports(fstest.MapFS{
				"sys/class/infiniband/mlx5_0/ports/1/state":      {Data: []byte(state + "\n")},
				"sys/class/infiniband/mlx5_0/ports/1/rate":       {Data: []byte(rate + "\n")},
				"sys/class/infiniband/mlx5_0/ports/1/link_layer": {Data: []byte("InfiniBand\n")},
			})
		}
		expectFindings(t, Of(cluster), c.want...)
	}
}

func TestPortsAreCalledByTheirNetwork(t *testing.T) {
	for _, c := range []struct{ linkLayer, driver, kind, fix string }{
		{"InfiniBand", "mlx5_core", "InfiniBand", "subnet manager"},
		{"Ethernet", "mlx5_core", "Ethernet RDMA", "Ethernet interface"},
		{"Unknown", "efa", "EFA", "fi_info"},
		{"InfiniBand", "hfi1", "Omni-Path", "fabric manager"},
		{"Unknown", "", "RDMA", "driver"},
	} {
		cluster := soundCluster(1)
		cluster.Hosts[0].Ports = probe.Ports(fstest.MapFS{
			"sys/class/infiniband/d/ports/1/state":      {Data: []byte("1: DOWN\n")},
			"sys/class/infiniband/d/ports/1/link_layer": {Data: []byte(c.linkLayer + "\n")},
			"sys/class/infiniband/d/device/uevent":      {Data: []byte("DRIVER=" + c.driver + "\nPCI_CLASS=20000\n")},
		})
		findings := Of(cluster)
		expectFindings(t, findings, "warning [n0] The "+c.kind+" port d:1 is DOWN")
		fix := findings[0].Fix
		if !strings.Contains(fix, c.fix) || c.kind != "InfiniBand" && strings.Contains(fix, "subnet manager") {
			t.Errorf("%s: got the fix %q", c.kind, fix)
		}
	}
}

func TestOnlyAddressThatClashesIsAFault(t *testing.T) {
	c := soundCluster(3)
	c.Hosts[1].Interfaces = c.Hosts[0].Interfaces
	expectFindings(t, Of(c), "fault [n0 n1] The same address, 192.0.2.0, is on eth0 of n0 and n1")
}

func TestBridgeIsAFaultOnlyIfTheUsersSettingsExposeIt(t *testing.T) {
	bridge := facts.Interface{Name: "docker0", Up: true, Addresses: []netip.Prefix{netip.MustParsePrefix("10.0.0.1/8")}}
	c := soundCluster(2)
	for i := range c.Hosts {
		c.Hosts[i].Interfaces = append(c.Hosts[i].Interfaces, bridge)
	}
	expectFindings(t, Of(c), "warning [n0 n1] The same address, 10.0.0.1, is on docker0")
	expectFindings(t, AtLaunch(c.Hosts))

	c.Hosts[0].Env = map[string]string{openMPIExclude: "lo"}
	expectFindings(t, AtLaunch(c.Hosts), "fault [n0] The same address is on docker0 of n0, and your settings let")
}

func TestSlowHostIsNamedInsteadOfItsPairs(t *testing.T) {
	c := soundCluster(4)
	for i := range c.Paths {
		p := &c.Paths[i]
		p.Latency, p.Bandwidth = 20*time.Microsecond, 1e9
		if touches(*p, 2) {
			p.Bandwidth = 5e6
		}
	}
	expectFindings(t, Of(c), "warning [n2] n2 is slow with all other hosts on eth0: a latency of 20 µs and "+
		"a bandwidth of 5.0 MB/s, where others have a latency of 20 µs and a bandwidth of 1000 MB/s.")
}

func TestStuckJobIsToldOnlyOfWhatMayStopMessages(t *testing.T) {
	c := soundCluster(2)
	c.Sampled = true
	c.Unreached = []facts.Unreached{{Name: "n9", Reason: "cannot reach\n  n9"}}
	expectFindings(t, OfStuckJob(c), "fault [n9] Cannot reach n9")
	expectFindings(t, Of(c), "fault [n9]", "note [] Above 65 hosts the pairs are sampled")
}

func filesOfBuild(build string) []facts.File {
	return []facts.File{
		{Role: facts.Program, Name: "app", Path: "/app", Build: "app" + build},
		{Role: facts.Library, Name: "libc", Path: "/libc", Build: "c" + build},
		{Role: facts.Library, Name: "libm", Path: "/libm", Build: "m" + build},
	}
}

func TestDifferentBuilds(t *testing.T) {
	hosts := soundCluster(3).Hosts
	hosts[0].Files = filesOfBuild("1")
	hosts[1].Files = filesOfBuild("2")
	hosts[2].Files = append(filesOfBuild("1"), facts.File{Role: facts.Library, Name: "libz", Trouble: "is missing"})
	expectFindings(t, Builds(hosts),
		"fault [n2] The library libz is missing on n2.",
		"fault [n1] The program /app is a different build on n1 (app2) from that on n0 and n2 (app1).",
		"warning [n1] These libraries are different builds on n1: libc and libm.")
}

func TestDifferencesThatHangComeFirst(t *testing.T) {
	was, is := soundCluster(1).Hosts, soundCluster(2).Hosts
	was[0].Env = map[string]string{"EDITOR": facts.Hidden, "UCX_TLS": "rc", "LD_LIBRARY_PATH": "/a"}
	was[0].Files = []facts.File{{Role: facts.MPILibrary, Name: "libmpi", Path: "/a/libmpi", Build: "1"}}
	for i := range is {
		is[i].Limits = facts.Limits{facts.FileSize: 1, facts.AddressSpace: 1, facts.LockedMemory: 1}
		is[i].CPUs = idset.Of(0)
		is[i].Files = []facts.File{{Role: facts.MPILibrary, Name: "libmpich", Path: "/b/libmpich", Build: "2"}}
	}
	expectFindings(t, Against(was, is),
		"warning [n0 n1] The limit on locked memory",
		"warning [n0 n1] The limit on address space",
		"note [n0 n1] The CPU mask",
		"warning [n0 n1] LD_LIBRARY_PATH is not set",
		"warning [n0 n1] The MPI library libmpich is /b/libmpich (2) on n0 and n1, and was /a/libmpi (1)",
		"warning [n0 n1] UCX_TLS is not set",
		"warning [n0 n1] The limit on file size",
		"note [n0 n1] Set in the saved check, but not on n0 and n1: EDITOR.")
	expectFindings(t, Against(is, is))
}
