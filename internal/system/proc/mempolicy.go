package proc

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file reads and sets the policy by which a thread's pages are put on NUMA nodes.

// A MemoryPolicy is a mode, such as unix.MPOL_BIND, with a bit for each NUMA node that Linux can be built for.
type MemoryPolicy struct {
	mode  int32
	nodes [1024 / 64]uint64
}

// NewMemoryPolicy returns a policy for some NUMA nodes.
func NewMemoryPolicy(mode int32, nodes idset.Set) MemoryPolicy {
	p := MemoryPolicy{mode: mode}
	for node := range nodes.Intersect(idset.Range(0, 64*len(p.nodes)-1)).All() {
		p.nodes[node/64] |= 1 << (node % 64)
	}
	return p
}

// maxNode is the size of the mask as the system calls count it, which is one more than its bits.
func (p *MemoryPolicy) maxNode() uintptr { return uintptr(64*len(p.nodes) + 1) }

// CurrentMemoryPolicy returns that of the calling thread, or the default one if the kernel does not say.
func CurrentMemoryPolicy() (p MemoryPolicy) {
	_, _, _ = unix.RawSyscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&p.mode)),
		uintptr(unsafe.Pointer(&p.nodes)), p.maxNode(), 0, 0, 0)
	return p
}

// Set gives the policy to the calling thread, and so to the processes that it starts.
func (p MemoryPolicy) Set() error {
	_, _, errno := unix.RawSyscall(unix.SYS_SET_MEMPOLICY, uintptr(p.mode), uintptr(unsafe.Pointer(&p.nodes)),
		p.maxNode())
	if errno != 0 {
		return errno
	}
	return nil
}
