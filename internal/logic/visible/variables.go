// Package visible reads and writes the variables that tell a program which GPUs it may use, such as
// CUDA_VISIBLE_DEVICES.
//
// Grant first applies the variables that a job has inherited to a host's GPUs, and finds the entry that chooses each
// GPU. That is the inherited entry if there is one, else the GPU's UUID, and a number only where the order of the
// numbers is certain. ForRank then joins those entries for one rank. The package does no I/O.
package visible

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file names the variables, and gives a rank its own.

const (
	cudaList    = "CUDA_VISIBLE_DEVICES"
	cudaOrder   = "CUDA_DEVICE_ORDER"
	byAddress   = "PCI_BUS_ID"
	rocrList    = "ROCR_VISIBLE_DEVICES"
	hipList     = "HIP_VISIBLE_DEVICES"
	openCLList  = "GPU_DEVICE_ORDINAL"
	zeList      = "ZE_AFFINITY_MASK"
	zeOrder     = "ZE_ENABLE_PCI_ID_DEVICE_ORDER"
	zeHierarchy = "ZE_FLAT_DEVICE_HIERARCHY"
	wholeCards  = "COMPOSITE"
)

// Relevant returns those entries of an environment that bear on the choice of GPUs.
func Relevant(entries []string) (relevant []string) {
	for _, entry := range entries {
		switch name, _, _ := strings.Cut(entry, "="); name {
		case cudaList, cudaOrder, rocrList, hipList, openCLList, zeList, zeOrder, zeHierarchy:
			relevant = append(relevant, entry)
		}
	}
	return relevant
}

// A Choice is a host's devices after Grant, with what it takes to show some of its GPUs to a rank.
type Choice struct {
	topo.Devices

	list     string   // the variable that lists a rank's GPUs
	stacked  []string // further variables that would choose among those again
	settings []string // NAME=VALUE: what makes the selectors mean the right GPUs
}

// Replaced returns the variables that a rank must not inherit, since ForRank sets them or they would undo its work.
func (c Choice) Replaced(visibility jobinfo.GPUVisibility) []string {
	if visibility == jobinfo.AllGPUs {
		return nil
	}
	names := append([]string{c.list}, c.stacked...)
	for _, setting := range c.settings {
		name, _, _ := strings.Cut(setting, "=")
		names = append(names, name)
	}
	return names
}

// ForRank returns the variables of a rank that was given some GPUs.
func (c Choice) ForRank(own []int, visibility jobinfo.GPUVisibility) []string {
	if visibility == jobinfo.AllGPUs {
		return nil
	}
	shown := own
	if visibility == jobinfo.OwnGPUsFirst {
		others := slices.DeleteFunc(c.GrantedGPUs(), func(number int) bool { return slices.Contains(own, number) })
		shown = slices.Concat(own, others)
	}
	selectors := make([]string, len(shown))
	for i, number := range shown {
		selectors[i] = c.GPUs[number].Selector
	}
	return append([]string{c.list + "=" + strings.Join(selectors, ",")}, c.settings...)
}
