package core

import "unsafe"

// This file holds the format of a frame, which is a header and then, for some kinds, a payload.

// A header starts each frame. It is sent as it lies in memory, so all hosts of a job must have one byte order.
type header struct {
	stamp        uint64 // in shared memory only: written last, to show that the record is complete
	commID       uint64
	size         int64  // the bytes of the whole message
	call         callID // the collective that the message belongs to; 0 for point-to-point
	tag          int32  // the tag, or a collective's root
	typeID       uint32
	rendezvousID uint32 // pairs a CTS with its RTS
	partLength   uint16 // in shared memory only: the bytes of the payload that are in this record
	kind         frameKind
	_            uint8
}

const headerSize = int(unsafe.Sizeof(header{}))

type frameKind uint8

const (
	frameEager  frameKind = iota // a message with its data
	frameRTS                     // request to send: a message without its data
	frameCTS                     // clear to send: asks for size bytes of those data
	frameData                    // the data that a CTS has asked for
	frameCredit                  // gives back size bytes of credit
	frameNotice                  // a notice, with its text as the payload
)

func (h *header) payloadSize() int {
	if h.kind == frameEager || h.kind == frameData || h.kind == frameNotice {
		return int(h.size)
	}
	return 0
}

// asBytes returns the header's own memory, not a copy.
func (h *header) asBytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(h)), headerSize) }
