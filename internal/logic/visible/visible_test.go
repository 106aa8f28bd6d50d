package visible

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// host has four GPUs, a to d. Its traits are words.
func host(vendor topo.Vendor, traits string) (d topo.Devices) {
	has := func(trait string) bool { return strings.Contains(traits, trait) }
	for i, name := range []string{"a", "b", "c", "d"} {
		gpu := topo.GPU{Address: name, Vendor: vendor, Model: "big", Granted: i > 0 || !has("cgroup")}
		if !has("unnamed") {
			gpu.UUID = "GPU-" + name + name
		}
		if has("reversed") {
			gpu.Order = -i
		}
		if has("mixed") && i == 3 {
			gpu.Model = "small"
		}
		d.GPUs = append(d.GPUs, gpu)
	}
	return d
}

func environment(text string) map[string]string {
	env := map[string]string{}
	for entry := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

func TestGrant(t *testing.T) {
	const certainIntel = " ZE_ENABLE_PCI_ID_DEVICE_ORDER=1 ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE"
	for _, c := range []struct {
		vendor            topo.Vendor
		traits, env, want string
	}{
		{topo.NVIDIA, "", "", "a:GPU-aa b:GPU-bb c:GPU-cc d:GPU-dd"},
		{topo.NVIDIA, "cgroup", "", "b:GPU-bb c:GPU-cc d:GPU-dd"},
		{topo.NVIDIA, "cgroup", "CUDA_VISIBLE_DEVICES=0,1,2", "b:0 c:1 d:2"},
		{topo.NVIDIA, "cgroup unnamed", "", "b:0 c:1 d:2 CUDA_DEVICE_ORDER=PCI_BUS_ID"},
		{topo.NVIDIA, "", "CUDA_DEVICE_ORDER=PCI_BUS_ID", "a:0 b:1 c:2 d:3 CUDA_DEVICE_ORDER=PCI_BUS_ID"},
		{topo.NVIDIA, "", "CUDA_VISIBLE_DEVICES=3,1,3", "b:1 d:3"},
		{topo.NVIDIA, "", "CUDA_VISIBLE_DEVICES=2,7,1", "c:2"},
		{topo.NVIDIA, "", "CUDA_VISIBLE_DEVICES=GPU-C,GPU-bb", "b:GPU-bb c:GPU-C"},
		{topo.NVIDIA, "", "CUDA_VISIBLE_DEVICES=", ""},
		{topo.NVIDIA, "", "CUDA_VISIBLE_DEVICES=-1", ""},
		{topo.NVIDIA, "", "CUDA_VISIBLE_DEVICES=NoDevFiles", ""},
		{topo.NVIDIA, "", "CUDA_VISIBLE_DEVICES=MIG-x,MIG-y", "MIG-x:MIG-x MIG-y:MIG-y"},
		{topo.NVIDIA, "unnamed", "CUDA_VISIBLE_DEVICES=GPU-bb", "GPU-bb:GPU-bb"},
		{topo.NVIDIA, "mixed", "CUDA_VISIBLE_DEVICES=0,1", "0:0 1:1"},
		{topo.NVIDIA, "mixed", "CUDA_VISIBLE_DEVICES=0,1 CUDA_DEVICE_ORDER=PCI_BUS_ID", "a:0 b:1"},
		{topo.AMD, "", "", "a:GPU-aa b:GPU-bb c:GPU-cc d:GPU-dd"},
		{topo.AMD, "unnamed reversed", "", "a:3 b:2 c:1 d:0"},
		{topo.AMD, "", "ROCR_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=1", "d:3"},
		{topo.AMD, "", "ROCR_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES=2,3 GPU_DEVICE_ORDINAL=2,3", "c:2 d:3"},
		{topo.AMD, "unnamed", "HIP_VISIBLE_DEVICES=1,2", "b:1 c:2"},
		{topo.Intel, "", "", "a:0 b:1 c:2 d:3" + certainIntel},
		{topo.Intel, "mixed", "", ""},
		{topo.Intel, "", "ZE_FLAT_DEVICE_HIERARCHY=FLAT", ""},
		{topo.Intel, "", "ZE_AFFINITY_MASK=1,7", "1:1 7:7"},
		{topo.Intel, "", "ZE_AFFINITY_MASK=1,2.0" + certainIntel, "b:1 2.0:2.0"},
	} {
		choice := Grant(host(c.vendor, c.traits), environment(c.env))
		var got []string
		for _, number := range choice.GrantedGPUs() {
			got = append(got, choice.GPUs[number].Address+":"+choice.GPUs[number].Selector)
		}
		if text := strings.Join(append(got, choice.settings...), " "); text != c.want {
			t.Errorf("%s %s, %s: got %q, want %q", c.vendor, c.traits, c.env, text, c.want)
		}
		if got == nil && choice.Remark == "" {
			t.Errorf("%s %s, %s: no GPU is granted, and nothing says why", c.vendor, c.traits, c.env)
		}
	}
}

func TestVisibilities(t *testing.T) {
	choice := Grant(host(topo.AMD, "cgroup"), nil)
	const replaced = " [ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES GPU_DEVICE_ORDINAL]"
	for visibility, want := range map[jobinfo.GPUVisibility]string{
		jobinfo.OwnGPUs:      "[ROCR_VISIBLE_DEVICES=GPU-cc]" + replaced,
		jobinfo.OwnGPUsFirst: "[ROCR_VISIBLE_DEVICES=GPU-cc,GPU-bb,GPU-dd]" + replaced,
		jobinfo.AllGPUs:      "[] []",
	} {
		if got := fmt.Sprint(choice.ForRank([]int{2}, visibility), choice.Replaced(visibility)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// A rankrun that such a rank started would read the variables as the vendor's runtime does.
func TestARankSeesExactlyItsOwnGPUAndNoneOutsideTheGrant(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vendor := rapid.SampledFrom([]topo.Vendor{topo.NVIDIA, topo.AMD, topo.Intel}).Draw(t, "vendor")
		traits := rapid.SliceOfN(rapid.SampledFrom([]string{"cgroup", "unnamed", "reversed", "mixed"}), 0, 3)
		devices := host(vendor, strings.Join(traits.Draw(t, "traits"), " "))
		entry := rapid.OneOf(rapid.Map(rapid.IntRange(-1, 4), strconv.Itoa),
			rapid.StringMatching(`GPU-[a-e]|MIG-[ab]|.?`))
		join := func(entries []string) string { return strings.Join(entries, ",") }
		lists := rapid.Map(rapid.SliceOfN(entry, 0, 4), join)
		env := rapid.MapOf(rapid.SampledFrom([]string{cudaList, rocrList, hipList, zeList}), lists).Draw(t, "variables")
		choice := Grant(devices, env)
		for _, number := range choice.GrantedGPUs() {
			if number < len(devices.GPUs) && !devices.GPUs[number].Granted {
				t.Fatalf("GPU %d cannot be opened, and is granted", number)
			}
			own := Grant(devices, environment(strings.Join(choice.ForRank([]int{number}, jobinfo.OwnGPUs), " ")))
			var seen []string
			for _, n := range own.GrantedGPUs() {
				seen = append(seen, own.GPUs[n].Address)
			}
			if want := choice.GPUs[number].Address; !slices.Equal(seen, []string{want}) {
				t.Fatalf("a rank that was given %s sees %v", want, seen)
			}
		}
	})
}
