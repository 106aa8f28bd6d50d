package topo

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// This file finds the GPUs and adapters of a running host in the files of the kernel's drivers.

const (
	pciDirectory    = "sys/bus/pci/devices/"
	nvidiaDirectory = "proc/driver/nvidia/gpus/"
	kfdDirectory    = "sys/class/kfd/kfd/topology/nodes/"
)

// DiscoverDevices lists the GPUs that have a driver, and the adapters. access reports whether this process may open a
// device file, which is how a device cgroup and a container show what they grant.
//
// It reads a few files for each PCI function, so only those jobs call it that have a use for the result.
func DiscoverDevices(root fs.FS, access func(file string) error) Devices {
	k := kernelFiles{root}
	var d Devices
	for _, gpus := range [][]GPU{k.nvidiaGPUs(), k.amdGPUs()} {
		d.addGPUs(gpus, access)
	}
	var intelGPUs []GPU
	for _, address := range k.list(pciDirectory) {
		switch kind := k.pciKind(address); {
		case kind.gpuVendor() == Intel:
			intelGPUs = append(intelGPUs, k.intelGPU(address)...)
		case kind.isAdapter() && !k.isVirtualFunction(address):
			d.Adapters = append(d.Adapters, k.adapter(address, kind))
		}
	}
	d.addGPUs(intelGPUs, access)
	d.GPUs, d.Adapters = d.GPUs[:min(len(d.GPUs), MaxDevices)], d.Adapters[:min(len(d.Adapters), MaxDevices)]
	d.sort()
	return d
}

// addGPUs adds those of one vendor, and grants those that can be opened.
func (d *Devices) addGPUs(gpus []GPU, access func(file string) error) {
	for _, gpu := range gpus {
		gpu.Granted = access(gpu.File) == nil
		if !gpu.Granted {
			d.Remark = "the job may not open " + gpu.File
		}
		d.GPUs = append(d.GPUs, gpu)
	}
}

// list returns the names in a directory.
func (k kernelFiles) list(directory string) (names []string) {
	entries, _ := fs.ReadDir(k.root, strings.TrimSuffix(directory, "/"))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// fields reads a file whose lines each have a name, a separator and a value.
func (k kernelFiles) fields(file, separator string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(k.text(file)) {
		name, value, _ := strings.Cut(line, separator)
		fields[name] = strings.TrimSpace(value)
	}
	return fields
}

// pciKind reads the ids only of a function whose class is of interest.
func (k kernelFiles) pciKind(address string) pciKind {
	id := func(file string) int {
		n, _ := strconv.ParseInt(k.text(pciDirectory+address+"/"+file), 0, 32)
		return int(n)
	}
	kind := pciKind{class: id("class") >> 8}
	if kind.isAdapter() || kind.class>>8 == 0x03 {
		kind.vendor, kind.device = id("vendor"), id("device")
	}
	return kind
}

// newGPU takes the CPUs from sysfs, which lists them all if the firmware does not say where a device is.
func (k kernelFiles) newGPU(address string, vendor Vendor, model, file string) GPU {
	directory := pciDirectory + address + "/"
	model = cmp.Or(model, k.text(directory+"product_name"),
		modelOfID(strings.TrimPrefix(k.text(directory+"device"), "0x")))
	near := k.set(directory + "local_cpulist")
	return GPU{Address: address, Vendor: vendor, Model: model, Near: near, GPUIdentity: GPUIdentity{File: file}}
}

// modelOfID stands in for the name of a model, given its PCI id.
func modelOfID(id string) string { return strings.TrimSpace("device " + id) }

// nvidiaGPUs reads the driver's list. It shows a UUID only for a GPU that has been used since the host was started.
func (k kernelFiles) nvidiaGPUs() (gpus []GPU) {
	for _, address := range k.list(nvidiaDirectory) {
		fields := k.fields(nvidiaDirectory+address+"/information", ":")
		if fields["Device Minor"] == "" || fields["GPU Excluded"] == "Yes" || fields["Blacklisted"] == "Yes" {
			continue
		}
		gpu := k.newGPU(strings.ToLower(address), NVIDIA, fields["Model"], "/dev/nvidia"+fields["Device Minor"])
		if uuid := fields["GPU UUID"]; strings.HasPrefix(uuid, "GPU-") && !strings.Contains(uuid, "?") {
			gpu.UUID = uuid
		}
		gpus = append(gpus, gpu)
	}
	return gpus
}

// amdGPUs reads the nodes of the driver for computing, whose order is also that of ROCm. A node that a device cgroup
// denies cannot be read, and so is not listed.
func (k kernelFiles) amdGPUs() (gpus []GPU) {
	for _, node := range k.list(kfdDirectory) {
		fields := k.fields(kfdDirectory+node+"/properties", " ")
		number := func(name string) uint64 {
			n, _ := strconv.ParseUint(fields[name], 10, 64)
			return n
		}
		if number("simd_count") == 0 {
			continue
		}
		location := number("location_id")
		card := fmt.Sprintf("%04x:%02x:%02x.", number("domain"), location>>8&0xff, location>>3&0x1f)
		// The partitions of one card have function numbers of their own, which sysfs does not know.
		gpu := k.newGPU(card+"0", AMD, "", "/dev/dri/renderD"+fields["drm_render_minor"])
		gpu.Address = card + strconv.FormatUint(location&7, 10)
		gpu.Order, _ = strconv.Atoi(node)
		if id := number("unique_id"); id != 0 {
			gpu.UUID = fmt.Sprintf("GPU-%016x", id)
		}
		gpus = append(gpus, gpu)
	}
	return gpus
}

// intelGPU returns nothing for a function that has no driver.
func (k kernelFiles) intelGPU(address string) []GPU {
	names := k.list(pciDirectory + address + "/drm")
	i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, "renderD") })
	if i < 0 {
		return nil
	}
	return []GPU{k.newGPU(address, Intel, "", "/dev/dri/"+names[i])}
}

// isVirtualFunction reports whether a function is one of the many that a card offers to virtual machines.
func (k kernelFiles) isVirtualFunction(address string) bool {
	return k.text(pciDirectory+address+"/physfn/class") != ""
}

// adapter prefers the name that libraries for fabrics know it by.
func (k kernelFiles) adapter(address string, kind pciKind) Adapter {
	directory := pciDirectory + address + "/"
	a := Adapter{Address: address, Near: k.set(directory + "local_cpulist"), IsFabric: kind.isFabric()}
	for _, class := range []string{"infiniband", "cxi", "net"} {
		if names := k.list(directory + class); len(names) > 0 {
			a.Name, a.IsFabric = names[0], a.IsFabric || class != "net"
			break
		}
	}
	return a
}
