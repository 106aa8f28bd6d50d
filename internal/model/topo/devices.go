package topo

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file holds the GPUs and network adapters of a machine.

// MaxDevices bounds the GPUs of one machine, and likewise its adapters.
const MaxDevices = 1024

// A Vendor is the maker of a GPU.
type Vendor string

// The vendors.
const (
	NVIDIA Vendor = "NVIDIA"
	AMD    Vendor = "AMD"
	Intel  Vendor = "Intel"
)

// A GPU is one device that a program can choose: a card, or a part of one.
type GPU struct {
	// Address is its PCI address, as in 0000:c1:00.0. For an entry of a variable such as CUDA_VISIBLE_DEVICES that
	// cannot be traced to a device, it is that entry.
	Address string
	Vendor  Vendor
	Model   string
	Near    idset.Set // the CPUs beside it; nil if they are not known
	Socket  idset.Set // those of its socket, which a Machine lacks if they are outside the cpuset; nil if not known
	Granted bool      // the job may use it
	Order   int       // sorts the GPUs of one vendor as its runtime numbers them

	GPUIdentity
}

// IsTraced reports whether the GPU is a known device, and not only an entry of a variable.
func (g GPU) IsTraced() bool { return strings.Count(g.Address, ":") == 2 }

// IsDistantFrom reports whether the GPU is known to be beside none of some CPUs.
func (g GPU) IsDistantFrom(cpus idset.Set) bool {
	return g.Near != nil && len(g.Near.Intersect(cpus)) == 0
}

// A GPUIdentity is what only the GPU's own host needs to know. It may differ between hosts that are otherwise alike.
type GPUIdentity struct {
	UUID     string // as its vendor's variable takes it; empty if it has none
	File     string // the device file that a program opens; empty if that is not known
	Selector string // the entry that chooses it in its vendor's variable; empty until the grant is applied
}

// An Adapter is one PCI function of a network card.
type Adapter struct {
	Address  string
	Name     string    // as in mlx5_0 or eth0; empty if no driver has named it
	Near     idset.Set // the CPUs beside it; nil if they are not known
	IsFabric bool      // it is for InfiniBand, RoCE, Omni-Path or Slingshot, and not only for TCP
}

// Devices are the GPUs and the adapters of a machine, each in the order of their addresses. A GPU's number, in
// messages and in pictures, is its index here.
type Devices struct {
	GPUs     []GPU
	Adapters []Adapter
	// Remark says why some GPUs are not granted, as in "CUDA_VISIBLE_DEVICES is 2,3".
	Remark string
}

// Vendor returns the vendor whose GPUs ranks are given, or "" if there is no GPU. That is the one with the most GPUs,
// so that a display chip of another vendor is passed over.
func (d Devices) Vendor() (best Vendor) {
	counts := map[Vendor]int{}
	for _, gpu := range d.GPUs {
		counts[gpu.Vendor]++
	}
	for _, vendor := range []Vendor{NVIDIA, AMD, Intel} {
		if counts[vendor] > counts[best] {
			best = vendor
		}
	}
	return best
}

// GrantedGPUs returns the numbers of the GPUs that ranks may be given.
func (d Devices) GrantedGPUs() (numbers []int) {
	vendor := d.Vendor()
	for number, gpu := range d.GPUs {
		if gpu.Granted && gpu.Vendor == vendor {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// WithoutIdentities returns a copy that is equal for hosts that are built alike.
func (d Devices) WithoutIdentities() Devices {
	d.GPUs = slices.Clone(d.GPUs)
	for i := range d.GPUs {
		d.GPUs[i].GPUIdentity = GPUIdentity{}
	}
	return d
}

// Fabric returns the adapters that are for more than TCP.
func (d Devices) Fabric() (adapters []Adapter) {
	for _, adapter := range d.Adapters {
		if adapter.IsFabric {
			adapters = append(adapters, adapter)
		}
	}
	return adapters
}

// With returns a copy of the machine that has these devices, as the result of a search.
func (m *Machine) With(devices Devices) *Machine {
	changed := *m
	changed.Devices, changed.HasSearched = devices, true
	return &changed
}

// sort puts the devices in the order of their addresses, in which a domain may have more than four digits.
func (d Devices) sort() {
	compare := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
	slices.SortStableFunc(d.GPUs, func(a, b GPU) int { return compare(a.Address, b.Address) })
	slices.SortStableFunc(d.Adapters, func(a, b Adapter) int { return compare(a.Address, b.Address) })
}

// The base classes of the PCI functions that may be GPUs.
const displayClass, acceleratorClass = 0x03, 0x12

// A pciKind is the class of a PCI function, and the ids of its vendor and of its model.
type pciKind struct{ class, vendor, device int }

// gpuVendor returns "" for a function that is no GPU. The display chips of service processors come from other vendors,
// but for ATI's oldest ones.
func (k pciKind) gpuVendor() Vendor {
	const firstRadeonForComputing = 0x6000
	switch class := k.class >> 8; {
	case k.vendor == 0x10de && class == displayClass:
		return NVIDIA
	case k.vendor == 0x1002 && (class == displayClass || class == acceleratorClass):
		if isOld := k.device >= 0x4000 && k.device < firstRadeonForComputing; !isOld {
			return AMD
		}
	case k.vendor == 0x8086 && class == displayClass:
		return Intel
	}
	return ""
}

// isAdapter reports whether the function is a network controller.
func (k pciKind) isAdapter() bool { return k.class>>8 == 0x02 || k.isFabric() }

// isFabric reports whether its class or its vendor alone shows that an adapter is more than Ethernet.
func (k pciKind) isFabric() bool {
	const infiniBand, fabric, oldInfiniBand, cray = 0x0207, 0x0208, 0x0c06, 0x17db
	return k.class == infiniBand || k.class == fabric || k.class == oldInfiniBand ||
		k.class>>8 == 0x02 && k.vendor == cray
}
