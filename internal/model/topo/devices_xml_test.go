package topo

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
)

func pciXML(address, kind, content string) string {
	const format = `<object type="PCIDev" pci_busid="%s" pci_type="%s [0000:0000] a1">%s</object>`
	return fmt.Sprintf(format, address, kind, content)
}

func infoXML(name, value string) string {
	return fmt.Sprintf(`<info name="%s" value="%s"/>`, name, value)
}

// describedDevices returns a machine with two sockets, whose devices are as a version of hwloc writes them.
func describedDevices(version int) string {
	network, fabric, gpu := "2", "3", "1"
	if version == 3 {
		network, fabric, gpu = "16", "48", "12"
	}
	device := func(name, kind, content string) string {
		return fmt.Sprintf(`<object type="OSDev" name="%s" osdev_type="%s">%s</object>`, name, kind, content)
	}
	socket := func(cpuset string, functions ...string) string {
		content := `<object type="Bridge"><object type="Bridge">` + strings.Join(functions, "") + `</object></object>`
		if version == 1 { // Devices hang below a NUMA node, which later versions make a leaf.
			return fmt.Sprintf(`<object type="NUMANode" cpuset="%s">%s</object>`, cpuset, content)
		}
		const format = `<object type="Package" cpuset="%s"><object type="NUMANode" cpuset="0xf"/>%s</object>`
		return fmt.Sprintf(format, cpuset, content)
	}
	nvml := device("nvml0", gpu, infoXML("GPUModel", "Tesla T4")+infoXML("NVIDIAUUID", "GPU-1"))
	return hwloc("", socket("0x3",
		pciXML("0000:C1:00.0", "0302 [10de:1eb8]", nvml+infoXML("PCIDevice", "TU104GL")),
		pciXML("0000:02:00.0", "0300 [1a03:2000]", infoXML("PCIDevice", "ASPEED")+device("card0", gpu, "")),
		pciXML("0000:03:00.0", "0200 [15b3:101d]",
			device("ens2", network, "")+device("mlx5_0", fabric, "")+device("ens3", network, "")),
	)+socket("0xc",
		pciXML("0000:41:00.0", "1200 [1002:74a1]", infoXML("PCIDevice", "MI300X")+device("rsmi4", gpu, "")),
		pciXML("0000:42:00.0", "0680 [10de:1ac2]", infoXML("PCIDevice", "NVSwitch")),
		pciXML("0000:43:00.0", "0200 [8086:1521]", device("eno1", network, "")),
		pciXML("0000:44:00.0", "0200 [1590:0371]", `<object type="OSDev" name="hsn0" subtype="Slingshot"/>`),
		pciXML("0000:45:00.0", "0380 [8086:0bd6]", ""),
	)+infoXML("GPUModel", "of no GPU"))
}

func parsed(t *testing.T, text string) *Machine {
	t.Helper()
	m, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestDevicesInEachVersionOfXML(t *testing.T) {
	for version := 1; version <= 3; version++ {
		expectDevices(t, parsed(t, describedDevices(version)).Only(idset.Of(0)).Devices,
			"0000:41:00.0 AMD MI300X [2-3] true 4",
			"0000:45:00.0 Intel device 0bd6 [2-3] true 0",
			"0000:c1:00.0 NVIDIA Tesla T4 [0-1] true 0 GPU-1",
			"0000:03:00.0 mlx5_0 [0-1] true", "0000:43:00.0 eno1 [2-3] false", "0000:44:00.0 hsn0 [2-3] true")
	}
}

func TestAGPUOutsideTheCpusetKeepsItsPlace(t *testing.T) {
	gpu := pciXML("0000:01:00.0", "0302 [10de:1eb8]", "")
	m := parsed(t, hwloc("", `<object type="Package" cpuset="0x0" complete_cpuset="0xf0">`+gpu+`</object>`))
	expectDevices(t, m.Devices, "0000:01:00.0 NVIDIA device 1eb8 [4-7] true 0")
}

func TestLimitsOnDescribedDevices(t *testing.T) {
	gpu, adapter := pciXML("0000:01:00.0", "0302 [10de:1eb8]", ""), pciXML("0000:02:00.0", "0200 [8086:1521]", "")
	m := parsed(t, hwloc("", strings.Repeat(adapter, MaxDevices+1)+gpu))
	if len(m.Adapters) != MaxDevices || len(m.GPUs) != 1 {
		t.Errorf("got %d adapters and %d GPUs", len(m.Adapters), len(m.GPUs))
	}
	for text, want := range map[string]string{
		strings.Repeat(gpu, MaxDevices+1):       "more than the limit",
		pciXML("first", "0302 [10de:1eb8]", ""): `"first" is not a PCI address`,
	} {
		if _, err := Parse(hwloc("", text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
