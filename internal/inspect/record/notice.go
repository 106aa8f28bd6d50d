package record

import (
	"os"
	"syscall"
	"time"
	"unsafe"
)

// This file holds the notice with which a rank says that it is about to fail. c/notices.h is the other end.

// HoldTime is the longest that a rank waits for its notice to be released.
const HoldTime = holdSeconds * time.Second

// QuestionTime is the longest that a rank waits for the answer to a Question.
const QuestionTime = questionSeconds * time.Second

// A NoticeKind is how a rank is about to fail, or else what the checks of --strict want of the agent.
type NoticeKind noticeKind

// The kinds of Notice.
const (
	FatalSignal = NoticeKind(noticeSignal)
	EarlyExit   = NoticeKind(noticeExit) // it has called exit, and not MPI_Finalize
	AbortCall   = NoticeKind(noticeAbort)

	NewFinding = NoticeKind(noticeFinding)
	Question   = NoticeKind(noticeQuestion) // whether the call at Address is excused from waiting for its peers
)

// A Notice is from a thread that waits until Release.
type Notice struct {
	Kind          NoticeKind
	Pid           int
	Tid           int // in the rank's own namespace
	IsFirstThread bool
	Status        int // of exit, or the code of MPI_Abort

	// These are from a signal's siginfo_t.
	Signal  syscall.Signal
	Code    int
	Address uint64
	Sender  int // 0 for the kernel or the rank itself, and -1 for a process outside the rank's namespace

	PC        uint64
	Registers [maxRegisters]uint64 // by their DWARF numbers
	Known     uint64               // a bit for each of Registers

	Memory *os.File // nil if the rank could not open it
	hold   *os.File
}

// Affirm answers a Question with yes. It must come before Release.
func (n *Notice) Affirm() { _, _ = n.hold.Write([]byte{1}) } // A rank that has stopped waiting needs no answer.

// Release lets the rank go on.
func (n *Notice) Release() {
	_ = n.hold.Close()
	_ = n.Memory.Close() // This is harmless if it is nil.
}

// noticeIn returns the notice in the data of a datagram from pid, or nil. It does not close the files.
func noticeIn(data []byte, pid int, files []*os.File) *Notice {
	var raw notice
	if len(data) != int(unsafe.Sizeof(raw)) || len(files) == 0 {
		return nil
	}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&raw)), len(data)), data)
	if raw.format != pageFormat {
		return nil
	}
	n := &Notice{
		Kind: NoticeKind(raw.kind), Pid: pid, Tid: int(raw.tid), IsFirstThread: raw.isFirstThread != 0,
		Status: int(raw.status), Signal: syscall.Signal(raw.signal), Code: int(raw.code), Address: raw.address,
		Sender: int(raw.sender), PC: raw.pc, Registers: raw.registers, Known: raw.known, hold: files[0],
	}
	if len(files) > 1 {
		n.Memory = files[1]
	}
	return n
}
