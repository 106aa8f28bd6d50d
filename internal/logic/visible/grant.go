package visible

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file applies inherited variables to a host's GPUs, by the rules of each vendor's runtime.

// Grant narrows the granted GPUs to those that a program with these variables would see, and gives each its Selector.
// It sets the Order of each to the number by which such a program knows it.
func Grant(devices topo.Devices, env map[string]string) Choice {
	devices.GPUs = slices.Clone(devices.GPUs)
	g := &grant{Choice: Choice{Devices: devices}, env: env, vendor: devices.Vendor(), seen: devices.GrantedGPUs()}
	slices.SortStableFunc(g.seen, func(a, b int) int { return cmp.Compare(g.GPUs[a].Order, g.GPUs[b].Order) })
	switch g.vendor {
	case topo.NVIDIA:
		g.forNVIDIA()
	case topo.AMD:
		g.forAMD()
	case topo.Intel:
		g.forIntel()
	}
	for number := range g.GPUs {
		if g.GPUs[number].Vendor == g.vendor {
			g.GPUs[number].Granted = slices.Contains(g.seen, number)
		}
	}
	for position, number := range g.seen {
		g.GPUs[number].Order = position
	}
	return g.Choice
}

// A grant is a Choice while it is made.
type grant struct {
	Choice
	env    map[string]string
	vendor topo.Vendor
	seen   []int // the GPUs that a program would see so far, in the order in which it would number them
}

// forNVIDIA relies on CUDA numbering GPUs by their speed, and like ones by their addresses. A user who sets the order
// to that of the addresses gets numbers, since some programs can read no UUID.
func (g *grant) forNVIDIA() {
	g.list = cudaList
	isByAddress := g.env[cudaOrder] == byAddress
	if _, isInherited := g.env[cudaList]; isInherited {
		g.inherit(isByAddress || g.areAlike())
	} else if isByAddress || !g.selectByUUID() {
		g.selectByNumber()
		g.settings = []string{cudaOrder + "=" + byAddress}
	}
}

// forAMD applies ROCR's list, and then the one with which HIP or OpenCL chooses among the rest.
func (g *grant) forAMD() {
	g.list, g.stacked = rocrList, []string{hipList, cudaList, openCLList}
	first, isInherited := g.env[rocrList]
	if isInherited {
		g.inherit(true)
	} else if !g.selectByUUID() {
		g.selectByNumber()
	}
	for _, name := range g.stacked {
		// Slurm gives all these variables the same value, and means the same GPUs by it.
		if text, isSet := g.env[name]; isSet && (!isInherited || text != first) {
			g.narrow(name, g.find)
			return
		}
	}
}

// forIntel has only numbers to go by. They are certain if they count whole cards of one model by their addresses.
func (g *grant) forIntel() {
	g.list = zeList
	hierarchy := g.env[zeHierarchy]
	switch {
	case g.env[zeList] != "":
		g.inherit(hierarchy == wholeCards && g.env[zeOrder] == "1" && g.areAlike())
	case hierarchy != "" && hierarchy != wholeCards:
		g.seen = nil
		g.Remark = fmt.Sprintf("the order of Intel's GPUs is not certain while %s is %.20s; unset it, or list "+
			"them in %s",
			zeHierarchy, hierarchy, zeList)
	case !g.areAlike():
		g.seen = nil
		g.Remark = "the order of Intel's GPUs is not certain, since their models differ; list them in " + zeList
	default:
		g.selectByNumber()
		g.settings = []string{zeOrder + "=1", zeHierarchy + "=" + wholeCards}
	}
}

func (g *grant) areAlike() bool {
	return !slices.ContainsFunc(g.seen, func(n int) bool { return g.GPUs[n].Model != g.GPUs[g.seen[0]].Model })
}

// selectByUUID reports whether each GPU has a UUID of its own. The partitions of one card may share one.
func (g *grant) selectByUUID() bool {
	taken := map[string]bool{"": true}
	for _, number := range g.seen {
		gpu := &g.GPUs[number]
		if taken[gpu.UUID] {
			return false
		}
		gpu.Selector, taken[gpu.UUID] = gpu.UUID, true
	}
	return true
}

func (g *grant) selectByNumber() {
	for position, number := range g.seen {
		g.GPUs[number].Selector = strconv.Itoa(position)
	}
}

// inherit takes the entries of the vendor's list as the selectors. An entry that is valid but cannot be traced to a
// GPU becomes a GPU of its own, with no CPUs beside it.
func (g *grant) inherit(isOrderCertain bool) {
	lacksUUIDs := slices.ContainsFunc(g.seen, func(number int) bool { return g.GPUs[number].UUID == "" })
	g.narrow(g.list, func(entry string) (int, bool) {
		number, isFound := g.find(entry)
		_, err := strconv.Atoi(entry)
		isNumber := err == nil
		isPart := strings.HasPrefix(entry, "MIG-") || g.vendor == topo.Intel && strings.Contains(entry, ".")
		switch {
		case isFound && (isOrderCertain || !isNumber):
			g.GPUs[number].Selector = entry
			return number, true
		case isPart:
			return g.addUntraced(entry, "part of a GPU"), true
		case isFound, lacksUUIDs && strings.HasPrefix(entry, "GPU-"), isNumber && g.vendor == topo.Intel &&
			!isOrderCertain:
			return g.addUntraced(entry, "entry of "+g.list), true
		}
		return 0, false
	})
}

func (g *grant) addUntraced(entry, model string) (number int) {
	g.GPUs = append(g.GPUs, topo.GPU{
		Address: entry, Vendor: g.vendor, Model: model, GPUIdentity: topo.GPUIdentity{Selector: entry},
	})
	return len(g.GPUs) - 1
}

// narrow keeps the GPUs that a variable lists. As in the runtimes, the list ends at an entry that means no GPU.
func (g *grant) narrow(variable string, resolve func(entry string) (number int, isValid bool)) {
	text := g.env[variable]
	entries := strings.Split(strings.ReplaceAll(text, " ", ""), ",")
	var listed []int
	for i, entry := range entries[:min(len(entries), topo.MaxDevices)] {
		if slices.Contains(entries[:i], entry) {
			continue
		}
		number, isValid := resolve(entry)
		if !isValid {
			break
		}
		if !slices.Contains(listed, number) {
			listed = append(listed, number)
		}
	}
	if slices.ContainsFunc(g.seen, func(number int) bool { return !slices.Contains(listed, number) }) {
		g.Remark = fmt.Sprintf("%s is %.100q", variable, text)
	}
	g.seen = listed
}

// find returns the GPU that a position among those seen, or the start of a UUID, stands for.
func (g *grant) find(entry string) (number int, isFound bool) {
	position, err := strconv.Atoi(entry)
	if err != nil && strings.HasPrefix(entry, "GPU-") {
		position = slices.IndexFunc(g.seen, func(n int) bool {
			return strings.HasPrefix(strings.ToLower(g.GPUs[n].UUID), strings.ToLower(entry))
		})
	} else if err != nil {
		return 0, false
	}
	if position < 0 || position >= len(g.seen) {
		return 0, false
	}
	return g.seen[position], true
}
