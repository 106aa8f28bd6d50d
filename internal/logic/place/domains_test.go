package place

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

func planOnOneHost(m *topo.Machine, ranks int, change func(*Request)) (*Plan, error) {
	hosts := &hostlist.List{Entries: []hostlist.Entry{{Host: hostlist.Host{Name: "a"}, Slots: ranks}}}
	r := Request{Apps: []App{{Count: ranks, Hosts: hosts}}}
	change(&r)
	return Place(r, cluster(Host{Name: "a", Machine: m}))
}

func TestDomainsAreGrantedAndApartWhileThereIsRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, ranks := drawMachine(t), rapid.IntRange(1, 9).Draw(t, "ranks")
		d := Domains{
			Level: oneOf(t, "level", topo.Core, topo.Thread, topo.Socket), Size: rapid.IntRange(1, 4).Draw(t, "size"),
			Order: oneOf(t, "order", Bunch, Spread, Scatter, Compact),
		}
		plan, err := planOnOneHost(m, ranks, func(r *Request) { r.Domains = &d })
		if err != nil {
			t.Fatal(err)
		}
		granted := m.Only(m.Granted)
		hasRoom := ranks*d.Size <= granted.Count(d.Level)
		var taken idset.Set
		for _, cpus := range plan.CPUs {
			isWrong := len(granted.Holding(cpus)[d.Level]) != d.Size || len(taken.Intersect(cpus)) > 0
			if len(cpus) == 0 || len(cpus.Without(m.Granted)) > 0 || hasRoom && isWrong {
				t.Fatalf("got %v on %+v", plan.CPUs, m)
			}
			taken = taken.Union(cpus)
		}
	})
}

func TestRanksGetTheirTasksCPUsIfTheHostHasThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, ranks := drawMachine(t), rapid.IntRange(2, 6).Draw(t, "ranks")
		size := TaskSize{CPUs: rapid.IntRange(1, 4).Draw(t, "each"), CPUsPerHost: oneOf(t, "all", 0, m.Granted.Len())}
		plan, err := planOnOneHost(m, ranks, func(r *Request) { r.TaskSize = size })
		if err != nil {
			t.Fatal(err)
		}
		var taken idset.Set
		for _, cpus := range plan.CPUs {
			if ranks*size.CPUs <= m.Granted.Len() && (cpus.Len() < size.CPUs || len(taken.Intersect(cpus)) > 0) {
				t.Fatalf("got %v on %+v", plan.CPUs, m)
			}
			taken = taken.Union(cpus)
		}
	})
}

// The input is a value of --cpu-bind, or else a line with the values of Intel's variables.
func FuzzPinning(f *testing.F) {
	for _, seed := range []string{
		"list:0-1:3", "mask:0x3,c", "depth", "numa", "omp:scatter  core 1 " +
			"spread", "[3,c]", " allcores:map=bunch", " 1,0-2",
	} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, text string, count uint8) {
		policy, err := ParseCPUBind(text, 1+int(count/16))
		if err != nil {
			values := map[string]string{}
			for i, value := range strings.SplitN(text, " ", 5) {
				values[[]string{pinDomain, pinList, pinCell, pinExcluded, pinOrder}[i]] = value
			}
			policy, err = ParsePinning(values, int(count/16))
		}
		m := machine(t, "package:2 core:2 pu:2").Grant(idset.Range(0, 6))
		plan, errPlace := planOnOneHost(m, 1+int(count%16), func(r *Request) { r.Policy = policy })
		if err != nil || errPlace != nil {
			return
		}
		for _, cpus := range plan.CPUs {
			if len(cpus.Without(m.Granted)) > 0 {
				t.Fatalf("got %v", plan.CPUs)
			}
		}
	})
}
