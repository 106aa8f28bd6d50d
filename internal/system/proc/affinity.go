package proc

import (
	"fmt"
	"math/bits"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file reads and sets the CPUs on which a thread may run.

// A cpuMask has a bit for each CPU that Linux can be built for. unix.CPUSet has too few.
type cpuMask [8192 / 64]uint64

// Affinity returns the CPUs that the calling thread may use.
func Affinity() (idset.Set, error) {
	var m cpuMask
	_, _, errno := unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY, 0, unsafe.Sizeof(m), uintptr(unsafe.Pointer(&m)))
	if errno != 0 {
		return nil, fmt.Errorf("cannot read the CPU mask: %w", errno)
	}
	var cpus []int
	for i, word := range m {
		for ; word != 0; word &= word - 1 { // Each step clears the lowest bit that is set.
			cpus = append(cpus, 64*i+bits.TrailingZeros64(word))
		}
	}
	return idset.Of(cpus...), nil
}

// SetAffinity confines the calling thread, and so the processes that it starts, to cpus.
func SetAffinity(cpus idset.Set) error {
	var m cpuMask
	for cpu := range cpus.Intersect(idset.Range(0, 64*len(m)-1)).All() {
		m[cpu/64] |= 1 << (cpu % 64)
	}
	_, _, errno := unix.Syscall(unix.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(m), uintptr(unsafe.Pointer(&m)))
	if errno != 0 {
		return errno
	}
	return nil
}

// CurrentCPU returns the CPU on which the calling thread runs.
func CurrentCPU() int {
	var cpu uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0) // It fails only for a bad pointer.
	return int(cpu)
}

// MoveTo moves the calling thread to a CPU, if it may run there. Its mask stays as it was.
func MoveTo(cpu int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed, one unix.CPUSet
	one.Set(cpu)
	if unix.SchedGetaffinity(0, &allowed) == nil && allowed.IsSet(cpu) && unix.SchedSetaffinity(0, &one) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // The kernel has just given this mask.
	}
}
