package stack

import "golang.org/x/sys/unix"

// Registers have DWARF's numbers.
const (
	registerCount = 32
	stackPointer  = 31
	framePointer  = 29
	kept          = 0x7ff << 19 // by a function that is called
	addressBits   = 1<<48 - 1   // the others may hold a signature
	machine       = 183         // in an ELF header
)

// bearingStops lists the system calls that go on unharmed after their thread was stopped.
func bearingStops() []int {
	return []int{
		unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_RESTART_SYSCALL, unix.SYS_PPOLL,
		unix.SYS_PSELECT6, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_RT_SIGSUSPEND, unix.SYS_SCHED_YIELD,
	}
}

// ownFailingAtStops is the part of failingAtStops that other machines lack.
func ownFailingAtStops() []int { return nil }

func dwarfRegisters(k *unix.PtraceRegs) registers {
	r := registers{pc: k.Pc, known: 1<<registerCount - 1}
	copy(r.values[:], k.Regs[:])
	r.values[stackPointer] = k.Sp
	return r
}

// repairsCalls is false, because the result of a system call takes the register of its first argument. No tracer can
// learn that argument afterwards, so a call that a stop has cut short can be neither finished nor made again.
const repairsCalls = false

func resultOf(k *unix.PtraceRegs) int64 { return int64(k.Regs[0]) }

// returningFrom knows of no call, so the three functions after it are never reached.
func (e *tracee) returningFrom(*unix.PtraceRegs) (c systemCall, ok bool) { return c, false }

func setResult(*unix.PtraceRegs, uint64)   {}
func prepare(*unix.PtraceRegs, systemCall) {}
func restart(*unix.PtraceRegs, systemCall) {}

// callee returns the function that the instruction before a return address has called, or 0 as here, where that is not worked out.
func (p *addressSpace) callee(uint64) uint64 { return 0 }
