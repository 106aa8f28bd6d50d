package stack

// evaluate runs the DWARF expressions that compilers put in unwind tables: for
// realigned stacks, signal frames and PLT stubs. They have no jumps.
func evaluate(expression []byte, stack []uint64, r *registers, load func(uint64) (uint64, bool)) (value uint64, ok bool) {
	c := cursor{data: expression}
	pop := func() (top uint64) {
		if ok = ok && len(stack) > 0; ok {
			top, stack = stack[len(stack)-1], stack[:len(stack)-1]
		}
		return top
	}
	for ok = true; ok && len(c.data) > 0; stack = append(stack, value) {
		switch op := c.byte(); {
		case op >= 0x30 && op <= 0x4f:
			value = uint64(op - 0x30)
		case op >= 0x70 && op <= 0x8f:
			value, ok = r.get(uint64(op - 0x70))
			value += uint64(c.sleb())
		case op >= 0x08 && op <= 0x0f && op%2 == 0:
			value = c.unsigned(1 << ((op - 0x08) / 2))
		case op >= 0x08 && op <= 0x0f:
			value = c.signed(1 << ((op - 0x08) / 2))
		case op == 0x06:
			if address := pop(); ok {
				value, ok = load(address)
			}
		case op == 0x10:
			value = c.uleb()
		case op == 0x11:
			value = uint64(c.sleb())
		case op == 0x23:
			value = pop() + c.uleb()
		default:
			second, first := pop(), pop()
			var known bool
			value, known = combine(op, first, second)
			ok = ok && known
		}
	}
	value = pop()
	return value, ok && !c.short
}

func combine(op byte, a, b uint64) (value uint64, known bool) {
	switch op {
	case 0x1a:
		return a & b, true
	case 0x1c:
		return a - b, true
	case 0x1e:
		return a * b, true
	case 0x22:
		return a + b, true
	case 0x24:
		return a << b, true
	case 0x2a:
		if int64(a) >= int64(b) {
			value = 1
		}
		return value, true
	}
	return 0, false
}
