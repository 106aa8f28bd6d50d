// Package topo describes the CPUs of a machine.
package topo

import (
	"fmt"
	"io/fs"
	"math/bits"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/idset"
)

// maxCPUs is the most that Linux can be built for.
const maxCPUs = 8192

// Granted returns the CPUs that the calling thread may use.
func Granted() (idset.Set, error) {
	var mask [maxCPUs / 64]uint64
	if _, _, errno := unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY, 0, unsafe.Sizeof(mask), uintptr(unsafe.Pointer(&mask))); errno != 0 {
		return nil, fmt.Errorf("cannot read the CPU mask: %w", errno)
	}
	var cpus []int
	for i, word := range mask {
		for ; word != 0; word &= word - 1 {
			cpus = append(cpus, 64*i+bits.TrailingZeros64(word))
		}
	}
	return idset.Of(cpus...), nil
}

// CountCores returns how many cores the CPUs belong to. sys is the tree at
// /sys. A CPU that it does not describe counts as a core.
func CountCores(sys fs.FS, cpus idset.Set) int {
	cores := 0
	var counted idset.Set
	for cpu := range cpus.All() {
		if counted.Has(cpu) {
			continue
		}
		cores++
		text, _ := fs.ReadFile(sys, fmt.Sprintf("devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu))
		siblings, _ := idset.Parse(string(text))
		counted = counted.Union(siblings)
	}
	return cores
}
