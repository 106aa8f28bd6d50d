package stack

// This file evaluates the DWARF expressions that compilers put in unwind tables: for realigned stacks, signal frames
// and PLT stubs. These have no jumps, so evaluation always ends.

// An evaluator is DWARF's stack machine. As with a cursor, any error sets failed.
type evaluator struct {
	cursor
	stack     []uint64
	registers *registers
	load      func(address uint64) (value uint64, ok bool)
}

// evaluate runs an expression that starts with the given stack, and returns the value that ends on top.
func evaluate(expression []byte, stack []uint64, r *registers, load func(uint64) (uint64, bool)) (uint64, bool) {
	e := evaluator{cursor: cursor{data: expression}, stack: stack, registers: r, load: load}
	for !e.failed && len(e.data) > 0 {
		result := e.execute(e.byte())
		e.stack = append(e.stack, result)
	}
	value := e.pop()
	return value, !e.failed
}

// require passes on a value, and fails the evaluation if that value is not valid.
func (e *evaluator) require(value uint64, valid bool) uint64 {
	e.failed = e.failed || !valid
	return value
}

func (e *evaluator) pop() uint64 {
	last := len(e.stack) - 1
	if last < 0 {
		e.failed = true
		return 0
	}
	top := e.stack[last]
	e.stack = e.stack[:last]
	return top
}

// execute consumes the operands of one operation, and returns the value to push.
func (e *evaluator) execute(op byte) uint64 {
	switch {
	case opLit0 <= op && op <= opLit31:
		return uint64(op - opLit0)
	case opBreg0 <= op && op <= opBreg31:
		return e.require(e.registers.get(uint64(op-opBreg0))) + uint64(e.sleb())
	}
	switch op {
	case opConst1u:
		return e.unsigned(1)
	case opConst2u:
		return e.unsigned(2)
	case opConst4u:
		return e.unsigned(4)
	case opConst8u, opConst8s:
		return e.unsigned(8)
	case opConst1s:
		return e.signed(1)
	case opConst2s:
		return e.signed(2)
	case opConst4s:
		return e.signed(4)
	case opConstu:
		return e.uleb()
	case opConsts:
		return uint64(e.sleb())
	case opDeref:
		return e.require(e.load(e.pop()))
	case opPlusUconst:
		return e.pop() + e.uleb()
	}
	second := e.pop()
	first := e.pop()
	return e.require(binaryOperation(op, first, second))
}

func binaryOperation(op byte, a, b uint64) (value uint64, known bool) {
	switch op {
	case opAnd:
		return a & b, true
	case opMinus:
		return a - b, true
	case opMul:
		return a * b, true
	case opPlus:
		return a + b, true
	case opShl:
		return a << b, true
	case opGe:
		if int64(a) >= int64(b) {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}
