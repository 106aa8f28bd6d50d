package report

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file adds a machine's GPUs and adapters to its picture.

// A device is a GPU or an adapter.
type device struct {
	label     string // as in "GPU 2" or "adapter"
	detail    string // what it is, and where
	isGPU     bool
	isGranted bool
	gpuUse
}

// A gpuUse is the ranks that have a GPU.
type gpuUse struct {
	ranks   idset.Set
	distant idset.Set // those of them that have no CPU beside it
}

// status returns who has the device. It is empty for an adapter, and for a GPU that is granted and idle.
func (d device) status() string {
	switch {
	case d.distant != nil && slices.Equal(d.distant, d.ranks):
		return words.Ranks(d.ranks) + ", distant"
	case d.distant != nil:
		return words.Ranks(d.ranks) + "; " + d.distant.String() + " distant"
	case d.ranks != nil:
		return words.Ranks(d.ranks)
	case !d.isGranted:
		return "not granted"
	}
	return ""
}

// addDevices puts each device of m under the last band that has a core beside it. uses is by GPU, and may be nil.
func (p *panel) addDevices(m *topo.Machine, uses []gpuUse) {
	var refused, distant idset.Builder
	for number, gpu := range m.GPUs {
		d := device{label: "GPU " + strconv.Itoa(number), isGPU: true, isGranted: gpu.Granted}
		d.detail = gpu.Title() + " (" + gpu.Place() + ")"
		if uses != nil {
			d.gpuUse = uses[number]
		}
		if !gpu.Granted {
			refused.Add(number)
		}
		distant.AddSet(d.distant)
		p.addDevice(m, d, gpu.Near)
	}
	for _, adapter := range m.Adapters {
		d := device{label: "adapter", detail: adapter.Title(), isGranted: true}
		if d.detail != adapter.Address {
			d.detail += " (" + adapter.Address + ")"
		}
		p.addDevice(m, d, adapter.Near)
	}
	if ranks := distant.Set(); len(ranks) > 0 {
		verb := words.Plural(ranks.Len(), "has a GPU that is beside none of its", "have GPUs beside none of their")
		p.notes = append(p.notes, "Distant: "+words.Ranks(ranks)+" "+verb+" cores.")
	}
	if gpus := refused.Set(); len(gpus) > 0 && m.Remark != "" {
		p.notes = append(p.notes, "Not granted: "+words.Numbered("GPU", gpus)+", because "+m.Remark+".")
	}
}

// addDevice keeps a device apart from the bands if it belongs to none more than to another.
func (p *panel) addDevice(m *topo.Machine, d device, near idset.Set) {
	cores := m.Holding(near)[topo.Core]
	switch {
	case near == nil:
		d.detail += ", not known to be beside any core"
	case cores == nil:
		d.detail += ", beside none of these cores"
	case len(cores) == m.Count(topo.Core):
		d.detail += ", beside all cores"
	default:
		d.detail += ", beside " + words.Numbered("core", idset.Of(cores...))
		i, _ := slices.BinarySearchFunc(p.bands, cores[len(cores)-1], func(b band, core int) int {
			return cmp.Compare(b.cells[len(b.cells)-1].number, core)
		})
		p.bands[i].devices = append(p.bands[i].devices, d)
		return
	}
	p.otherDevices = append(p.otherDevices, d)
}

// allBands returns the bands, and after them one for the devices that belong to none.
func (p panel) allBands() []band {
	if p.otherDevices == nil {
		return p.bands
	}
	return append(slices.Clip(p.bands), band{label: "whole host", devices: p.otherDevices})
}

// tagWidth returns, in characters, the room that the devices' tags need.
func (p panel) tagWidth() (width int) {
	for _, b := range p.allBands() {
		for _, d := range b.devices {
			width = max(width, len(d.tag()))
		}
	}
	return width
}

// tag returns the label and the status, as in "GPU 2 [rank 0]".
func (d device) tag() string {
	if status := d.status(); status != "" {
		return d.label + " [" + status + "]"
	}
	return d.label
}

func countTraced(gpus []topo.GPU) (count int) {
	for _, gpu := range gpus {
		if gpu.IsTraced() {
			count++
		}
	}
	return count
}
