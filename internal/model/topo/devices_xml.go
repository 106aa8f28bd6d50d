package topo

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file reads the GPUs and adapters in hwloc's XML.

// xmlDevices collects them. An element of a PCI function holds those of the operating system's devices, and those hold
// the elements of their infos.
type xmlDevices struct {
	Devices
	cpusets [maxNesting + 1]string // by depth: that of the innermost open object which has one

	gpu       *GPU // the open PCI function, if it is one
	adapter   *Adapter
	openDepth int
	nameRank  int // how well the open function's name suits it

	addressPattern *regexp.Regexp
}

func newXMLDevices() xmlDevices {
	return xmlDevices{addressPattern: regexp.MustCompile(`^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-9a-f]$`)}
}

// start takes any element that opens at a depth, counted from 1.
func (d *xmlDevices) start(e xml.StartElement, depth int) error {
	d.cpusets[depth] = d.cpusets[depth-1]
	if depth <= d.openDepth {
		d.gpu, d.adapter, d.openDepth = nil, nil, 0
	}
	switch kind := attribute(e, "type"); {
	case e.Name.Local == "info" && d.gpu != nil:
		d.gpuInfo(attribute(e, "name"), attribute(e, "value"))
	case e.Name.Local != "object":
	case kind == "PCIDev":
		return d.function(e, depth)
	case kind == "OSDev":
		d.systemDevice(attribute(e, "name"), attribute(e, "osdev_type"), attribute(e, "subtype"))
	case attribute(e, "cpuset") == "0x0": // All its CPUs are outside the cpuset in which the file was made.
		d.cpusets[depth] = attribute(e, "complete_cpuset")
	case attribute(e, "cpuset") != "":
		d.cpusets[depth] = attribute(e, "cpuset")
	}
	return nil
}

// function takes a PCI function, whose type reads as "0302 [10de:1db1] [10de:1212] a1".
func (d *xmlDevices) function(e xml.StartElement, depth int) error {
	var kind pciKind
	// A type that cannot be read leaves a kind that is of no interest.
	_, _ = fmt.Sscanf(attribute(e, "pci_type"), "%x [%x:%x]", &kind.class, &kind.vendor, &kind.device)
	vendor, address := kind.gpuVendor(), strings.ToLower(attribute(e, "pci_busid"))
	switch {
	case vendor == "" && (!kind.isAdapter() || len(d.Adapters) >= MaxDevices): // Virtual functions may be that many.
		return nil
	case !d.addressPattern.MatchString(address):
		return fmt.Errorf("%.40q is not a PCI address", address)
	case vendor != "" && len(d.GPUs) >= MaxDevices:
		return fmt.Errorf("it has more than the limit of %d GPUs", MaxDevices)
	}
	var near idset.Set
	if cpuset := d.cpusets[depth]; cpuset != "" {
		var err error
		if near, err = parseMask(cpuset); err != nil {
			return err
		}
	}
	d.gpu, d.adapter, d.openDepth, d.nameRank = nil, nil, depth, 0
	if vendor != "" {
		model := modelOfID(fmt.Sprintf("%04x", kind.device))
		d.GPUs = append(d.GPUs, GPU{Address: address, Vendor: vendor, Model: model, Near: near, Granted: true})
		d.gpu = &d.GPUs[len(d.GPUs)-1]
	} else {
		d.Adapters = append(d.Adapters, Adapter{Address: address, Near: near, IsFabric: kind.isFabric()})
		d.adapter = &d.Adapters[len(d.Adapters)-1]
	}
	return nil
}

// systemDevice takes a name such as mlx5_0 or rsmi4.
func (d *xmlDevices) systemDevice(name, kind, subtype string) {
	if number, isROCm := strings.CutPrefix(name, "rsmi"); isROCm && d.gpu != nil {
		d.gpu.Order, _ = strconv.Atoi(number)
	}
	if d.adapter == nil {
		return
	}
	// The type is 3 for a device of a fabric. In version 3 it is a set of bits, of which 32 means that.
	rank := 1
	if kind == "3" || kind == "48" || kind == "32" || subtype == "Slingshot" || subtype == "BXI" {
		rank, d.adapter.IsFabric = 2, true
	}
	if rank > d.nameRank {
		d.adapter.Name, d.nameRank = name, rank
	}
}

func (d *xmlDevices) gpuInfo(name, value string) {
	switch name {
	case "GPUModel", "LevelZeroModel":
		if value != "" {
			d.gpu.Model, d.nameRank = value, 1
		}
	case "PCIDevice": // This name comes from a list of PCI ids, so a vendor's library knows better.
		if value != "" && d.nameRank == 0 {
			d.gpu.Model = value
		}
	case "NVIDIAUUID":
		d.gpu.UUID = value
	case "AMDUUID":
		d.gpu.UUID = "GPU-" + value
	}
}
