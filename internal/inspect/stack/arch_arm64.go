package stack

import (
	"debug/elf"

	"golang.org/x/sys/unix"
)

// This file holds what is particular to arm64: its registers and its system calls.

// Registers are numbered as DWARF numbers them: x0 to x30 are 0 to 30, and the stack pointer follows.
const (
	regX19 = 19
	regX29 = 29
	regX30 = 30
	regSP  = 31
)

// Each architecture defines these for the rest of the package.
const (
	registerCount = regSP + 1
	stackPointer  = regSP
	framePointer  = regX29
	returnAddress = regX30 // the link register

	// calleeSaved has a bit for each register that a called function must preserve: x19 to x29.
	calleeSaved = 1<<(regX29+1) - 1<<regX19
	// addressBits masks the part of a return address that is the address. The other bits may hold a signature.
	addressBits = 1<<48 - 1
	elfMachine  = elf.EM_AARCH64
)

// stopSafeCalls lists the system calls that go on unharmed after their thread was stopped.
func stopSafeCalls() []int {
	return []int{
		unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_RESTART_SYSCALL, unix.SYS_PPOLL,
		unix.SYS_PSELECT6, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_RT_SIGSUSPEND, unix.SYS_SCHED_YIELD,
	}
}

// archCallsFailedByStop returns the part of callsFailedByStop that other architectures lack.
func archCallsFailedByStop() []int { return nil }

func dwarfRegisters(k *unix.PtraceRegs) registers {
	r := registers{pc: k.Pc, known: allRegisters}
	copy(r.values[:], k.Regs[:])
	r.values[stackPointer] = k.Sp
	return r
}

// A perf event gives the general registers, the stack pointer and the program counter, in that order.
const eventRegisterMask, eventRegisterCount = 1<<33 - 1, 33

func registersOfEvent(v [eventRegisterCount]uint64) registers {
	return dwarfRegisters(&unix.PtraceRegs{Regs: [31]uint64(v[:31]), Sp: v[31], Pc: v[32]})
}

// repairsCalls is false, because the result of a system call takes the register of its first argument. No tracer can
// learn that argument afterwards, so a call that a stop has cut short can be neither finished nor made again.
const repairsCalls = false

func resultOf(k *unix.PtraceRegs) int64 { return int64(k.Regs[0]) }

// returningFrom knows of no call, so the three functions after it are never reached.
func (e *tracee) returningFrom(*unix.PtraceRegs) (c systemCall, ok bool) { return c, false }

func setResult(*unix.PtraceRegs, uint64)        {}
func rewindToCall(*unix.PtraceRegs, systemCall) {}
func setRestart(*unix.PtraceRegs)               {}

// callee would return the function that the instruction before a return address has called. Instructions are not
// decoded on arm64, so it returns 0.
func (p *addressSpace) callee(uint64) uint64 { return 0 }
