package place

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// withGPUs adds a GPU for each word of near, which lists the CPUs beside it. "?" is an unknown place.
func withGPUs(t rapid.TB, description, near string) *topo.Machine {
	m, devices := machine(t, description), topo.Devices{}
	for i, text := range strings.Fields(near) {
		cpus, _ := idset.Parse(text)
		gpu := topo.GPU{Address: fmt.Sprintf("0:%d:0.0", i), Vendor: topo.AMD, Near: cpus, Granted: true}
		for _, socket := range m.Holding(cpus)[topo.Socket] {
			gpu.Socket = m.Set(m.Objects[topo.Socket][socket])
		}
		devices.GPUs = append(devices.GPUs, gpu)
	}
	return m.With(devices)
}

// gpuMap returns a word "HOST GPUS@CPUS" for each rank.
func gpuMap(plan *Plan) string {
	var ranks []string
	for rank, gpus := range plan.GPUs {
		ranks = append(ranks, fmt.Sprintf("%c%v@%v", 'a'+plan.Hosts[rank], idset.Of(gpus...), plan.CPUs[rank]))
	}
	return strings.Join(ranks, " ")
}

// These follow the tables of the sites' manuals. sysfs gives only a GPU's NUMA node.
func polaris(t rapid.TB) *topo.Machine {
	return withGPUs(t, "package:1 numa:4 core:8", "24-31 16-23 8-15 0-7")
}

func frontier(t rapid.TB) *topo.Machine {
	return withGPUs(t, "package:1 numa:4 l3:2 core:8", "48-63 48-63 16-31 16-31 0-15 0-15 32-47 32-47")
}

