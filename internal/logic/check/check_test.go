package check

import (
	"fmt"
	"net/netip"
	"regexp"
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

func cluster(n int) *facts.Cluster {
	c := &facts.Cluster{}
	for i := range n {
		address := netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 0, byte(i >> 8), byte(i)}), 16)
		c.Hosts = append(c.Hosts, facts.Host{Name: fmt.Sprint("n", i), Ranks: 2, Cores: 2, Basics: facts.Basics{
			Limits: facts.Limits{}, Interfaces: []facts.Interface{{Name: "eth0", Up: true, Carrier: true, MTU: 1500, Addresses: []netip.Prefix{address}}},
		}})
	}
	c.Paths = slices.Concat(Rounds(c.Hosts)...)
	return c
}

func outline(findings []Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Hosts, " ", f.Message))
	}
	return strings.Join(lines, "\n")
}

func TestRoundsPairEveryHostOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, pairs := rapid.IntRange(1, 2*AllPairsUpTo).Draw(t, "hosts"), map[[2]int]bool{}
		for _, round := range Rounds(cluster(n).Hosts) {
			called := map[int]bool{}
			for _, p := range round {
				if called[p.To] || pairs[[2]int{p.From, p.To}] || p.From == p.To {
					t.Fatalf("%+v comes twice", p)
				}
				called[p.To], pairs[[2]int{p.From, p.To}] = true, true
			}
		}
		if len(pairs) != n*(min(n, AllPairsUpTo)-1) {
			t.Fatalf("%d hosts have %d paths", n, len(pairs))
		}
	})
}

func TestEveryBrokenPairIsNamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, concerned, named := cluster(rapid.IntRange(2, 9).Draw(t, "hosts")), map[string]bool{}, map[string]bool{}
		broken := rapid.SliceOfN(rapid.IntRange(0, len(c.Paths)-1), 0, 30).Draw(t, "broken")
		for _, i := range broken {
			c.Paths[i].Trouble, concerned[c.Hosts[c.Paths[i].From].Name], concerned[c.Hosts[c.Paths[i].To].Name] = "no answer", true, true
		}
		for _, f := range Of(c) {
			for _, name := range f.Hosts {
				if named[name] = true; !concerned[name] || f.Severity != Fault {
					t.Fatalf("%+v is not so", f)
				}
			}
		}
		for _, i := range broken {
			if p := c.Paths[i]; !named[c.Hosts[p.From].Name] && !named[c.Hosts[p.To].Name] {
				t.Fatalf("%+v is not told", p)
			}
		}
	})
}

// infiniBand gives each host the port that a generated sysfs has, in one of the states.
func infiniBand(c *facts.Cluster, states ...string) {
	for i, both := range states {
		state, rate, _ := strings.Cut(both, " at ")
		c.Hosts[i].Ports = probe.Ports(fstest.MapFS{
			"sys/class/infiniband/mlx5_0/ports/1/state": {Data: []byte(state + "\n")}, "sys/class/infiniband/mlx5_0/ports/1/rate": {Data: []byte(rate + "\n")},
		})
	}
	c.TriedMPI = true
}

func TestFindings(t *testing.T) {
	const edr = "4: ACTIVE at 100 Gb/sec (4X EDR)"
	for want, change := range map[string]func(*facts.Cluster){
		`^fault \[n0 n1 n2\] .* is INIT on .*$`: func(c *facts.Cluster) { infiniBand(c, "2: INIT", "2: INIT", "2: INIT") },
		`^warning \[n0\] .* n1 resolves to 192.0.2.9.*$`: func(c *facts.Cluster) {
			c.Hosts[1].Hostname, c.Hosts[0].Names = "n1", []facts.Name{{Name: "n1", Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.9")}}}
		},
		`^$`: func(c *facts.Cluster) { infiniBand(c, edr, edr, edr) },
		`^fault \[n1\] .*mlx5_0:1 is DOWN on n1.$`:                                   func(c *facts.Cluster) { infiniBand(c, edr, "1: DOWN", edr) },
		`^warning \[n0 n1 n2\] .* is DOWN on n0, n1 and n2.$`:                        func(c *facts.Cluster) { infiniBand(c, "1: DOWN", "1: DOWN", "1: DOWN") },
		`^warning \[n0\] .* runs at 10 Gb/sec .*$`:                                   func(c *facts.Cluster) { infiniBand(c, "4: ACTIVE at 10 Gb/sec (4X SDR)", edr, edr) },
		`^warning \[n2\] There is no RDMA device.*$`:                                 func(c *facts.Cluster) { infiniBand(c, edr, edr) },
		`^warning \[n1\] .* is 5 min behind.*$`:                                      func(c *facts.Cluster) { c.Hosts[1].Skew = -5 * time.Minute },
		`^warning \[n2\] .* stack size is 8 MiB on n2, but unlimited on n0 and n1.$`: func(c *facts.Cluster) { c.Hosts[2].Limits[facts.Stack] = 8 << 20 },
		`^fault \[n0 n1\] The same address.*$`:                                       func(c *facts.Cluster) { c.Hosts[1].Interfaces = c.Hosts[0].Interfaces },
		`^fault \[n0\] There is no network interface.*$`:                             func(c *facts.Cluster) { c.Hosts[0].Env = map[string]string{"OMPI_MCA_btl_tcp_if_include": "ib0"} },
		`^note \[\] Above 65 hosts the pairs are sampled.*$`:                         func(c *facts.Cluster) { c.Sampled = true },
		`^warning \[n0\] On n0, ptrace is refused.$`:                                 func(c *facts.Cluster) { c.Hosts[0].Ptrace = "ptrace is refused" },
	} {
		c := cluster(3)
		if change(c); !regexp.MustCompile(want).MatchString(outline(Of(c))) {
			t.Errorf("want %s, got: %s", want, outline(Of(c)))
		}
	}
}

func TestDifferencesThatHangComeFirst(t *testing.T) {
	was, is := cluster(1).Hosts, cluster(2).Hosts
	was[0].Env = map[string]string{"EDITOR": facts.Hidden, "UCX_TLS": "rc", "LD_LIBRARY_PATH": "/a"}
	for i := range is {
		is[i].Limits, is[i].CPUs = facts.Limits{facts.FileSize: 1, facts.AddressSpace: 1, facts.Stack: 1, facts.Descriptors: 1, facts.LockedMemory: 1}, idset.Of(0)
	}
	want := `(?s)^warning \[n0 n1\] The limit on locked memory.*descriptors.*stack.*address space.*CPU mask.*LD_LIBRARY_PATH.*UCX_TLS.*file size.*EDITOR.$`
	if got := outline(Against(was, is)); !regexp.MustCompile(want).MatchString(got) || Against(is, is) != nil {
		t.Error(got)
	}
}
