package topo

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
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
	amdGPUs, hidesNodes := k.amdGPUs()
	var intelGPUs, hiddenGPUs []GPU
	for _, address := range k.list(pciDirectory) {
		switch kind := k.pciKind(address); {
		case kind.gpuVendor() == Intel:
			intelGPUs = append(intelGPUs, k.renderingGPU(address, Intel)...)
		case kind.gpuVendor() == AMD && hidesNodes && !hasAddress(amdGPUs, address):
			hiddenGPUs = append(hiddenGPUs, k.renderingGPU(address, AMD)...)
		case kind.isAdapter() && !k.isVirtualFunction(address):
			d.Adapters = append(d.Adapters, k.adapter(address, kind))
		}
	}
	d.GPUs = slices.Concat(k.nvidiaGPUs(), amdGPUs, intelGPUs)
	for i, gpu := range d.GPUs {
		d.GPUs[i].Granted = access(gpu.File) == nil
	}
	d.GPUs = append(d.GPUs, hiddenGPUs...)
	d.GPUs, d.Adapters = d.GPUs[:min(len(d.GPUs), MaxDevices)], d.Adapters[:min(len(d.Adapters), MaxDevices)]
	d.sort()
	d.Remark = refusal(d.GPUs)
	return d
}

// hasAddress reports whether one of the GPUs is a PCI function, or a partition of the card that is its function 0.
func hasAddress(gpus []GPU, address string) bool {
	card, isFirst := strings.CutSuffix(address, ".0")
	return slices.ContainsFunc(gpus, func(gpu GPU) bool {
		return gpu.Address == address || isFirst && strings.HasPrefix(gpu.Address, card+".")
	})
}

// refusal says why some GPUs are not granted, or is empty if all are.
func refusal(gpus []GPU) string {
	var files []string
	for _, gpu := range gpus {
		if !gpu.Granted {
			files = append(files, gpu.File)
		}
	}
	if files == nil {
		return ""
	}
	return "the job may not open " + words.List(files)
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
	if class := kind.class >> 8; kind.isAdapter() || class == displayClass || class == acceleratorClass {
		kind.vendor, kind.device = id("vendor"), id("device")
	}
	return kind
}

// newGPU takes the CPUs from sysfs, which lists them all if the firmware does not say where a device is.
func (k kernelFiles) newGPU(address string, vendor Vendor, model, file string) GPU {
	directory := pciDirectory + address + "/"
	model = cmp.Or(model, k.text(directory+"product_name"),
		modelOfID(strings.TrimPrefix(k.text(directory+"device"), "0x")))
	gpu := GPU{Address: address, Vendor: vendor, Model: model, Near: k.set(directory + "local_cpulist")}
	gpu.File = file
	if len(gpu.Near) > 0 {
		gpu.Socket = k.set(cpuFile(gpu.Near[0].Lo, socketFile))
	}
	return gpu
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
		if fields["Model"] == "Unknown" { // The driver has no name for it.
			delete(fields, "Model")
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
// denies cannot be read, and is left out; hidesNodes reports whether there is one.
func (k kernelFiles) amdGPUs() (gpus []GPU, hidesNodes bool) {
	for _, node := range k.list(kfdDirectory) {
		fields := k.fields(kfdDirectory+node+"/properties", " ")
		hidesNodes = hidesNodes || len(fields) == 0
		number := func(name string) uint64 {
			n, _ := strconv.ParseUint(fields[name], 10, 64)
			return n
		}
		if number("simd_count") == 0 {
			continue
		}
		location := number("location_id")
		card := fmt.Sprintf("%04x:%02x:%02x.", number("domain"), location>>8&0xff, location>>3&0x1f)
		address := card + strconv.FormatUint(location&7, 10)
		function := address
		if k.pciKind(address).gpuVendor() != AMD { // The partitions of a card have numbers that sysfs does not know.
			function = card + "0"
		}
		gpu := k.newGPU(function, AMD, "", "/dev/dri/renderD"+fields["drm_render_minor"])
		gpu.Address = address
		gpu.Order, _ = strconv.Atoi(node)
		if id := number("unique_id"); id != 0 {
			gpu.UUID = fmt.Sprintf("GPU-%016x", id)
		}
		gpus = append(gpus, gpu)
	}
	return gpus, hidesNodes
}

// renderingGPU describes a GPU by its render node. It returns nothing for a function that has no driver.
func (k kernelFiles) renderingGPU(address string, vendor Vendor) []GPU {
	names := k.list(pciDirectory + address + "/drm")
	i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, "renderD") })
	if i < 0 {
		return nil
	}
	return []GPU{k.newGPU(address, vendor, "", "/dev/dri/"+names[i])}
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
			return a
		}
	}
	// A virtual machine's adapter has its interface one level further down.
	if paths, _ := fs.Glob(k.root, directory+"virtio*/net/*"); paths != nil {
		a.Name = path.Base(paths[0])
	}
	return a
}
