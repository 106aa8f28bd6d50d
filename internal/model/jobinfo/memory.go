package jobinfo

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file holds the policy by which the kernel chooses a NUMA node for a rank's memory.

// MaxNUMANodes bounds the numbers of NUMA nodes, as Linux does.
const MaxNUMANodes = 1024

// A MemoryMode says how a rank's pages are spread over some NUMA nodes.
type MemoryMode int

// The modes.
const (
	InheritedMemory   MemoryMode = iota // the rank keeps the policy that its agent has
	FirstTouchMemory                    // the kernel's default, which prefers the node that first touches a page
	BoundMemory                         // only these nodes
	InterleavedMemory                   // these nodes in turn
)

// A MemoryPolicy is the value of --mem-bind.
type MemoryPolicy struct {
	Mode MemoryMode
	// Nodes has a set for each rank of a host, by the kernel's numbers, and is used again if the ranks outnumber the
	// sets. If it is nil, BoundMemory means the nodes of the rank's CPUs, and InterleavedMemory all nodes.
	Nodes []idset.Set
}

// ParseMemoryPolicy reads rankrun's spellings, and those of Hydra, PALS and Slurm.
func ParseMemoryPolicy(text string) (MemoryPolicy, error) {
	word, lists, hasLists := strings.Cut(strings.ToLower(text), ":")
	switch {
	case word == "none" && !hasLists:
		return MemoryPolicy{}, nil
	case word == "firsttouch" && !hasLists:
		return MemoryPolicy{Mode: FirstTouchMemory}, nil
	case word == "local" && !hasLists:
		return MemoryPolicy{Mode: BoundMemory}, nil
	case word == "interleave" && !hasLists:
		return MemoryPolicy{Mode: InterleavedMemory}, nil
	case word == "interleave":
		return policyOfLists(InterleavedMemory, lists)
	case word == "bind":
		return policyOfLists(BoundMemory, lists)
	case word == "list":
		return policyOfLists(BoundMemory, strings.Split(lists, ":")...)
	case word == "map_mem":
		return policyOfLists(BoundMemory, strings.Split(lists, ",")...)
	case word != "" && word[0] >= '0' && word[0] <= '9':
		return policyOfLists(BoundMemory, text)
	}
	return MemoryPolicy{}, fmt.Errorf("%.40q is not a policy; "+
		"choose local, interleave, none, NUMA nodes such as 0,1, or nodes for each rank such as list:0:1", text)
}

func policyOfLists(mode MemoryMode, lists ...string) (MemoryPolicy, error) {
	policy := MemoryPolicy{Mode: mode}
	for _, list := range lists {
		nodes, err := idset.Parse(list)
		if err != nil || len(nodes) == 0 || nodes[len(nodes)-1].Hi >= MaxNUMANodes {
			return MemoryPolicy{}, fmt.Errorf("%.40q is not a list of NUMA nodes below %d; write one such as 0,2-3",
				list, MaxNUMANodes)
		}
		policy.Nodes = append(policy.Nodes, nodes)
	}
	return policy, nil
}
