package check

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// cards returns count GPUs of a model, of which the first are granted.
func cards(model string, count, granted int) facts.GPUs {
	gpus := facts.GPUs{}
	for i := range count {
		gpus = append(gpus, facts.GPU{Address: fmt.Sprintf("0000:0%d:00.0", i), Model: model, Granted: i < granted})
	}
	return gpus
}

func withGPUs(byHost ...facts.GPUs) *facts.Cluster {
	c := soundCluster(len(byHost))
	for i, gpus := range byHost {
		c.Hosts[i].GPUs = gpus
	}
	return c
}

func TestHostsWhoseGPUsDiffer(t *testing.T) {
	four, none := cards("T4", 4, 4), cards("", 0, 0)
	const differ = "The hosts' GPUs differ: "
	expectFindings(t, Of(withGPUs(cards("T4", 3, 3), four)),
		"warning [n0] "+differ+"n0 has 3 GPUs (T4), but n1 has 4 GPUs (T4).")
	expectFindings(t, Of(withGPUs(four, four, slices.Concat(cards("T4", 3, 3), cards("L4", 1, 1)), none)),
		"warning [n2] "+differ+"n2 has 4 GPUs (1 L4 and 3 T4), but n0 and n1 have 4 GPUs (T4).",
		"warning [n3] "+differ+"n3 has no GPU, but")
	expectFindings(t, Of(withGPUs(nil, four)), "warning [n0] The GPUs of n0 were not listed in time")
}

func TestGPUsThatDrawNoWarning(t *testing.T) {
	c := withGPUs(cards("", 0, 0), cards("T4", 4, 4), cards("T4", 4, 1))
	c.Hosts[0].Ranks = 0
	expectFindings(t, Of(c))
	expectFindings(t, Of(withGPUs(cards("", 0, 0), nil)))
}

func TestGPUsAgainstASavedCheck(t *testing.T) {
	against := func(was, is facts.GPUs) []Finding { return Against(withGPUs(was).Hosts, withGPUs(is).Hosts) }
	four := cards("T4", 4, 4)
	expectFindings(t, against(nil, four))
	expectFindings(t, against(four, nil))
	expectFindings(t, against(four, four))
	expectFindings(t, against(four, cards("T4", 4, 1)), "note [n0] The number of GPUs granted is 1 on n0, and was 4")
	expectFindings(t, against(four, four[1:]), "warning [n0] This check finds 3 GPUs (T4) on n0, "+
		"and the saved one found 4 GPUs (T4). There is no longer one at 0000:00:00.0.")
	expectFindings(t, against(four, four[:0]), "warning [n0] This check finds no GPU on n0")

	login := withGPUs(four[:0]).Hosts
	login[0].Name, login[0].Ranks = "login", 0
	expectFindings(t, Against(login, withGPUs(four).Hosts))
}

func TestOnlyCardsAreCounted(t *testing.T) {
	if gpus := GPUsOf(topo.Single()); gpus != nil {
		t.Errorf("without a search: %#v", gpus)
	}
	if gpus := GPUsOf(topo.Single().With(topo.Devices{})); gpus == nil {
		t.Error("a host that has no GPU seems not to have answered")
	}
	for want, gpus := range map[string][]topo.GPU{
		"2 GPUs (AMD MI300), 1": {
			{Address: "0000:00:02.0", Vendor: topo.Intel, Model: "device 46a6", Granted: true},
			{Address: "0000:01:00.0", Vendor: topo.AMD, Model: "MI300"},
			{Address: "0000:02:00.1", Vendor: topo.AMD, Model: "MI300", Granted: true},
			{Address: "0000:02:00.2", Vendor: topo.AMD, Model: "MI300"},
		},
		"1 GPU (NVIDIA A100), 1": {
			{Address: "0000:01:00.0", Vendor: topo.NVIDIA, Model: "NVIDIA A100"},
			{Address: "MIG-1", Vendor: topo.NVIDIA, Granted: true},
			{Address: "MIG-2", Vendor: topo.NVIDIA, Granted: true},
		},
	} {
		found := GPUsOf(topo.Single().With(topo.Devices{GPUs: gpus}))
		if got := fmt.Sprintf("%v, %d", found, found.Granted()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
