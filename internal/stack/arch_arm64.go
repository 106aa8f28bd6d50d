package stack

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Registers have DWARF's numbers.
const (
	registerCount = 32
	stackPointer  = 31
	framePointer  = 29
	kept          = 0x7ff << 19 // by a function that is called
	addressBits   = 1<<48 - 1   // the others may hold a signature
	machine       = 183         // in an ELF header
)

// bearsStop reports whether a system call goes on unharmed after its thread was stopped.
func bearsStop(call int) bool {
	return slices.Contains([]int{
		unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_RESTART_SYSCALL, unix.SYS_PPOLL,
		unix.SYS_PSELECT6, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_RT_SIGSUSPEND, unix.SYS_SCHED_YIELD,
	}, call)
}

func readRegisters(tid int) (r registers, err error) {
	var k unix.PtraceRegs
	if err := unix.PtraceGetRegs(tid, &k); err != nil {
		return r, err
	}
	r = registers{pc: k.Pc, known: 1<<registerCount - 1}
	copy(r.values[:], k.Regs[:])
	r.values[stackPointer] = k.Sp
	return r, nil
}

// callee returns the function that the instruction before a return address has called, or 0 as here, where that is not worked out.
func (p *addressSpace) callee(uint64) uint64 { return 0 }
