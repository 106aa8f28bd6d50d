package stack

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"testing"
)

func newTestProgram(until uint64) *cfiProgram {
	return &cfiProgram{
		fde:   fde{codeAlignment: 1, dataAlignment: -8},
		until: until,
		row:   row{returnRegister: returnAddress},
	}
}

func TestInstructionsSetARegistersRule(t *testing.T) {
	const reg, minusTwo = framePointer, 0x7e
	saved := rule{kind: savedAt, offset: -16}
	literal := []byte{opLit0}
	for name, c := range map[string]struct {
		instructions []byte
		want         rule
	}{
		"offset":           {[]byte{cfaOffset | reg, 2}, saved},
		"extended":         {[]byte{cfaOffsetExtended, reg, 2}, saved},
		"signed":           {[]byte{cfaOffsetExtendedSF, reg, minusTwo}, rule{kind: savedAt, offset: 16}},
		"value":            {[]byte{cfaValOffset, reg, 2}, rule{kind: isOffset, offset: -16}},
		"signed value":     {[]byte{cfaValOffsetSF, reg, minusTwo}, rule{kind: isOffset, offset: 16}},
		"register":         {[]byte{cfaRegister, reg, 3}, rule{kind: inRegister, register: 3}},
		"undefined":        {[]byte{cfaUndefined, reg}, rule{kind: undefined}},
		"same value":       {[]byte{cfaUndefined, reg, cfaSameValue, reg}, rule{}},
		"restore":          {[]byte{cfaUndefined, reg, cfaRestore | reg}, rule{}},
		"expression":       {[]byte{cfaValExpression, reg, 1, opLit0}, rule{kind: isExpression, expression: literal}},
		"remembered":       {[]byte{cfaOffset | reg, 2, cfaRememberState, cfaUndefined, reg, cfaRestoreState}, saved},
		"at the address":   {[]byte{cfaAdvanceLoc2, 10, 0, cfaGNUArgsSize, 8, cfaOffset | reg, 2}, saved},
		"past the address": {[]byte{cfaAdvanceLoc1, 11, cfaOffset | reg, 2}, rule{}},
	} {
		p := newTestProgram(10)
		valid := p.run(&cursor{data: c.instructions})
		if got := p.row.rules[reg]; !valid || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, valid %v; want %+v", name, got, valid, c.want)
		}
	}
}

func TestDamagedInstructionsAreRefused(t *testing.T) {
	for name, instructions := range map[string][]byte{
		"unknown":             {cfaOperandMask},
		"cut short":           {cfaDefCFA, stackPointer},
		"nothing remembered":  {cfaRestoreState},
		"too much remembered": bytes.Repeat([]byte{cfaRememberState}, 100),
	} {
		if valid := newTestProgram(0).run(&cursor{data: instructions}); valid {
			t.Errorf("%s: the instructions were accepted", name)
		}
	}
}

func TestExpressions(t *testing.T) {
	var r registers
	r.set(stackPointer, 100)
	load := func(address uint64) (uint64, bool) { return 7, address == 108 }
	for name, c := range map[string]struct {
		expression []byte
		want       int64
		valid      bool
	}{
		"load":             {[]byte{opBreg0 + stackPointer, 8, opDeref}, 7, true},
		"arithmetic":       {[]byte{opConst1u, 200, opConst2s, 0xfe, 0xff, opMul, opLit0 + 1, opMinus}, -401, true},
		"long constant":    {[]byte{opConstu, 0x80, 1, opPlusUconst, 2}, 130, true},
		"signed compare":   {[]byte{opConsts, 0x7f, opLit0, opGe}, 0, true},
		"bad address":      {[]byte{opLit0, opDeref}, 0, false},
		"unknown register": {[]byte{opBreg0 + framePointer, 0}, 0, false},
		"empty stack":      {[]byte{opLit0, opPlus}, 0, false},
		"cut short":        {[]byte{opConst4u, 1}, 0, false},
	} {
		got, valid := evaluate(c.expression, nil, &r, load)
		if valid != c.valid || valid && int64(got) != c.want {
			t.Errorf("%s: got %d, valid %v", name, int64(got), valid)
		}
	}
}

func TestPointerEncodings(t *testing.T) {
	for encoding, want := range map[byte]int64{
		peUdata2: 0xfffe, peSdata2: -2, peUdata4: 0xfffffffe, peSdata4 | pePCRel: 998, peAbsptr: -2,
	} {
		c := cursor{data: binary.LittleEndian.AppendUint64(nil, 1<<64-2), address: 1000}
		if got := int64(c.pointer(encoding)); got != want || c.failed {
			t.Errorf("encoding %#x: got %d, want %d", encoding, got, want)
		}
	}
}
