package topo

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"
)

// A deviceTree is the files of a host's drivers, in their formats.
type deviceTree fstest.MapFS

func (d deviceTree) write(name, text string) { d[name] = &fstest.MapFile{Data: []byte(text)} }

// function adds a PCI function. Each of files is a name below it, which "=" and its text may follow.
func (d deviceTree) function(address string, class, vendor, device int, near string, files ...string) {
	ids := fmt.Sprintf("class=0x%04x00 vendor=0x%04x device=0x%04x local_cpulist=%s", class, vendor, device, near)
	for _, file := range append(strings.Fields(ids), files...) {
		name, text, _ := strings.Cut(file, "=")
		d.write(pciDirectory+address+"/"+name, text+"\n")
	}
}

func (d deviceTree) nvidia(address, near, model string, minor int, rest string) {
	d.function(address, 0x0302, 0x10de, 0x20b0, near)
	const format = "Model: \t\t %s\nIRQ:   \t\t 18\nBus Location: \t %s\nDevice Minor: \t %d\n%s"
	d.write(nvidiaDirectory+address+"/information", fmt.Sprintf(format, model, address, minor, rest))
}

func (d deviceTree) kfdNode(node, location, minor int, id uint64) {
	const format = "cpu_cores_count 0\nsimd_count 440\nlocation_id %d\ndomain 0\ndrm_render_minor %d\nunique_id %d\n"
	d.write(fmt.Sprint(kfdDirectory, node, "/properties"), fmt.Sprintf(format, location, minor, id))
}

// deniedNode adds a node whose properties cannot be read.
func (d deviceTree) deniedNode(node int) {
	d[fmt.Sprint(kfdDirectory, node, "/properties")] = &fstest.MapFile{Mode: fs.ModeDir}
}

func (d deviceTree) discover(denied ...string) Devices {
	return DiscoverDevices(fstest.MapFS(d), func(file string) error {
		if slices.Contains(denied, file) {
			return fs.ErrPermission
		}
		return nil
	})
}

