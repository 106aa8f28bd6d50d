package stack

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"
)

// This file holds what is particular to x86-64: its registers, its system calls and its call instructions.

// Registers are numbered as DWARF numbers them in the System V ABI.
const (
	regRAX = iota
	regRDX
	regRCX
	regRBX
	regRSI
	regRDI
	regRBP
	regRSP
	regR8
	regR9
	regR10
	regR11
	regR12
	regR13
	regR14
	regR15
	regRIP
)

// Each architecture defines these for the rest of the package.
const (
	registerCount = regRIP + 1
	stackPointer  = regRSP
	framePointer  = regRBP
	returnAddress = regRIP // the column of an unwind table that holds it

	// calleeSaved has a bit for each register that a called function must preserve.
	calleeSaved = 1<<regRBX | 1<<regRBP | 1<<regR12 | 1<<regR13 | 1<<regR14 | 1<<regR15
	// addressBits masks the part of a return address that is the address. Here that is all of it.
	addressBits = 1<<64 - 1
	elfMachine  = elf.EM_X86_64
)

// stopSafeCalls lists the system calls that go on unharmed after their thread was stopped.
func stopSafeCalls() []int {
	return []int{
		unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_RESTART_SYSCALL, unix.SYS_POLL,
		unix.SYS_PPOLL, unix.SYS_SELECT, unix.SYS_PSELECT6, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_PAUSE,
		unix.SYS_RT_SIGSUSPEND, unix.SYS_SCHED_YIELD, unix.SYS_READ,
	}
}

// archCallsFailedByStop returns the part of callsFailedByStop that other architectures lack.
func archCallsFailedByStop() []int { return []int{unix.SYS_EPOLL_WAIT} }

func dwarfRegisters(k *unix.PtraceRegs) registers {
	return registers{pc: k.Rip, known: allRegisters, values: [registerCount]uint64{
		regRAX: k.Rax, regRDX: k.Rdx, regRCX: k.Rcx, regRBX: k.Rbx, regRSI: k.Rsi, regRDI: k.Rdi,
		regRBP: k.Rbp, regRSP: k.Rsp, regR8: k.R8, regR9: k.R9, regR10: k.R10, regR11: k.R11,
		regR12: k.R12, regR13: k.R13, regR14: k.R14, regR15: k.R15, regRIP: k.Rip,
	}}
}

// A perf event gives the general registers and the program counter, in the order of registersOfEvent.
const eventRegisterMask, eventRegisterCount = 0xff01ff, 17

func registersOfEvent(v [eventRegisterCount]uint64) registers {
	return dwarfRegisters(&unix.PtraceRegs{
		Rax: v[0], Rbx: v[1], Rcx: v[2], Rdx: v[3], Rsi: v[4], Rdi: v[5], Rbp: v[6], Rsp: v[7], Rip: v[8],
		R8: v[9], R9: v[10], R10: v[11], R11: v[12], R12: v[13], R13: v[14], R14: v[15], R15: v[16],
	})
}

// repairsCalls says that a system call which a stop has cut short can be finished or made again.
const repairsCalls = true

func resultOf(k *unix.PtraceRegs) int64 { return int64(k.Rax) }

func setResult(k *unix.PtraceRegs, result uint64) { k.Rax = result }

// These are the encodings of the instructions that this file recognises. A displacement of four bytes follows each call
// and jump, and counts from the end of the instruction.
const (
	x86Syscall      = "\x0f\x05"         // syscall
	x86CallDirect   = "\xe8"             // call disp
	x86CallIndirect = "\xff\x15"         // call *disp(%rip)
	x86JumpIndirect = "\xff\x25"         // jmp *disp(%rip)
	x86Endbr64      = "\xf3\x0f\x1e\xfa" // endbr64, with which a PLT stub may begin
	x86BndPrefix    = "\xf2"             // bnd, which may stand before a stub's jump

	displacementSize = 4
)

// returningFrom returns the system call that the tracee has stopped on its way out of, if any. It accepts only a call
// made with the syscall instruction, because those made with int 0x80 have other numbers.
func (e *tracee) returningFrom(k *unix.PtraceRegs) (c systemCall, ok bool) {
	if int64(k.Orig_rax) < 0 {
		return c, false
	}
	var before [len(x86Syscall)]byte
	readMemory(e.pid, k.Rip-uint64(len(before)), before[:])
	c = systemCall{int(k.Orig_rax), [6]uint64{k.Rdi, k.Rsi, k.Rdx, k.R10, k.R8, k.R9}}
	return c, string(before[:]) == x86Syscall
}

// rewindToCall changes the registers of a thread that is returning from a system call, so that it makes c next.
func rewindToCall(k *unix.PtraceRegs, c systemCall) {
	k.Rip -= uint64(len(x86Syscall))
	k.Rax = uint64(c.number)
	k.Rdi, k.Rsi, k.Rdx, k.R10, k.R8, k.R9 = c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], c.args[5]
}

// setRestart changes the result of a call that has failed with EINTR, so that the kernel makes the call again. If a
// signal handler is to run first, the kernel turns the result back into EINTR.
func setRestart(k *unix.PtraceRegs) { k.Rax = 1<<64 - errnoRestartNoHand }

// callee returns the function that the instruction before a return address has called, or 0. This names a function that
// has since made a tail call, and so has left no frame.
func (p *addressSpace) callee(returnTo uint64) uint64 {
	var call [len(x86CallIndirect) + displacementSize]byte
	if !p.read(call[:], returnTo-uint64(len(call))) {
		return 0
	}
	opcode := string(call[:len(x86CallIndirect)])
	operand := displace(returnTo, call[len(opcode):])
	switch {
	case opcode == x86CallIndirect:
		target, _ := p.word(operand)
		return target
	case strings.HasSuffix(opcode, x86CallDirect):
		return p.followStub(operand)
	}
	return 0
}

// followStub returns the function to which the PLT stub at address jumps. If there is no stub, it returns address.
func (p *addressSpace) followStub(address uint64) uint64 {
	var stub [len(x86Endbr64+x86BndPrefix+x86JumpIndirect) + displacementSize]byte
	p.read(stub[:], address)
	jump := bytes.TrimPrefix(stub[:], []byte(x86Endbr64))
	jump = bytes.TrimPrefix(jump, []byte(x86BndPrefix))
	displacement, isJump := bytes.CutPrefix(jump, []byte(x86JumpIndirect))
	if !isJump {
		return address
	}
	end := address + uint64(len(stub)-len(displacement)) + displacementSize
	target, _ := p.word(displace(end, displacement))
	return target
}

// displace adds an instruction's signed displacement to the address of its end.
func displace(end uint64, displacement []byte) uint64 {
	return end + uint64(int32(binary.LittleEndian.Uint32(displacement)))
}