func TestPlansWithGPUs(t *testing.T) {
	twoSockets := withGPUs(t, "package:2 numa:2 core:2", "2-3 2-3 4-5 6-7")
	for _, c := range []struct {
		name          string
		machine       *topo.Machine
		hosts         string
		ranks, each   int
		options       string
		want, warning string
	}{
		{"Polaris and Perlmutter", polaris(t), "a", 0, 1, "", "a3@0-7 a2@8-15 a1@16-23 a0@24-31", ""},
		{"Polaris by depth", polaris(t), "a", 4, 1, "mcore:8", "a3@0-7 a2@8-15 a1@16-23 a0@24-31", ""},
		{
			"Frontier", frontier(t), "a", 0, 1, "",
			"a4@0-7 a5@8-15 a2@16-23 a3@24-31 a6@32-39 a7@40-47 a0@48-55 a1@56-63", "",
		},
		{
			"LUMI's list of cores", frontier(t), "a", 8, 1, "buser:49,57,17,25,1,9,33,41",
			"a0@49 a1@57 a2@17 a3@25 a4@1 a5@9 a6@33 a7@41", "",
		},
		{"few ranks are spread", twoSockets, "a", 2, 1, "", "a0@2-3 a2@4-5", ""},
		{"two each", twoSockets, "a", 0, 2, "", "a0-1@2-3 a2-3@4-7", ""},
		{"all to one", twoSockets, "a", 1, 4, "", "a0-3@0-7", ""},
		{
			"three each, shared", polaris(t), "a", 2, 3, "",
			"a1-3@0-7,16-23 a0,2-3@8-15,24-31", "2 ranks on a share 4 GPUs",
		},
		{"hosts fill their GPUs", polaris(t), "a,b", 5, 1, "bnone", "a3@ a2@ a1@ a0@ b3@", ""},
		{"hosts share evenly", twoSockets, "a,b", 4, 4, "bnone", "a0-3@ a0-3@ b0-3@ b0-3@", "same on 1 more host"},
		{"by node", polaris(t), "a,b", 3, 1, "mnode bcore", "a3@0 b3@0 a2@8", ""},
		{"PE reaches further", polaris(t), "a", 1, 1, "mslot:PE=10", "a3@0-9", ""},
		{"by socket", twoSockets, "a", 2, 1, "msocket", "a0@0-3 a2@4-7", ""},
		{"near GPUs first", polaris(t).Grant(idset.Range(16, 31)), "a", 2, 1, "", "a1@16-23 a0@24-31", ""},
		{
			"no core is near", twoSockets.Grant(idset.Of(0, 1, 4, 6)), "a", 4, 1, "", "a0@0 a1@1 a2@4 a3@6",
			"rank 0 on a is not beside GPU 0 (CPU 2-3), because none of the CPUs beside it is the job's",
		},
		{
			"the cpuset hides the near cores", withGPUs(t, "package:2 numa:2 core:2", "6-7").Only(idset.Of(0, 1, 4)),
			"a", 1, 1, "", "a0@4", "it takes the nearest",
		},
		{"most near cores", polaris(t).Grant(idset.Range(7, 15)), "a", 1, 1, "", "a2@8-15", ""},
		{
			"the same NUMA node", withGPUs(t, "package:1 numa:2 core:2", "0 1 2 3").Grant(idset.Of(3)), "a", 1, 2, "",
			"a2-3@3", "",
		},
		{"cores run out first", polaris(t), "a,b", 3, 1, "mslot:PE=16", "a3@0-7,16-23 a2@8-15,24-31 b3@0-15", ""},
		{"bound elsewhere", polaris(t), "a", 2, 1, "mcore", "a3@0 a0@1", "the options for placement bind it elsewhere"},
		{"unknown places", withGPUs(t, "package:2 core:2", "? ?"), "a", 0, 1, "", "a0@0-1 a1@2-3", ""},
		{"by device", polaris(t), "a,b", 5, 0, "mdevice=gpu bcore", "a0@24 a1@16 a2@8 a3@0 b0@24", ""},
		{"by device across hosts", polaris(t), "a,b", 2, 0, "mDEV=GPU:span", "a0@24-31 b0@24-31", ""},
		{"interleaved", twoSockets, "a", 0, 0, "mdevice=gpu:interleave bcore", "a0@2 a2@4 a1@3 a3@6", ""},
		{"ppr", polaris(t), "a", 3, 0, "mppr:2:device=gpu", "a0@24-27 a0@28-31 a1@16-23", ""},
		{"shared", polaris(t), "a:3", 0, 0, "mdevice=gpu:ndev=2:shared bcore", "a0-1@16 a2-3@0 a0-1@17", ""},
	} {
		r := request(list(t, hostlist.File, c.hosts), "", App{Count: c.ranks})
		r.GPUsPerRank = c.each
		if err := r.apply(c.options, ""); err != nil {
			t.Fatal(err)
		}
		plan, err := Place(r, cluster(Host{Name: "a", Machine: c.machine}, Host{Name: "b", Machine: c.machine}))
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		warnings := strings.Join(plan.Warnings, "\n")
		if got := gpuMap(plan); got != c.want || !strings.Contains(warnings, c.warning) ||
			c.warning == "" && warnings != "" {
			t.Errorf("%s: got %s, want %s; the warnings are %q", c.name, got, c.want, warnings)
		}
	}
}

func TestGPUsAreFilledAcrossHydrasListsAndSeveralLists(t *testing.T) {
	hosts := cluster(Host{Name: "a", Machine: polaris(t)}, Host{Name: "b", Machine: polaris(t)})
	for name, apps := range map[string][]App{
		"Hydra": {{Count: 8, Hosts: list(t, hostlist.Hydra, "a:32,b:32")}},
		"MPMD":  {{Count: 3, Hosts: list(t, hostlist.File, "a,b")}, {Count: 5, Hosts: list(t, hostlist.File, "a,b")}},
	} {
		plan, err := Place(Request{Apps: apps, Policy: Policy{GPUsPerRank: 1}}, hosts)
		if err != nil || !slices.Equal(plan.Hosts, []int{0, 0, 0, 0, 1, 1, 1, 1}) {
			t.Errorf("%s: got %+v, %v", name, plan, err)
		}
	}
}

