package cores

import (
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/topo"
)

func TestDevicesEndARanksLine(t *testing.T) {
	first, second, third := idset.Of(0, 1), idset.Of(2, 3), idset.Of(4, 5)
	ethernet := topo.Adapter{Address: "0000:04:00.0", Name: "eth0", Near: first}
	devices := topo.Devices{
		GPUs: []topo.GPU{
			{Address: "0000:01:00.0", Vendor: topo.AMD, Near: first, Granted: true},
			{Address: "0000:02:00.0", Vendor: topo.AMD, Near: second, Granted: true},
			{Address: "0000:03:00.0", Vendor: topo.AMD, Near: third},
		},
		Adapters: []topo.Adapter{ethernet, {Address: "0000:05:00.0", Name: "cxi\n0", Near: first, IsFabric: true}},
	}
	untraced := topo.Devices{GPUs: []topo.GPU{{Address: "MIG-1", Vendor: topo.NVIDIA, Granted: true}}}
	for _, c := range []struct {
		devices topo.Devices
		cpus    idset.Set
		own     []int
		want    string
	}{
		{topo.Devices{Adapters: []topo.Adapter{ethernet}}, first, nil, ""},
		{devices, first, nil, "; beside GPU 0 and cxi 0"},
		{devices, third, nil, "; distant from all of the job's GPUs"},
		{devices, second, []int{1}, "; has GPU 1 (0000:02:00.0)"},
		{devices, first, []int{0, 1}, "; has GPU 0 (0000:01:00.0), GPU 1 (0000:02:00.0, distant); beside cxi 0"},
		{untraced, first, nil, ""},
		{untraced, first, []int{0}, "; has GPU 0 (MIG-1)"},
	} {
		if got := describeDevices(c.devices, c.cpus, c.own); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
