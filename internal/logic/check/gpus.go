package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds the rules about GPUs. They compare what hosts have, and not what a scheduler has granted of it.

const findLostGPUs = "If the hosts should be alike, run nvidia-smi, rocm-smi or xpu-smi there: a GPU may have " +
	"failed, its driver may not be loaded, or a container may hide it."

// GPUsOf returns the cards of a machine, or nil if its search for devices has not answered. It leaves out the graphics
// of Intel's CPUs.
func GPUsOf(m *topo.Machine) facts.GPUs {
	const intelsOwnGraphics = "0000:00:02.0"
	if !m.HasSearched {
		return nil
	}
	gpus := facts.GPUs{}
	for _, gpu := range m.GPUs {
		if !gpu.IsTraced() || gpu.Vendor == topo.Intel && gpu.Address == intelsOwnGraphics {
			continue
		}
		address := gpu.Address
		if gpu.Vendor == topo.AMD { // Its partitions are listed one by one, but only those that are granted.
			card, _, _ := strings.Cut(address, ".")
			address = card + ".0"
		}
		if len(gpus) == 0 || gpus[len(gpus)-1].Address != address {
			gpus = append(gpus, facts.GPU{Address: address, Model: gpu.Title()})
		}
		last := &gpus[len(gpus)-1]
		last.Granted = last.Granted || gpu.Granted
	}
	// An untraced entry stands for a card, or a part of one, but it is not known for which.
	if slices.ContainsFunc(m.GPUs, func(gpu topo.GPU) bool { return !gpu.IsTraced() }) {
		for i := range gpus {
			gpus[i].Granted = true
		}
	}
	return gpus
}

// isLoginHost reports whether a host has neither a rank nor a GPU, so that its lack of one is of no concern.
func isLoginHost(h facts.Host) bool { return h.Ranks == 0 && len(h.GPUs) == 0 }

// addUnevenGPUs takes the hosts with the most GPUs as the standard in a tie, since GPUs fail more often than appear.
func (l *findingList) addUnevenGPUs(hosts []facts.Host) {
	const fix = findLostGPUs + " Otherwise ask the scheduler for hosts of one kind."
	hosts = slices.DeleteFunc(slices.Clone(hosts), isLoginHost)
	slices.SortStableFunc(hosts, func(a, b facts.Host) int { return len(b.GPUs) - len(a.GPUs) })
	var kinds distribution[string]
	for _, h := range hosts {
		switch {
		case h.GPUs != nil:
			kinds.add(h.Name, h.GPUs.String())
		case len(hosts[0].GPUs) > 0:
			message := "The GPUs of " + theHosts + " were not listed in time, so their driver may hang."
			l.add(Warning, message, "Have an admin look at the kernel's log there, and use other hosts.", h.Name)
		}
	}
	usual, unusual := kinds.split()
	for _, kind := range unusual {
		odd, others := kinds.hosts[kind], kinds.hosts[usual]
		const format = "The hosts' GPUs differ: %s %s %s, but %s %s %s. Ranks may lack a GPU, or wait for the slowest."
		message := fmt.Sprintf(format, theHosts, words.Plural(len(odd), "has", "have"), kind,
			Names(others), words.Plural(len(others), "has", "have"), usual)
		l.add(Warning, message, fix, odd...)
	}
}

// compareGPUs says nothing unless both checks know the GPUs. Nor does it hold a login host against another host.
func (l *findingList) compareGPUs(was, is facts.Host) {
	if was.GPUs == nil || is.GPUs == nil || was.Name != is.Name && (isLoginHost(was) || isLoginHost(is)) {
		return
	}
	if was.GPUs.String() == is.GPUs.String() {
		const fix = "Ask the scheduler for as many in both settings, and compare their *_VISIBLE_DEVICES."
		c := change{"The number of GPUs granted", strconv.Itoa(was.GPUs.Granted()), strconv.Itoa(is.GPUs.Granted())}
		l.addChange(Note, c, fix, is.Name)
		return
	}
	message := fmt.Sprintf("This check finds %v on %s, and the saved one found %v.", is.GPUs, theHosts, was.GPUs)
	if gone := goneAddresses(was.GPUs, is.GPUs); was.Name == is.Name && gone != nil {
		message += " There is no longer one at " + words.List(gone) + "."
	}
	l.add(Warning, message, findLostGPUs, is.Name)
}

func goneAddresses(was, is facts.GPUs) (addresses []string) {
	for _, saved := range was {
		if !slices.ContainsFunc(is, func(gpu facts.GPU) bool { return gpu.Address == saved.Address }) {
			addresses = append(addresses, saved.Address)
		}
	}
	return addresses
}
