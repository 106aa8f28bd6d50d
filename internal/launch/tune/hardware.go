// Package tune shortens MPI_Init. Most of that call's time goes in two searches that every rank makes: for fabrics that
// are not there, and for the host's topology.
//
// Before it starts ranks, an agent uses the package in this order:
//
//  1. Hardware says whether the host has a fabric or a GPU (hardware.go). If any host has, the job is not tuned.
//  2. Settings gives the variables that switch off the search for fabrics (settings.go).
//  3. Topology gives a cached description of the host for the ranks to load (topology.go, mpich.go).
//
// Whenever there is doubt, or the user has made a choice, the library is left to do as it would by itself.
//
// The package reads /sys and configuration files through the fs.FS that it is given. Topology also reads and writes a
// cache directory, and has lstopo run. No file operation has a timeout, so the caller must provide one.
package tune

import (
	"fmt"
	"io/fs"
	"strings"
)

// Hardware names a fabric or a GPU of the machine whose /sys is in root. It is "" only if there is surely none.
func Hardware(root fs.FS) string {
	classes, err := fs.ReadDir(root, "sys/class")
	if err != nil || len(classes) == 0 {
		return "no /sys to tell of its devices"
	}
	for _, class := range classes {
		if kind := kindOfClass(class.Name()); kind != "" {
			devices, _ := fs.ReadDir(root, "sys/class/"+class.Name()) // A driver may be loaded without a device.
			for _, device := range devices {
				// A server's console is a drm device too, but it has no render node.
				if class.Name() != "drm" || strings.HasPrefix(device.Name(), "render") {
					return fmt.Sprintf("%s (%s)", kind, device.Name())
				}
			}
		}
	}
	for _, node := range []struct{ name, kind string }{
		{"infiniband", rdma}, {"nvidiactl", gpu}, {"dxg", gpu}, {"kfd", gpu}, {"xpmem", copier}, {"knem", copier},
	} {
		if _, err := fs.Stat(root, "dev/"+node.name); err == nil {
			return fmt.Sprintf("%s (/dev/%s)", node.kind, node.name)
		}
	}
	// The PCI bus is searched as well, because a driver may be loaded only on first use.
	devices, _ := fs.ReadDir(root, "sys/bus/pci/devices") // Some machines have no PCI.
	for _, device := range devices {
		alias, _ := fs.ReadFile(root, "sys/bus/pci/devices/"+device.Name()+"/modalias") // It may have just gone.
		if kind := kindOfPCI(string(alias)); kind != "" {
			return fmt.Sprintf("%s (PCI %s)", kind, device.Name())
		}
	}
	return ""
}

const (
	rdma   = "an RDMA device"
	fabric = "a fabric adapter"
	gpu    = "a GPU or an accelerator"
	copier = "a driver that copies between processes" // UCX registers memory with it, as with a fabric
)

func kindOfClass(name string) string {
	switch name {
	case "infiniband", "infiniband_verbs":
		return rdma
	case "cxi", "cxi_user", "hfi1", "hfi1_user", "ipath", "gni", "bxi", "tofu":
		return fabric
	case "drm", "kfd", "accel", "habanalabs", "neuron_device", "ve":
		return gpu
	}
	return ""
}

// kindOfPCI takes a device's modalias, such as pci:v000010DEd000020B0sv000010DEsd0000134Fbc03sc02i00.
func kindOfPCI(alias string) string {
	const nvidia, amd, mellanox, cray, amazon, cornelis = 0x10de, 0x1002, 0x15b3, 0x17db, 0x1d0f, 0x434e
	var vendor, device, ignored, base, sub int
	const format = "pci:v%8xd%8xsv%8xsd%8xbc%2xsc%2x"
	if _, err := fmt.Sscanf(alias, format, &vendor, &device, &ignored, &ignored, &base, &sub); err != nil {
		return ""
	}
	switch class := base<<8 | sub; {
	case class == 0x0207 || class == 0x0208 || class == 0x0c06, // InfiniBand, fabric, InfiniBand on a serial bus
		vendor == mellanox || vendor == cray || vendor == cornelis,
		vendor == amazon && device&0xfff0 == 0xefa0:
		return fabric
	case class == 0x0302 || class == 0x0380 || base == 0x12, // 3D, other display, accelerator
		base == 0x03 && (vendor == nvidia || vendor == amd):
		return gpu
	}
	return ""
}
