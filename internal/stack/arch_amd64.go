package stack

import (
	"bytes"
	"encoding/binary"
	"slices"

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

// bearsStop reports whether a system call goes on unharmed after its thread was stopped.
func bearsStop(call int) bool {
	return slices.Contains([]int{
		unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_RESTART_SYSCALL, unix.SYS_POLL, unix.SYS_PPOLL, unix.SYS_SELECT,
		unix.SYS_PSELECT6, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_PAUSE, unix.SYS_RT_SIGSUSPEND, unix.SYS_SCHED_YIELD, unix.SYS_READ,
	}, call)
}

func readRegisters(tid int) (r registers, err error) {
	var k unix.PtraceRegs
	if err := unix.PtraceGetRegs(tid, &k); err != nil {
		return r, err
	}
	// A thread may just have entered a call that a stop makes fail. Have the kernel make that call again.
	const restartUnlessHandled = 514
	failing := []uint64{unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2, unix.SYS_RT_SIGTIMEDWAIT, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP,
		unix.SYS_IO_GETEVENTS, unix.SYS_READ, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_ACCEPT, unix.SYS_ACCEPT4}
	if -k.Rax == uint64(unix.EINTR) && slices.Contains(failing, k.Orig_rax) {
		k.Rax = 1<<64 - restartUnlessHandled
		_ = unix.PtraceSetRegs(tid, &k) // it has been killed
	}
	return registers{pc: k.Rip, known: 1<<registerCount - 1, values: [registerCount]uint64{
		k.Rax, k.Rdx, k.Rcx, k.Rbx, k.Rsi, k.Rdi, k.Rbp, k.Rsp, k.R8, k.R9, k.R10, k.R11, k.R12, k.R13, k.R14, k.R15, k.Rip,
	}}, nil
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
