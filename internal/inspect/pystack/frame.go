package pystack

// This file reads a thread's list of frames.

const (
	maxFrames = 200
	maxLinks  = 4 * maxFrames // counts the frames that are left out, too

	firstEntryOwner = 3 // from this owner up, a frame only marks a call from C
	tagBits         = 3 // 3.14 keeps flags in the low bits of the pointer to the code
	codeUnit        = 2 // the bytes of an instruction
)

// appendFrames adds the frame at address and its callers.
func (r *reader) appendFrames(frames []Frame, address uint64) []Frame {
	for links := 0; address != 0 && len(frames) < maxFrames; links++ {
		if links == maxLinks {
			r.fail("the list of frames does not end")
			break
		}
		if frame, ok := r.frame(address); ok {
			frames = append(frames, frame)
		}
		address = r.word(address + r.caller)
	}
	return frames
}

// frame reads a frame, unless it is one that a traceback would leave out.
func (r *reader) frame(address uint64) (Frame, bool) {
	if r.owner != 0 && r.byte(address+r.owner) >= firstEntryOwner {
		return Frame{}, false
	}
	code := r.word(address+r.code) &^ tagBits
	offset, started := r.position(address, code)
	if !started {
		return Frame{}, false
	}
	frame := r.frameOf(code, offset)
	return frame, r.err == nil
}

// frameOf names the place that lies offset bytes into a code object's instructions.
func (r *reader) frameOf(code uint64, offset int64) Frame {
	line := r.findLine(r.bytes(r.word(code+r.lineTable)), int(r.int32(code+r.firstLine)), offset)
	return Frame{Function: r.string(r.word(code + r.name)), File: r.string(r.word(code + r.file)), Line: max(line, 0)}
}

// position returns how many bytes into its code a frame is, and whether it has
// started. The shim that a class puts under __init__ never counts as started.
func (r *reader) position(frame, code uint64) (offset int64, started bool) {
	if r.lastiUnit != 0 {
		offset = r.lastiUnit * int64(r.int32(frame+r.instruction))
		return offset, offset >= 0
	}
	offset = int64(r.word(frame+r.instruction) - (code + r.bytecode))
	return offset, offset >= codeUnit*int64(r.int32(code+r.prologue))
}
