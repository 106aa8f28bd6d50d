// Package tune shortens MPI_Init. Most of that is each rank's search for
// fabrics that are not there, and for the topology that its neighbours search for too.
//
// Whatever is in doubt is left as the library would have it.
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
			devices, _ := fs.ReadDir(root, "sys/class/"+class.Name()) // a driver may be loaded for nothing
			for _, device := range devices {
				if class.Name() != "drm" || strings.HasPrefix(device.Name(), "render") { // a server's console has no render node
					return fmt.Sprintf("%s (%s)", kind, device.Name())
				}
			}
		}
	}
	for _, node := range [][2]string{{"infiniband", rdma}, {"nvidiactl", gpu}, {"dxg", gpu}, {"kfd", gpu}, {"xpmem", copier}, {"knem", copier}} {
		if _, err := fs.Stat(root, "dev/"+node[0]); err == nil {
			return fmt.Sprintf("%s (/dev/%s)", node[1], node[0])
		}
	}
	// A driver may be loaded on first use.
	devices, _ := fs.ReadDir(root, "sys/bus/pci/devices") // some machines have no PCI
	for _, device := range devices {
		alias, _ := fs.ReadFile(root, "sys/bus/pci/devices/"+device.Name()+"/modalias") // it has just been removed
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
	if _, err := fmt.Sscanf(alias, "pci:v%8xd%8xsv%8xsd%8xbc%2xsc%2x", &vendor, &device, &ignored, &ignored, &base, &sub); err != nil {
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
