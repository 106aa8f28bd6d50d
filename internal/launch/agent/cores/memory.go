package cores

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file carries out --mem-bind. Like its CPU mask, a child inherits the memory policy of the thread that forks it.

// numaNodes are those from which the job may take memory, by the kernel's numbers.
type numaNodes struct {
	allowed idset.Set
	cpus    map[int]idset.Set
}

// readNUMANodes takes the list of allowed nodes as /proc gives it. A kernel that gives none has a single node.
func readNUMANodes(root fs.FS, allowed string) numaNodes {
	n := numaNodes{cpus: map[int]idset.Set{}}
	if n.allowed, _ = idset.Parse(allowed); n.allowed == nil {
		n.allowed = idset.Of(0)
	}
	for node := range n.allowed.All() {
		text, _ := fs.ReadFile(root, fmt.Sprintf("sys/devices/system/node/node%d/cpulist", node))
		n.cpus[node], _ = idset.Parse(strings.TrimSpace(string(text))) // A node without this file has no CPUs.
	}
	return n
}

// having returns the nodes whose CPUs pass a test.
func (n numaNodes) having(test func(cpus idset.Set) bool) idset.Set {
	nodes := slices.DeleteFunc(slices.Collect(n.allowed.All()), func(node int) bool { return !test(n.cpus[node]) })
	return idset.Of(nodes...)
}

// resolve returns the kernel's mode and the nodes for a rank that may run on cpus.
func (n numaNodes) resolve(policy jobinfo.MemoryPolicy, localRank int, cpus idset.Set) (int32, idset.Set, error) {
	var nodes idset.Set
	switch {
	case policy.Nodes != nil:
		nodes = policy.Nodes[localRank%len(policy.Nodes)]
		if missing := nodes.Without(n.allowed); missing != nil {
			return 0, nil, fmt.Errorf("--mem-bind names %s, but the job may take memory only from %s there; "+
				"change the list, or write --mem-bind local",
				words.Numbered("NUMA node", missing), words.Numbered("node", n.allowed))
		}
	case policy.Mode == jobinfo.BoundMemory:
		nodes = n.having(func(own idset.Set) bool { return len(own.Intersect(cpus)) > 0 })
	case policy.Mode == jobinfo.InterleavedMemory: // A node without CPUs is special memory, such as a GPU's.
		nodes = n.having(func(own idset.Set) bool { return len(own) > 0 })
	}
	switch {
	case len(nodes) == 0: // For CPUs without memory of their own, the kernel's default takes the nearest.
		return unix.MPOL_DEFAULT, nil, nil
	case policy.Mode == jobinfo.InterleavedMemory:
		return unix.MPOL_INTERLEAVE, nodes, nil
	}
	return unix.MPOL_BIND, nodes, nil
}

// CheckMemory refuses a policy that some rank cannot have, so that none is started.
func (b *Binder) CheckMemory() error {
	for rank := range min(len(b.launch.Memory.Nodes), len(b.launch.Ranks)) {
		if _, _, err := b.numaNodes().resolve(b.launch.Memory, rank, nil); err != nil {
			return err
		}
	}
	return nil
}

// bindMemory gives the calling thread the policy of a rank that may run on cpus.
func (b *Binder) bindMemory(localRank int, cpus idset.Set) error {
	if b.launch.Memory.Mode == jobinfo.InheritedMemory {
		return nil
	}
	all := b.numaNodes()
	mode, nodes, err := all.resolve(b.launch.Memory, localRank, cpus)
	if err != nil {
		return err
	}
	// With one node all policies are the same, so it does not matter if the kernel or a container refuses the call.
	if err := proc.NewMemoryPolicy(mode, nodes).Set(); err != nil && all.allowed.Len() > 1 {
		return fmt.Errorf("cannot set its memory policy: %w; a container may forbid that, so leave out --mem-bind", err)
	}
	return nil
}