func TestRanksGetTheCPUsOfASchedulersTask(t *testing.T) {
	r := request(list(t, hostlist.File, "a"), "", App{Count: 2})
	r.GPUsPerRank, r.TaskSize.CPUs = 1, 8
	m := withGPUs(t, "package:2 core:16", "0-15 16-31").Grant(idset.Range(15, 30))
	plan, err := Place(r, cluster(Host{Name: "a", Machine: m}))
	if err != nil || plan.CPUs[0].Len() != 8 || plan.CPUs[1].Len() != 8 {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestRanksThatSeeAllGPUsAreBesideTheOneOfTheirLocalRank(t *testing.T) {
	r := request(list(t, hostlist.File, "a"), "", App{Count: 2})
	r.GPUsPerRank, r.GPUsByLocalRank = 1, true
	plan, err := Place(r, cluster(Host{Name: "a", Machine: polaris(t)}))
	if err != nil || gpuMap(plan) != "a0@24-31 a1@16-23" {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestRefusalsWithGPUs(t *testing.T) {
	narrowed := polaris(t)
	narrowed.GPUs[0].Granted, narrowed.Remark = false, "a variable says so"
	hosts := cluster(Host{Name: "a", Machine: polaris(t)}, flatHost(t, "b", 4, 1, 0),
		Host{Name: "c", Machine: narrowed})
	for _, c := range []struct {
		hosts         string
		ranks, each   int
		options, want string
	}{
		{"a,b", 5, 1, "", "the job asks for GPUs, and b has none"},
		{"b", 1, 1, "mppr:1:node", "b has none"},
		{"a", 1, 5, "", "each rank is to get 5 GPUs, and a has only 4"},
		{"c", 1, 4, "", "the job may use 3 of the 4 on c, because a variable says so"},
		{"a,c", 8, 0, "mdevice=gpu", "8 ranks do not fit on 7 GPUs; ask for at most 7"},
		{"a", 9, 0, "mppr:2:device=gpu", "ask for at most 8"},
		{"a:2", 3, 1, "", "3 ranks do not fit in 2 slots"},
		{"a", 1, 0, "mdevice=gpu bpackage", "a socket of a is wider than the CPUs beside GPU 0"},
		{"a", 4, 1, "m:PE=9", "no room on a for 4 ranks of 9 cores each"},
		{"a", 1, 1, "bl3cache", "a has no L3 cache"},
		{"a", 1, 0, "mdevice=network", "write device=gpu"},
		{"a", 1, 0, "mcore:ndev=2", "go only with a mapping by device"},
		{"a", 1, 0, "mdevice=gpu:interleave=node", "cannot be interleaved by"},
	} {
		r := request(list(t, hostlist.File, c.hosts), "", App{Count: c.ranks})
		r.GPUsPerRank = c.each
		err := r.apply(c.options, "")
		if err == nil {
			_, err = Place(r, hosts)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

// drawGPUs puts each beside some object of a random machine. The first is always granted.
func drawGPUs(t *rapid.T) *topo.Machine {
	m := drawMachine(t)
	for i := range rapid.IntRange(1, 6).Draw(t, "GPUs") {
		objects := m.Objects[oneOf(t, "level", topo.NUMA, topo.NUMA, topo.Socket, topo.Core, topo.Host)]
		near := oneOf(t, "place", m.Set(rapid.SampledFrom(objects).Draw(t, "object")), nil, idset.Of(999))
		isGranted := i == 0 || oneOf(t, "granted", true, true, false)
		m.GPUs = append(m.GPUs, topo.GPU{Vendor: topo.NVIDIA, Near: near, Granted: isGranted})
	}
	return m
}

// checkWithGPUs tries a property on one host, with one of some options.
func checkWithGPUs(t *testing.T, options []string, property func(*rapid.T, Request, *topo.Machine, *Plan)) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawGPUs(t)
		r := request(list(t, hostlist.File, "a"), "oversubscribe", App{Count: rapid.IntRange(1, 9).Draw(t, "ranks")})
		r.GPUsPerRank = rapid.IntRange(1, min(3, len(m.GrantedGPUs()))).Draw(t, "each")
		chosen := rapid.SampledFrom(options).Draw(t, "options")
		if err := r.apply(chosen, ""); err != nil {
			t.Fatal(err)
		}
		if plan, err := Place(r, cluster(Host{Name: "a", Machine: m})); err == nil {
			property(t, r, m, plan)
		} else if chosen == "" {
			t.Fatal(err)
		}
	})
}

func isNear(m *topo.Machine, gpu int, cpus idset.Set) bool {
	return m.GPUs[gpu].Near == nil || len(m.GPUs[gpu].Near.Intersect(cpus)) > 0
}

func gpuLoads(m *topo.Machine, plan *Plan) map[int]int {
	loads := map[int]int{}
	for _, gpu := range m.GrantedGPUs() {
		loads[gpu] = 0
	}
	for _, gpu := range slices.Concat(plan.GPUs...) {
		loads[gpu]++
	}
	return loads
}

func TestNoGPUIsGivenTwiceUnlessShared(t *testing.T) {
	options := []string{"", "", "bcore", "bnuma", "bnone", "m:PE=2", "msocket", "mcore bcore", "brr", "mdevice=gpu"}
	checkWithGPUs(t, options, func(t *rapid.T, r Request, m *topo.Machine, plan *Plan) {
		for rank, gpus := range plan.GPUs {
			if idset.Of(gpus...).Len() != r.GPUsPerRank || plan.CPUs[rank].Without(m.Granted) != nil {
				t.Fatalf("rank %d has GPUs %v and CPUs %v", rank, gpus, plan.CPUs[rank])
			}
		}
		loads := slices.Sorted(maps.Values(gpuLoads(m, plan)))
		least, most := loads[0], loads[len(loads)-1]
		mustShare := len(plan.GPUs)*r.GPUsPerRank > len(loads)
		isNoted := strings.Contains(strings.Join(plan.Warnings, ""), "To give each rank its own")
		if len(loads) != len(m.GrantedGPUs()) || most-least > 1 || most > 1 != mustShare || isNoted != mustShare {
			t.Fatalf("the GPUs have %v ranks in %s, with the warnings %q", loads, gpuMap(plan), plan.Warnings)
		}
	})
}

func TestNoGPUIsDistantWhileANearOneIsFree(t *testing.T) {
	checkWithGPUs(t, []string{"", "msocket", "mcore bcore"}, func(t *rapid.T, r Request, m *topo.Machine, plan *Plan) {
		for rank, gpus := range plan.GPUs {
			cpus := m.Granted
			if !r.bindsBesideGPUs() && plan.CPUs[rank] != nil {
				cpus = plan.CPUs[rank]
			}
			hasDistant := slices.ContainsFunc(gpus, func(gpu int) bool { return !isNear(m, gpu, cpus) })
			for gpu, load := range gpuLoads(m, plan) {
				if hasDistant && load == 0 && isNear(m, gpu, cpus) {
					t.Fatalf("GPU %d is free and beside rank %d in %s", gpu, rank, gpuMap(plan))
				}
			}
		}
	})
}

func TestRanksHaveCPUsOfTheirOwnBesideTheirGPUsOrANote(t *testing.T) {
	checkWithGPUs(t, []string{"", "bhwthread"}, func(t *rapid.T, _ Request, m *topo.Machine, plan *Plan) {
		if len(plan.CPUs) > m.Granted.Len() {
			return
		}
		var taken idset.Set
		isAnyDistant := false
		for rank, cpus := range plan.CPUs {
			isDistant := !slices.ContainsFunc(plan.GPUs[rank], func(gpu int) bool { return isNear(m, gpu, cpus) })
			if len(cpus) == 0 || len(plan.CPUs) <= len(m.Holding(m.Granted)[topo.Core]) &&
				taken.Intersect(cpus) != nil {
				t.Fatalf("rank %d has no CPUs of its own in %s", rank, gpuMap(plan))
			}
			taken, isAnyDistant = taken.Union(cpus), cmp.Or(isAnyDistant, isDistant)
		}
		if strings.Contains(strings.Join(plan.Warnings, ""), "is not beside") != isAnyDistant {
			t.Fatalf("%s has the warnings %q", gpuMap(plan), plan.Warnings)
		}
	})
}
