package stack

import (
	"encoding/binary"
	"hash/fnv"
)

type registers struct {
	pc     uint64
	values [registerCount]uint64
	known  uint64 // a bit for each value
}

func (r *registers) get(n uint64) (uint64, bool) {
	if n >= registerCount {
		return 0, false
	}
	return r.values[n], r.known&(1<<n) != 0
}

func (r *registers) set(n, value uint64) { r.values[n], r.known = value, r.known|1<<n }

// A site is one frame of a thread's stack, not yet named.
type site struct {
	registers
	address uint64 // within the instruction that runs, or that has made a call
	module  *module
	offset  uint64 // address, as the module has it
	signal  bool   // the sites before it are a signal handler's
}

// A backtrace is a captured thread, and the frames that unwinding finds.
type backtrace struct {
	*addressSpace
	capture
	sites    []site // the innermost first
	complete bool
}

// maxFrames is far more than a report can show.
const maxFrames = 512

func (c *backtrace) load(address uint64) (uint64, bool) {
	if at := address - c.TopAt; len(c.Top) >= 8 && at <= uint64(len(c.Top)-8) {
		return binary.LittleEndian.Uint64(c.Top[at:]), true
	}
	return c.word(address) // the outer frames of a thread that waits do not change
}

func (c *backtrace) unwind() {
	r, interrupted := registers{c.PC, c.Registers, c.Known}, true
	for len(c.sites) < maxFrames && r.pc != 0 {
		s := site{registers: r, address: r.pc}
		if !interrupted {
			s.address--
		}
		s.module, s.offset = c.moduleAt(s.address)
		row := s.module.row(s.offset)
		if row == nil {
			row = byFramePointer()
		}
		s.signal = row.signal
		c.sites = append(c.sites, s)
		if c.complete = row.rules[row.returnIn].how == undefined; c.complete {
			return
		}
		caller, ok := c.caller(&r, row)
		if !ok || !row.signal && caller.values[stackPointer] < r.values[stackPointer] {
			return
		}
		r, interrupted = caller, row.signal
	}
}

// byFramePointer is the guess for code that has no unwind table.
func byFramePointer() *row {
	const returnIn = registerCount - 1 - registerCount/32 // the pc on amd64, and the link register on arm64
	r := &row{cfa: rule{how: inRegister, register: framePointer, offset: 16}, returnIn: returnIn}
	r.rules[framePointer], r.rules[returnIn] = rule{how: savedAt, offset: -16}, rule{how: savedAt, offset: -8}
	return r
}

func (c *backtrace) caller(r *registers, row *row) (caller registers, ok bool) {
	cfa, ok := c.apply(row.cfa, r, nil)
	if !ok {
		return caller, false
	}
	caller.set(stackPointer, cfa)
	for n, rule := range row.rules {
		if rule.how == unchanged && (kept>>n&1 != 0 || uint64(n) == row.returnIn) {
			rule.how, rule.register = inRegister, uint64(n)
		}
		if value, ok := c.apply(rule, r, []uint64{cfa}); ok {
			caller.set(uint64(n), value)
		}
	}
	caller.pc, ok = caller.get(row.returnIn)
	caller.pc &= addressBits
	return caller, ok && (caller.pc != r.pc || cfa != r.values[stackPointer])
}

// apply takes the CFA, unless it is that which the rule gives.
func (c *backtrace) apply(rule rule, r *registers, cfa []uint64) (value uint64, ok bool) {
	switch rule.how {
	case inRegister:
		value, ok = r.get(rule.register)
		value += uint64(rule.offset)
	case savedAt, isOffset:
		value, ok = cfa[0]+uint64(rule.offset), true
	case savedAtExpression, isExpression:
		value, ok = evaluate(rule.expression, cfa, r, c.load)
	}
	if ok && (rule.how == savedAt || rule.how == savedAtExpression) {
		return c.load(value)
	}
	return value, ok
}

// mark digests the variables of a frame and those around it. In a loop they change; in a call that hangs they do not.
func (p *addressSpace) mark(s site) uint64 {
	variables := make([]byte, 16<<10)
	p.read(variables, s.values[stackPointer]) // the stack may end sooner
	for n, value := range s.values {
		if (kept&s.known)>>n&1 != 0 {
			variables = binary.LittleEndian.AppendUint64(variables, value)
		}
	}
	digest := fnv.New64a()
	digest.Write(variables)
	return digest.Sum64()
}
