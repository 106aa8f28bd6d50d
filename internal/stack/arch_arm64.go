package stack

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/proc"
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

func resultOf(k *unix.PtraceRegs) int64 { return int64(k.Regs[0]) }

func setResult(k *unix.PtraceRegs, result uint64) { k.Regs[0] = result }

// callInstruction is svc 0.
const callInstruction = "\x01\x00\x00\xd4"

// returningFrom returns the system call that the tracee has stopped on its way out of, if any.
//
// By the time of the stop, the result has taken the register of the first argument, and the kernel has forgotten that
// the thread was in a call. It still has that argument, and shows it in /proc while it is told the call's number.
func (e *tracee) returningFrom(k *unix.PtraceRegs) (c systemCall, ok bool) {
	var before [len(callInstruction)]byte
	readMemory(e.pid, k.Pc-uint64(len(before)), before[:])
	c = systemCall{int(int32(k.Regs[8])), [6]uint64(k.Regs[:6])}
	if string(before[:]) != callInstruction || c.number < 0 || !e.setCallNumber(int32(c.number)) {
		return c, false
	}
	defer e.setCallNumber(-1)
	shown, ok := proc.BlockedIn(e.pid, e.tid)
	c.args[0] = shown.Args[0]
	return c, ok && shown.Number == c.number
}

func (e *tracee) setCallNumber(number int32) bool {
	const callNumberSet = 0x404 // NT_ARM_SYSTEM_CALL
	vector := unix.Iovec{Base: (*byte)(unsafe.Pointer(&number)), Len: uint64(unsafe.Sizeof(number))}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_SETREGSET, uintptr(e.tid), callNumberSet,
		uintptr(unsafe.Pointer(&vector)), 0, 0)
	return errno == 0
}

// prepare sets back a thread that returns from a system call, so that it makes c.
func prepare(k *unix.PtraceRegs, c systemCall) {
	k.Pc, k.Regs[8] = k.Pc-uint64(len(callInstruction)), uint64(c.number)
	copy(k.Regs[:], c.args[:])
}

// restart makes a call again that has failed with EINTR. A signal that arrives now seems to have come just before it.
func restart(k *unix.PtraceRegs, c systemCall) { prepare(k, c) }

// callee returns the function that the instruction before a return address has called, or 0 as here, where that is not worked out.
func (p *addressSpace) callee(uint64) uint64 { return 0 }