// expectDevices takes a line for each GPU, then one for each adapter, and then any remark.
func expectDevices(t *testing.T, d Devices, want ...string) {
	t.Helper()
	var got []string
	for _, g := range d.GPUs {
		got = append(got, fmt.Sprintf("%s %s [%v] %v %d %s %s", g.Address, g.Title(), g.Near, g.Granted, g.Order,
			g.File, g.UUID))
	}
	for _, a := range d.Adapters {
		got = append(got, fmt.Sprintf("%s %s [%v] %v", a.Address, a.Name, a.Near, a.IsFabric))
	}
	words := func(lines []string) []string { return strings.Fields(strings.Join(lines, " ")) }
	if got = append(got, d.Remark); !slices.Equal(words(got), words(want)) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestNVIDIAsGPUs(t *testing.T) {
	d := deviceTree{}
	d.nvidia("0000:c1:00.0", "0-3", "NVIDIA A100", 0, "GPU UUID: \t GPU-ab12\nGPU Excluded:\t No\n")
	d.nvidia("0000:07:00.0", "4-7", "Tesla T4", 1, "GPU UUID: \t GPU-????????-????\n")
	d.nvidia("10000:01:00.0", "", "Unknown", 2, "")
	d.nvidia("0000:08:00.0", "4-7", "Tesla T4", 3, "GPU Excluded:\t Yes\n")
	d.function("0000:09:00.0", 0x0302, 0x10de, 0x20b0, "4-7") // It has no driver.
	expectDevices(t, d.discover("/dev/nvidia1", "/dev/nvidia2"),
		"0000:07:00.0 NVIDIA Tesla T4 [4-7] false 0 /dev/nvidia1",
		"0000:c1:00.0 NVIDIA A100 [0-3] true 0 /dev/nvidia0 GPU-ab12",
		"10000:01:00.0 NVIDIA device 20b0 [] false 0 /dev/nvidia2",
		"the job may not open /dev/nvidia1 and /dev/nvidia2")
}

func TestAMDsGPUs(t *testing.T) {
	d := deviceTree{}
	d.write(kfdDirectory+"0/properties", "cpu_cores_count 64\nsimd_count 0\n")
	d.function("0000:c1:00.0", 0x1200, 0x1002, 0x74a1, "0-3", "product_name=MI300X", "drm/renderD128/dev")
	d.function("0000:c1:00.1", 0x0403, 0x1002, 0xab38, "9") // The card's audio has the number of a partition.
	d.kfdNode(9, 0xc100, 128, 0xabc)
	d.kfdNode(10, 0xc101, 129, 0)
	d.function("0000:05:02.3", 0x0380, 0x1002, 0x7410, "4-7", "drm/renderD130/dev")
	d.kfdNode(11, 0x0513, 130, 0)
	d.function("0000:d1:00.0", 0x1200, 0x1002, 0x74a1, "4-7", "product_name=MI300X", "drm/renderD131/dev")
	listed := []string{
		"0000:05:02.3 AMD device 7410 [4-7] true 11 /dev/dri/renderD130",
		"0000:c1:00.0 AMD MI300X [0-3] true 9 /dev/dri/renderD128 GPU-0000000000000abc",
		"0000:c1:00.1 AMD MI300X [0-3] true 10 /dev/dri/renderD129",
	}
	expectDevices(t, d.discover(), listed...)

	d.deniedNode(12)
	denied := "0000:d1:00.0 AMD MI300X [4-7] false 0 /dev/dri/renderD131 the job may not open /dev/dri/renderD131"
	expectDevices(t, d.discover(), append(listed, denied)...)
	d.deniedNode(9) // The card is still listed, through its other partition.
	expectDevices(t, d.discover(), listed[0], listed[2], denied)
}

func TestIntelsGPUsAndDisplayChips(t *testing.T) {
	d := deviceTree{}
	d.function("0000:18:00.0", 0x0380, 0x8086, 0x0bd6, "0-3", "drm/card1/dev", "drm/renderD128/dev")
	d.function("0000:19:00.0", 0x0380, 0x8086, 0x0bd6, "0-3") // It has no driver.
	d.deniedNode(1)
	for i, ids := range [][2]int{{0x1a03, 0x2000}, {0x102b, 0x0534}, {0x1002, 0x515e}, {0x1234, 0x1111}} {
		d.function(fmt.Sprintf("0000:0%d:00.0", i), 0x0300, ids[0], ids[1], "0-3", "drm/renderD129/dev")
	}
	expectDevices(t, d.discover(), "0000:18:00.0 Intel device 0bd6 [0-3] true 0 /dev/dri/renderD128")
}

func TestAdapters(t *testing.T) {
	d := deviceTree{}
	d.function("0000:01:00.0", 0x0200, 0x8086, 0x1521, "0-3", "net/eno1/mtu")
	d.function("0000:02:00.0", 0x0200, 0x15b3, 0x101d, "0-3", "net/ens2/mtu", "infiniband/mlx5_0/node_type")
	d.function("0000:02:00.2", 0x0200, 0x15b3, 0x101e, "0-3", "net/ens2v0/mtu", "physfn/class=0x020000")
	d.function("0000:03:00.0", 0x0207, 0x15b3, 0x101b, "4-7")
	d.function("0000:04:00.0", 0x0200, 0x1590, 0x0371, "4-7", "net/hsn0/mtu", "cxi/cxi0/dev")
	d.function("0000:05:00.0", 0x0200, 0x1af4, 0x1041, "0-7", "virtio1/net/eth0/mtu")
	d.function("0000:06:00.0", 0x0108, 0x144d, 0xa808, "0-3")
	expectDevices(t, d.discover(),
		"0000:01:00.0 eno1 [0-3] false", "0000:02:00.0 mlx5_0 [0-3] true", "0000:03:00.0 [4-7] true",
		"0000:04:00.0 cxi0 [4-7] true", "0000:05:00.0 eth0 [0-7] false")
	expectDevices(t, deviceTree{}.discover())
}

func expectSoundDevices(t rapid.TB, d Devices) {
	sorted := Devices{GPUs: slices.Clone(d.GPUs)}
	sorted.sort()
	for i, gpu := range d.GPUs {
		if i >= MaxDevices || !gpu.IsTraced() || gpu.Address != sorted.GPUs[i].Address ||
			strings.ContainsAny(gpu.Title(), "\n\t\x1b") {
			t.Fatalf("the GPUs are %+v", d.GPUs)
		}
	}
}

// Whichever GPUs a job is denied, it finds them all, and at the same places as hwloc's XML of the host gives.
func TestBothSourcesFindEveryGPU(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, isAMD := deviceTree{}, rapid.Bool().Draw(t, "is AMD")
		var described string
		var denied []string
		for i, bus := range rapid.SliceOfNDistinct(rapid.IntRange(1, 255), 0, 16, rapid.ID).Draw(t, "buses") {
			address, cpu := fmt.Sprintf("0000:%02x:00.0", bus), rapid.IntRange(0, 3).Draw(t, "CPU")
			file, kind := fmt.Sprint("/dev/nvidia", i), "0302 [10de:20b0]"
			isDenied := rapid.Bool().Draw(t, "is denied")
			if isAMD {
				file, kind = fmt.Sprint("/dev/dri/renderD", 128+i), "0380 [1002:7408]"
				d.function(address, 0x0380, 0x1002, 0x7408, fmt.Sprint(cpu), fmt.Sprint("drm/renderD", 128+i, "/dev"))
				d.kfdNode(i, bus<<8, 128+i, 0)
			} else {
				d.nvidia(address, fmt.Sprint(cpu), "Unknown", i, "")
			}
			if isDenied {
				denied = append(denied, file)
			}
			if isDenied && isAMD {
				d.deniedNode(i)
			}
			described += fmt.Sprintf(`<object type="Group" cpuset="%#x">%s</object>`, 1<<cpu, pciXML(address, kind, ""))
		}
		found := d.discover(denied...)
		expectSoundDevices(t, found)
		m, err := Parse(hwloc("", described))
		if err != nil || !slices.EqualFunc(found.GPUs, m.GPUs, func(a, b GPU) bool {
			return a.Address == b.Address && a.Title() == b.Title() && slices.Equal(a.Near, b.Near) &&
				a.Granted != slices.Contains(denied, a.File)
		}) {
			t.Fatalf("sysfs gives %+v, and XML %+v, %v", found.GPUs, m, err)
		}
	})
}

func FuzzDrivers(f *testing.F) {
	f.Add("Model: T4\nDevice Minor: 0\nGPU UUID: GPU-1", "simd_count 4\nlocation_id 257\ndomain 0", "0x120000", "0-3")
	f.Add("Device Minor:x\nModel:\x1b", "simd_count 1\nlocation_id 99999999999\ndomain 99999999999", "-1", "3-0")
	f.Fuzz(func(t *testing.T, information, properties, class, near string) {
		d := deviceTree{}
		d.function("0000:01:00.0", 0, 0x1002, 0x7408, "", "class="+class, "local_cpulist="+near, "drm/renderD128/dev")
		d.write(nvidiaDirectory+"0000:01:00.0/information", information)
		d.write(kfdDirectory+"1/properties", properties)
		expectSoundDevices(t, d.discover())
	})
}
