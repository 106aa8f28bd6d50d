package report

import (
	"encoding/json"
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// gpuMachine has two GPUs beside its second socket, one beside its first that is not granted, and two adapters.
func gpuMachine(t *testing.T) *topo.Machine {
	gpu := func(address string, near idset.Set, isGranted bool) topo.GPU {
		return topo.GPU{Address: address, Vendor: topo.NVIDIA, Model: "Tesla T4", Near: near, Granted: isGranted}
	}
	first, second := idset.Of(0, 1), idset.Of(2, 3)
	return machine(t, "package:2 core:2 pu:1").With(topo.Devices{
		GPUs: []topo.GPU{
			gpu("0000:01:00.0", second, true), gpu("0000:02:00.0", second, true), gpu("0000:81:00.0", first, false),
		},
		Adapters: []topo.Adapter{
			{Address: "0000:03:00.0", Name: "mlx5_0", Near: second, IsFabric: true},
			{Address: "0000:82:00.0", Name: "eth0", Near: first},
		},
		Remark: `CUDA_VISIBLE_DEVICES is "0,1"`,
	})
}

// gpuPlan puts a rank on each socket of each machine. gpus is by rank.
func gpuPlan(gpus [][]int, machines ...*topo.Machine) (*place.Plan, []place.Host) {
	plan := &place.Plan{GPUs: gpus, AppSizes: []int{2 * len(machines)}}
	var hosts []place.Host
	for i, m := range machines {
		hosts = append(hosts, place.Host{Name: string(rune('a' + i)), Machine: m})
		plan.Hosts = append(plan.Hosts, i, i)
		plan.CPUs = append(plan.CPUs, idset.Of(0, 1), idset.Of(2, 3))
	}
	return plan, hosts
}

func TestPlanShowsWhoHasWhichGPU(t *testing.T) {
	expectText(t, PlanText(gpuPlan([][]int{{0}, {1}}, gpuMachine(t))), `2 ranks on 1 host

a: ranks 0-1
2 sockets, 1 NUMA node, 4 cores, 4 hardware threads, 3 GPUs
  socket 0
   core  0   1
   CPU   0   1
   rank [0     ]
   GPU 2 [not granted]      NVIDIA Tesla T4 (0000:81:00.0), beside cores 0-1
  socket 1
   core  2   3
   CPU   2   3
   rank [1     ]
   GPU 0 [rank 0, distant]  NVIDIA Tesla T4 (0000:01:00.0), beside cores 2-3
   GPU 1 [rank 1]           NVIDIA Tesla T4 (0000:02:00.0), beside cores 2-3
   adapter                  mlx5_0 (0000:03:00.0), beside cores 2-3
Distant: rank 0 has a GPU that is beside none of its cores.
Not granted: GPU 2, because CUDA_VISIBLE_DEVICES is "0,1".
`)
	expectParts(t, PlanText(gpuPlan([][]int{{0}, {0}}, gpuMachine(t))), "GPU 0 [ranks 0-1; 0 distant]")
}

func TestIdleCoresKeepTheirDevices(t *testing.T) {
	plan, hosts := gpuPlan([][]int{{0}, {1}}, gpuMachine(t))
	plan.CPUs[1] = plan.CPUs[0]
	expectParts(t, PlanText(plan, hosts), "cores 2-3: no rank\n   GPU 0 [rank 0, distant]", "ranks 0-1 have GPUs")
}

func TestDevicesThatBelongToNoBand(t *testing.T) {
	m := gpuMachine(t)
	m.GPUs[0].Near, m.GPUs[1].Near, m.GPUs[2].Near = nil, idset.Range(0, 99), idset.Range(64, 99)
	m.GPUs = append(m.GPUs, topo.GPU{Address: "MIG-1", Vendor: topo.NVIDIA, Model: "part of a GPU", Granted: true})
	expectParts(t, MachineText(m), "threads, 3 GPUs\n", "eth0 (0000:82:00.0), beside cores 0-1", `
  whole host
   GPU 0                NVIDIA Tesla T4 (0000:01:00.0), not known to be beside any core
   GPU 1                NVIDIA Tesla T4 (0000:02:00.0), beside all cores
   GPU 2 [not granted]  NVIDIA Tesla T4 (0000:81:00.0), beside none of these cores
   GPU 3                part of a GPU (MIG-1), not known to be beside any core
`)
	if text := PlanText(gpuPlan([][]int{{0}, {1, 3}}, m)); strings.Contains(text, "istant") {
		t.Errorf("got\n%s", text)
	}
}

func TestHostsAreMergedOnlyIfTheirGPUsAreAlike(t *testing.T) {
	same := [][]int{{0}, {1}, {0}, {1}}
	for name, c := range map[string]struct {
		gpus     [][]int
		change   func(m *topo.Machine)
		isMerged bool
	}{
		"UUID":     {same, func(m *topo.Machine) { m.GPUs[0].UUID = "GPU-1" }, true},
		"Ethernet": {same, func(m *topo.Machine) { m.Adapters[1].Name = "eno1" }, true},
		"model":    {same, func(m *topo.Machine) { m.GPUs[0].Model = "A100" }, false},
		"number":   {same, func(m *topo.Machine) { m.GPUs = m.GPUs[:2] }, false},
		"grant":    {same, func(m *topo.Machine) { m.GPUs[2].Granted = true }, false},
		"ranks":    {[][]int{{0}, {1}, {1}, {0}}, func(*topo.Machine) {}, false},
	} {
		other := gpuMachine(t)
		c.change(other)
		if text := PlanText(gpuPlan(c.gpus, gpuMachine(t), other)); strings.Contains(text, "The same") != c.isMerged {
			t.Errorf("%s: got\n%s", name, text)
		}
	}
}

func TestEthernetDoesNotChangeAPlan(t *testing.T) {
	plain := machine(t, "package:2 core:2 pu:1")
	wired := plain.With(topo.Devices{Adapters: []topo.Adapter{{Address: "0000:82:00.0", Name: "eth0"}}})
	expectText(t, PlanText(gpuPlan(nil, wired, plain)), PlanText(gpuPlan(nil, plain, plain)))
	expectText(t, PlanSVG(gpuPlan(nil, wired, plain)), PlanSVG(gpuPlan(nil, plain, plain)))
}

func TestNamesOfDevicesStayText(t *testing.T) {
	const name, shown = "</text><b a=\"&\">\x1b[2J\nx", `</text><b a="&">\x1b[2J x`
	m := gpuMachine(t)
	m.GPUs[0].Model, m.GPUs[1].Address, m.Adapters[0].Name = name, name, name
	plan, hosts := gpuPlan([][]int{{0}, {1}}, m)
	var image struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(PlanSVG(plan, hosts)), &image); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{PlanText(plan, hosts), strings.Join(image.Texts, "\n")} {
		if strings.Count(text, shown) != 3 || !slices.Contains(image.Texts, "GPU 0 [rank 0, distant]") {
			t.Errorf("got\n%s", text)
		}
	}
	var text strings.Builder
	PlanJSON(&text, plan, hosts)
	if !json.Valid([]byte(text.String())) {
		t.Errorf("got %s", text.String())
	}
}

func TestGPUsInJSON(t *testing.T) {
	m := gpuMachine(t)
	var text strings.Builder
	plan, hosts := gpuPlan([][]int{{1, 0}, nil}, m)
	PlanJSON(&text, plan, hosts)
	expectJSON(t, text.String(), `{"format": 1, "ranks": [
		{"rank": 0, "host": "a", "cpus": "0-1", "bound": true, "app": 0, "gpus": ["0000:02:00.0", "0000:01:00.0"]},
		{"rank": 1, "host": "a", "cpus": "2-3", "bound": true, "app": 0, "gpus": []}]}`)
	expectParts(t, MachineJSON(m),
		`{"address":"0000:81:00.0","vendor":"NVIDIA","model":"Tesla T4","cpus":"0-1","granted":false}]`,
		`"adapters":[{"address":"0000:03:00.0","name":"mlx5_0","cpus":"2-3","fabric":true},`)
}
