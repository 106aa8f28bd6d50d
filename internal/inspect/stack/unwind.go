package stack

import (
	"encoding/binary"
	"hash/fnv"
)

// This file follows a captured stack from its innermost frame outward.

// registers holds what is known of a frame's registers, by their DWARF numbers.
type registers struct {
	pc     uint64
	values [registerCount]uint64
	known  uint64 // a bit for each value
}

// allRegisters is registers.known for a thread that has been stopped.
const allRegisters = 1<<registerCount - 1

func (r *registers) get(n uint64) (uint64, bool) {
	if n >= registerCount {
		return 0, false
	}
	return r.values[n], r.known&(1<<n) != 0
}

func (r *registers) set(n, value uint64) {
	r.values[n] = value
	r.known |= 1 << n
}

// A rawFrame is one frame of a thread's stack, not yet named.
type rawFrame struct {
	registers
	address uint64 // within the instruction that runs, or that has made a call
	module  *module
	offset  uint64 // address, as the module's tables have it
	signal  bool   // the frames further in belong to a signal handler
}

// A backtrace is a captured thread, and the frames that unwinding finds.
type backtrace struct {
	*addressSpace
	capture
	frames   []rawFrame // the innermost first
	complete bool
}

// maxFrames is far more than a report can show.
const maxFrames = 512

// load reads a word of the stack, from the captured top if it lies there. Otherwise it reads the living process, which
// is sound for a thread that waits, because its outer frames do not change.
func (t *backtrace) load(address uint64) (uint64, bool) {
	if at := address - t.TopAt; len(t.Top) >= wordSize && at <= uint64(len(t.Top)-wordSize) {
		return binary.LittleEndian.Uint64(t.Top[at:]), true
	}
	return t.word(address)
}

// unwind fills in t.frames and t.complete.
func (t *backtrace) unwind() {
	r := registers{pc: t.PC, values: t.Registers, known: t.Known}
	if t.HasFailed {
		r = t.undoWildCall(r)
	}
	interrupted := true // the frame was stopped at r.pc, and has not made a call that returns there
	for len(t.frames) < maxFrames && r.pc != 0 {
		f := rawFrame{registers: r, address: r.pc}
		if !interrupted {
			f.address-- // A return address may already lie in the next line or function.
		}
		f.module, f.offset = t.moduleAt(f.address)
		row := f.module.row(f.offset)
		if row == nil {
			row = framePointerRow()
		}
		f.signal = row.signal
		t.frames = append(t.frames, f)
		t.complete = row.rules[row.returnRegister].kind == undefined
		if t.complete {
			return
		}
		caller, ok := t.caller(&r, row)
		// A caller's frame lies above its callee's, except that a signal handler may have a stack of its own.
		if !ok || !row.signal && caller.values[stackPointer] < r.values[stackPointer] {
			return
		}
		r = caller
		interrupted = row.signal
	}
}

// framePointerRow is the guess for code that has no unwind table: the frame pointer points to the caller's frame
// pointer, and the return address is in the next word.
func framePointerRow() *row {
	r := &row{returnRegister: returnAddress}
	r.cfa = rule{kind: inRegister, register: framePointer, offset: 2 * wordSize}
	r.rules[framePointer] = rule{kind: savedAt, offset: -2 * wordSize}
	r.rules[returnAddress] = rule{kind: savedAt, offset: -wordSize}
	return r
}

// caller applies a row to a frame's registers. It reports false if the return address cannot be found, or if the frame
// would be its own caller.
func (t *backtrace) caller(r *registers, row *row) (caller registers, ok bool) {
	cfa, ok := t.apply(row.cfa, r, nil)
	if !ok {
		return caller, false
	}
	caller.set(stackPointer, cfa)
	for n, rule := range row.rules {
		if rule.kind == unchanged && (calleeSaved>>n&1 != 0 || uint64(n) == row.returnRegister) {
			rule.kind = inRegister
			rule.register = uint64(n)
		}
		if value, ok := t.apply(rule, r, []uint64{cfa}); ok {
			caller.set(uint64(n), value)
		}
	}
	caller.pc, ok = caller.get(row.returnRegister)
	caller.pc &= addressBits
	return caller, ok && (caller.pc != r.pc || cfa != r.values[stackPointer])
}

// apply returns the value that a rule gives. cfa holds the CFA, and is empty while the CFA itself is being computed.
func (t *backtrace) apply(rule rule, r *registers, cfa []uint64) (value uint64, ok bool) {
	switch rule.kind {
	case inRegister:
		value, ok = r.get(rule.register)
		value += uint64(rule.offset)
	case savedAt, isOffset:
		value, ok = cfa[0]+uint64(rule.offset), true
	case savedAtExpression, isExpression:
		value, ok = evaluate(rule.expression, cfa, r, t.load)
	}
	if ok && (rule.kind == savedAt || rule.kind == savedAtExpression) {
		return t.load(value)
	}
	return value, ok
}

// digestFrame hashes the variables of a frame and of its nearest callers. They change while the program loops, and stay
// the same while a call hangs.
func (p *addressSpace) digestFrame(s rawFrame) uint64 {
	variables := make([]byte, 16<<10)
	p.read(variables, s.values[stackPointer]) // If the stack ends sooner, the rest stays zero.
	for n, value := range s.values {
		if (calleeSaved&s.known)>>n&1 != 0 {
			variables = binary.LittleEndian.AppendUint64(variables, value)
		}
	}
	digest := fnv.New64a()
	digest.Write(variables)
	return digest.Sum64()
}
