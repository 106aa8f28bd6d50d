package report

import (
	"encoding/json"
	"encoding/xml"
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

// sample has two like hosts, a masked one whose rank is not bound, and an idle one.
func sample(t *testing.T, name string) (*place.Plan, []place.Host) {
	const description = "package:2 core:2 pu:2"
	hosts := []place.Host{
		{Name: name, Machine: machine(t, description)}, {Name: "b", Machine: machine(t, description)},
		{Name: "c", Machine: machine(t, description).Grant(idset.Of(0, 1))}, {Name: "d", Machine: topo.Single()},
	}
	core, socket := idset.Of(0, 1), idset.Range(4, 7)
	return &place.Plan{Hosts: []int{0, 0, 1, 1, 2}, CPUs: []idset.Set{core, socket, core, socket, nil}, AppSizes: []int{4, 1}}, hosts
}

func limited(t *testing.T) *topo.Machine {
	m := machine(t, "package:1 l3:1 core:3 pu:2").Grant(idset.Range(0, 4))
	m.Slow, m.Quota = idset.Of(4, 5), 2
	return m
}

func TestPictures(t *testing.T) {
	for _, c := range [][2]string{{PlanText(sample(t, "a")), `5 ranks on 3 hosts, and none on 1 more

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
`}, {MachineText(limited(t)), `1 socket, 1 NUMA node, 3 cores, 6 hardware threads; only CPUs 0-4 granted; a CPU quota of 2 cores

  socket 0
   core  0    1
   CPU   0-1  2-3
  socket 0, efficiency cores
   core  2
   CPU   4-5

It has 1 L3 cache.
`}} {
		if c[0] != c[1] {
			t.Errorf("got\n%s\nwant\n%s", c[0], c[1])
		}
	}
}

func TestAThousandHostsFold(t *testing.T) {
	m := machine(t, "package:2 core:16 pu:2")
	for kinds, want := range map[int]string{1: "on 999 more hosts: n1, n2, n3, n4 and 995 more", 10: "Not drawn: 400 more hosts, of 4 kinds"} {
		plan := &place.Plan{}
		var hosts []place.Host
		for host := range 1000 {
			hosts = append(hosts, place.Host{Name: fmt.Sprint("n", host), Machine: m})
			for _, core := range m.Objects[topo.Core][host%kinds:] {
				plan.Hosts, plan.CPUs = append(plan.Hosts, host), append(plan.CPUs, m.Set(core))
			}
		}
		text := PlanText(plan, hosts)
		lines := strings.Split(text, "\n")
		if !strings.Contains(text, want) || len(lines) > 25*min(kinds, 6) || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 80 }) {
			t.Errorf("%d kinds: want a short, narrow picture with %q; got\n%.5000s", kinds, want, text)
		}
	}
}

func TestJSON(t *testing.T) {
	var text strings.Builder
	plan, hosts := sample(t, `"a\`)
	PlanJSON(&text, plan, hosts)
	for _, c := range [][2]string{
		{text.String(), `{"format": 1, "ranks": [
			{"rank": 0, "host": "\"a\\", "cpus": "0-1", "bound": true, "app": 0}, {"rank": 1, "host": "\"a\\", "cpus": "4-7", "bound": true, "app": 0},
			{"rank": 2, "host": "b", "cpus": "0-1", "bound": true, "app": 0}, {"rank": 3, "host": "b", "cpus": "4-7", "bound": true, "app": 0},
			{"rank": 4, "host": "c", "cpus": "0-1", "bound": false, "app": 1}]}`},
		{MachineJSON(limited(t)), `{"format": 1, "cpus": "0-5", "granted": "0-4", "efficiency": "4-5", "quota": 2,
			"sockets": ["0-5"], "numa": ["0-5"], "l3": ["0-5"], "l2": [], "l1": [], "cores": ["0-1", "2-3", "4-5"]}`},
	} {
		var values [2]any
		for i := range c {
			if err := json.Unmarshal([]byte(c[i]), &values[i]); err != nil {
				t.Fatalf("%s: %v", c[i], err)
			}
		}
		if !reflect.DeepEqual(values[0], values[1]) {
			t.Errorf("got %s\nwant %s", c[0], c[1])
		}
	}
}

func TestSVGIsWellFormed(t *testing.T) {
	const name = `</text><b a="&">`
	for source, want := range map[string][]string{
		PlanSVG(sample(t, name)): {name + ": ranks 0-1", "rank 1", "c: rank 4, not bound"},
		MachineSVG(limited(t)):   {"core 2", "CPU 4-5", "socket 0, efficiency cores"},
	} {
		var image struct {
			XMLName xml.Name `xml:"http://www.w3.org/2000/svg svg"`
			Texts   []string `xml:"text"`
		}
		err := xml.Unmarshal([]byte(source), &image)
		if err != nil || slices.ContainsFunc(want, func(text string) bool { return !slices.Contains(image.Texts, text) }) {
			t.Errorf("got %q, %v; want %q among them", image.Texts, err, want)
		}
	}
}

func TestNamesCannotSteerATerminal(t *testing.T) {
	if text := PlanText(sample(t, "a\x1b[2J")); !strings.Contains(text, `a\x1b[2J: ranks`) {
		t.Errorf("got %q", text)
	}
}
