package stack

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Registers have DWARF's numbers.
const (
	registerCount = 17
	stackPointer  = 7
	framePointer  = 6
	kept          = 1<<3 | 1<<6 | 0xf<<12 // by a function that is called
	addressBits   = 1<<64 - 1
	machine       = 62 // in an ELF header
)

// bearingStops lists the system calls that go on unharmed after their thread was stopped.
func bearingStops() []int {
	return []int{
		unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_RESTART_SYSCALL, unix.SYS_POLL,
		unix.SYS_PPOLL, unix.SYS_SELECT, unix.SYS_PSELECT6, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_PAUSE,
		unix.SYS_RT_SIGSUSPEND, unix.SYS_SCHED_YIELD, unix.SYS_READ,
	}
}

// ownFailingAtStops is the part of failingAtStops that other machines lack.
func ownFailingAtStops() []int { return []int{unix.SYS_EPOLL_WAIT} }

func dwarfRegisters(k *unix.PtraceRegs) registers {
	return registers{pc: k.Rip, known: 1<<registerCount - 1, values: [registerCount]uint64{
		k.Rax, k.Rdx, k.Rcx, k.Rbx, k.Rsi, k.Rdi, k.Rbp, k.Rsp,
		k.R8, k.R9, k.R10, k.R11, k.R12, k.R13, k.R14, k.R15, k.Rip,
	}}
}

// repairsCalls says that a system call which a stop has cut short can be finished or made again.
const repairsCalls = true

func resultOf(k *unix.PtraceRegs) int64 { return int64(k.Rax) }

func setResult(k *unix.PtraceRegs, result uint64) { k.Rax = result }

// callInstruction is syscall. The calls that are made with int 0x80 have other numbers.
const callInstruction = "\x0f\x05"

// returningFrom returns the system call that the tracee has stopped on its way out of, if any.
func (e *tracee) returningFrom(k *unix.PtraceRegs) (c systemCall, ok bool) {
	if int64(k.Orig_rax) < 0 {
		return c, false
	}
	var before [len(callInstruction)]byte
	readMemory(e.pid, k.Rip-uint64(len(before)), before[:])
	c = systemCall{int(k.Orig_rax), [6]uint64{k.Rdi, k.Rsi, k.Rdx, k.R10, k.R8, k.R9}}
	return c, string(before[:]) == callInstruction
}

// prepare sets back a thread that returns from a system call, so that it makes c.
func prepare(k *unix.PtraceRegs, c systemCall) {
	k.Rip, k.Rax = k.Rip-uint64(len(callInstruction)), uint64(c.number)
	k.Rdi, k.Rsi, k.Rdx, k.R10, k.R8, k.R9 = c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], c.args[5]
}

// restart has the kernel make a call again that has failed with EINTR, unless a signal handler is to run first.
func restart(k *unix.PtraceRegs, _ systemCall) {
	const restartUnlessHandled = 514
	k.Rax = 1<<64 - restartUnlessHandled
}

// callee returns the function that the instruction before a return address has called, or 0.
// That names a function which has since jumped to another, and left no frame.
func (p *addressSpace) callee(returnTo uint64) uint64 {
	displaced := func(end uint64, operand []byte) uint64 {
		return end + uint64(int32(binary.LittleEndian.Uint32(operand)))
	}
	var call [6]byte
	var stub [11]byte
	var slot uint64
	switch {
	case !p.read(call[:], returnTo-6):
	case call[0] == 0xff && call[1] == 0x15:
		slot = displaced(returnTo, call[2:])
	case call[1] == 0xe8:
		target := displaced(returnTo, call[2:])
		p.read(stub[:], target)
		jump := bytes.TrimPrefix(bytes.TrimPrefix(stub[:], []byte("\xf3\x0f\x1e\xfa")), []byte("\xf2"))
		if jump[0] != 0xff || jump[1] != 0x25 {
			return target
		}
		slot = displaced(target+uint64(len(stub)-len(jump))+6, jump[2:])
	}
	target, _ := p.word(slot)
	return target
}
