package rankenv

import (
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

func TestTorchVariables(t *testing.T) {
	machine, err := topo.Parse("pack:1 core:4 pu:2")
	if err != nil {
		t.Fatal(err)
	}
	all, half := idset.Range(0, 7), idset.Range(0, 3)
	for _, c := range []struct {
		given string
		cpus  []idset.Set // for each rank
		want  string      // of the first
	}{
		{"RANK=9 MASTER_PORT=9 TORCHELASTIC_ERROR_FILE=f", []idset.Set{nil}, "RANK=0 MASTER_PORT=7 " +
			"TORCHELASTIC_ERROR_FILE= OMP_NUM_THREADS= GROUP_RANK=1 GLOO_SOCKET_IFNAME=ib0 " + asyncErrors + "=1"},
		{"", []idset.Set{nil, nil}, "OMP_NUM_THREADS=1 LOCAL_WORLD_SIZE=2"},
		{"", []idset.Set{all}, "OMP_NUM_THREADS=4"},
		{"", []idset.Set{all, all}, "OMP_NUM_THREADS=2"},
		{"", []idset.Set{half, all.Without(half)}, "OMP_NUM_THREADS=2"},
		{"OMP_NUM_THREADS=3 GLOO_SOCKET_IFNAME=eth1 " + oldAsyncErrors + "=0", []idset.Set{all},
			"OMP_NUM_THREADS=3 GLOO_SOCKET_IFNAME=eth1 " + asyncErrors + "="},
	} {
		launch := &msg.Launch{Topology: machine, HostID: 2}
		launch.Torch = &msg.Torch{Port: 7, GlooInterfaces: map[int]string{2: "ib0"}}
		launch.World.Layout.HostIDs = []int{5, 2}
		for rank, cpus := range c.cpus {
			launch.Ranks = append(launch.Ranks, jobinfo.Assignment{Rank: rank, CPUs: cpus})
		}
		env := Parse(strings.Fields(c.given))
		own := ForTorch(env, launch, "secret").ForRank(launch.Ranks[0])
		got := Parse(slices.Concat(own, env.List())) // so that what is left in env would win
		for name, want := range Parse(strings.Fields(c.want)) {
			if got[name] != want {
				t.Errorf("given %q and the CPUs %v: %s is %q", c.given, c.cpus, name, got[name])
			}
		}
	}
}
