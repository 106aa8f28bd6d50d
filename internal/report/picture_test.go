package report

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/topo"
)

func machine(t *testing.T, description string) *topo.Machine {
	t.Helper()
	m, err := topo.Parse(description)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// samplePlan has two like hosts, a masked one whose rank is not bound, and an idle one.
func samplePlan(t *testing.T, name string) (*place.Plan, []place.Host) {
	const description = "package:2 core:2 pu:2"
	hosts := []place.Host{
		{Name: name, Machine: machine(t, description)}, {Name: "b", Machine: machine(t, description)},
		{Name: "c", Machine: machine(t, description).Grant(idset.Of(0, 1))}, {Name: "d", Machine: topo.Single()},
	}
	core, socket := idset.Of(0, 1), idset.Range(4, 7)
	cpus := []idset.Set{core, socket, core, socket, nil}
	return &place.Plan{Hosts: []int{0, 0, 1, 1, 2}, CPUs: cpus, AppSizes: []int{4, 1}}, hosts
}

func limitedMachine(t *testing.T) *topo.Machine {
	m := machine(t, "package:1 l3:1 core:3 pu:2").Grant(idset.Range(0, 4))
	m.Slow, m.Quota = idset.Of(4, 5), 2
	return m
}

func expectText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestPlanText(t *testing.T) {
	expectText(t, PlanText(samplePlan(t, "a")), `5 ranks on 3 hosts, and none on 1 more

a: ranks 0-1
2 sockets, 1 NUMA node, 4 cores, 8 hardware threads
The same, with their own ranks, on 1 more host: b
  socket 0
   core  0    1
   CPU   0-1  2-3
   rank [0  ] -
  socket 1
   core  2    3
   CPU   4-5  6-7
   rank [1       ]

c: rank 4, not bound
2 sockets, 1 NUMA node, 4 cores, 8 hardware threads; only CPUs 0-1 granted
  socket 0
   core  0    1
   CPU   0-1  2-3
   rank [4  ] x
  cores 2-3: no rank
`)
}

func TestMachineText(t *testing.T) {
	const title = "1 socket, 1 NUMA node, 3 cores, 6 hardware threads; only CPUs 0-4 granted; a CPU quota of 2 cores"
	expectText(t, MachineText(limitedMachine(t)), title+`

  socket 0
   core  0    1
   CPU   0-1  2-3
  socket 0, efficiency cores
   core  2
   CPU   4-5

It has 1 L3 cache.
`)
}

func TestAThousandHostsFold(t *testing.T) {
	m := machine(t, "package:2 core:16 pu:2")
	for kinds, want := range map[int]string{
		1:  "on 999 more hosts: n1, n2, n3, n4 and 995 more",
		10: "Not drawn: 400 more hosts, of 4 kinds",
	} {
		plan := &place.Plan{}
		var hosts []place.Host
		for host := range 1000 {
			hosts = append(hosts, place.Host{Name: fmt.Sprint("n", host), Machine: m})
			for _, core := range m.Objects[topo.Core][host%kinds:] {
				plan.Hosts = append(plan.Hosts, host)
				plan.CPUs = append(plan.CPUs, m.Set(core))
			}
		}
		text := PlanText(plan, hosts)
		lines := strings.Split(text, "\n")
		isTooWide := slices.ContainsFunc(lines, func(line string) bool { return len(line) > 80 })
		if !strings.Contains(text, want) || len(lines) > 25*min(kinds, maxPanels) || isTooWide {
			t.Errorf("%d kinds: want a short, narrow picture with %q; got\n%.5000s", kinds, want, text)
		}
	}
}

func expectJSON(t *testing.T, got, want string) {
	t.Helper()
	var gotValue, wantValue any
	err := errors.Join(json.Unmarshal([]byte(got), &gotValue), json.Unmarshal([]byte(want), &wantValue))
	if err != nil || !reflect.DeepEqual(gotValue, wantValue) {
		t.Errorf("got %s\nwant %s\nerror %v", got, want, err)
	}
}

func TestPlanJSON(t *testing.T) {
	var text strings.Builder
	plan, hosts := samplePlan(t, `"a\`)
	PlanJSON(&text, plan, hosts)
	expectJSON(t, text.String(), `{"format": 1, "ranks": [
		{"rank": 0, "host": "\"a\\", "cpus": "0-1", "bound": true, "app": 0},
		{"rank": 1, "host": "\"a\\", "cpus": "4-7", "bound": true, "app": 0},
		{"rank": 2, "host": "b", "cpus": "0-1", "bound": true, "app": 0},
		{"rank": 3, "host": "b", "cpus": "4-7", "bound": true, "app": 0},
		{"rank": 4, "host": "c", "cpus": "0-1", "bound": false, "app": 1}]}`)
}

func TestMachineJSON(t *testing.T) {
	expectJSON(t, MachineJSON(limitedMachine(t)), `{
		"format": 1, "cpus": "0-5", "granted": "0-4", "efficiency": "4-5", "quota": 2,
		"sockets": ["0-5"], "numa": ["0-5"], "l3": ["0-5"], "l2": [], "l1": [], "cores": ["0-1", "2-3", "4-5"],
		"gpus": [], "adapters": []}`)
}

func TestSVGIsWellFormed(t *testing.T) {
	const name = `</text><b a="&">`
	for source, want := range map[string][]string{
		PlanSVG(samplePlan(t, name)):  {name + ": ranks 0-1", "rank 1", "c: rank 4, not bound"},
		MachineSVG(limitedMachine(t)): {"core 2", "CPU 4-5", "socket 0, efficiency cores"},
	} {
		var image struct {
			XMLName xml.Name `xml:"http://www.w3.org/2000/svg svg"`
			Texts   []string `xml:"text"`
		}
		err := xml.Unmarshal([]byte(source), &image)
		isMissing := func(text string) bool { return !slices.Contains(image.Texts, text) }
		if err != nil || slices.ContainsFunc(want, isMissing) {
			t.Errorf("got %q, %v; want %q among them", image.Texts, err, want)
		}
	}
}

func TestNamesCannotSteerATerminal(t *testing.T) {
	if text := PlanText(samplePlan(t, "a\x1b[2J")); !strings.Contains(text, `a\x1b[2J: ranks`) {
		t.Errorf("got %q", text)
	}
}
