package stack

// This file runs call frame instructions. They build a table with a row for each range of a function's code, which says
// how to find the caller's registers from there.

// A row says, for one address, how to find the caller's registers.
type row struct {
	cfa            rule // gives the canonical frame address (CFA), which is the caller's stack pointer at the call
	rules          [registerCount]rule
	returnRegister uint64 // the register that has the return address
	signal         bool   // the caller was interrupted by a signal, and made no call
}

// A rule says how to find one value.
type rule struct {
	kind       ruleKind
	register   uint64
	offset     int64
	expression []byte
}

type ruleKind byte

const (
	unchanged         ruleKind = iota // the register still has the caller's value
	undefined                         // the value is lost; for the return address, this marks the outermost frame
	savedAt                           // the value is in memory at the CFA plus offset
	isOffset                          // the value is the CFA plus offset
	inRegister                        // the value is register plus offset
	savedAtExpression                 // the value is in memory at the address that expression gives
	isExpression                      // the value is what expression gives
)

// A cfiProgram is the state of an FDE's instructions while they are run up to an address.
type cfiProgram struct {
	fde
	location   uint64 // the address that row describes
	until      uint64
	row        row
	initialRow row   // as the CIE's instructions left it
	remembered []row // the stack of DW_CFA_remember_state
}

// set ignores the registers that have higher numbers than the general ones, since unwinding needs no floats.
func (p *cfiProgram) set(register uint64, r rule) {
	if register < registerCount {
		p.row.rules[register] = r
	}
}

func (p *cfiProgram) restore(register uint64) {
	if register < registerCount {
		p.row.rules[register] = p.initialRow.rules[register]
	}
}

// run executes instructions until they end or pass p.until. It reports whether all were valid.
func (p *cfiProgram) run(c *cursor) bool {
	for len(c.data) > 0 && p.location <= p.until {
		op := c.byte()
		operand := uint64(op & cfaOperandMask)
		switch op &^ cfaOperandMask {
		case cfaAdvanceLoc:
			p.location += operand * p.codeAlignment
		case cfaOffset:
			p.set(operand, rule{kind: savedAt, offset: int64(c.uleb()) * p.dataAlignment})
		case cfaRestore:
			p.restore(operand)
		default:
			valid := p.step(op, c)
			if !valid {
				return false
			}
		}
	}
	return !c.failed
}

// step executes an instruction whose code takes a whole byte, and reports whether it was valid.
func (p *cfiProgram) step(op byte, c *cursor) bool {
	const maxRemembered = 64
	cfa := &p.row.cfa
	switch op {
	case cfaNop:
	case cfaAArch64NegateRAState: // A return address's signature is always masked off, so this needs no state.
	case cfaGNUArgsSize: // Only exception handling needs the operand.
		c.uleb()

	case cfaSetLoc:
		p.location = c.pointer(p.encoding)
	case cfaAdvanceLoc1:
		p.location += c.unsigned(1) * p.codeAlignment
	case cfaAdvanceLoc2:
		p.location += c.unsigned(2) * p.codeAlignment
	case cfaAdvanceLoc4:
		p.location += c.unsigned(4) * p.codeAlignment

	case cfaOffsetExtended:
		p.set(c.uleb(), rule{kind: savedAt, offset: int64(c.uleb()) * p.dataAlignment})
	case cfaOffsetExtendedSF:
		p.set(c.uleb(), rule{kind: savedAt, offset: c.sleb() * p.dataAlignment})
	case cfaValOffset:
		p.set(c.uleb(), rule{kind: isOffset, offset: int64(c.uleb()) * p.dataAlignment})
	case cfaValOffsetSF:
		p.set(c.uleb(), rule{kind: isOffset, offset: c.sleb() * p.dataAlignment})
	case cfaRestoreExtended:
		p.restore(c.uleb())
	case cfaUndefined:
		p.set(c.uleb(), rule{kind: undefined})
	case cfaSameValue:
		p.set(c.uleb(), rule{kind: unchanged})
	case cfaRegister:
		p.set(c.uleb(), rule{kind: inRegister, register: c.uleb()})
	case cfaExpression:
		p.set(c.uleb(), rule{kind: savedAtExpression, expression: c.block()})
	case cfaValExpression:
		p.set(c.uleb(), rule{kind: isExpression, expression: c.block()})

	case cfaRememberState:
		p.remembered = append(p.remembered, p.row)
		return len(p.remembered) <= maxRemembered
	case cfaRestoreState:
		last := len(p.remembered) - 1
		if last < 0 {
			return false
		}
		p.row = p.remembered[last]
		p.remembered = p.remembered[:last]

	case cfaDefCFA:
		*cfa = rule{kind: inRegister, register: c.uleb(), offset: int64(c.uleb())}
	case cfaDefCFASF:
		*cfa = rule{kind: inRegister, register: c.uleb(), offset: c.sleb() * p.dataAlignment}
	case cfaDefCFARegister:
		cfa.kind = inRegister
		cfa.register = c.uleb()
	case cfaDefCFAOffset:
		cfa.offset = int64(c.uleb())
	case cfaDefCFAOffsetSF:
		cfa.offset = c.sleb() * p.dataAlignment
	case cfaDefCFAExpression:
		cfa.kind = isExpression
		cfa.expression = c.block()
	default:
		return false
	}
	return true
}
