package stack

import (
	"debug/elf"
	"sort"
)

// A row says, for one address, how to find the caller's registers.
type row struct {
	cfa      rule
	rules    [registerCount]rule
	returnIn uint64 // the register that has the return address
	signal   bool   // the caller was interrupted, and made no call
}

type rule struct {
	how        how
	register   uint64
	offset     int64
	expression []byte
}

type how byte

const (
	unchanged how = iota
	undefined
	savedAt    // the CFA plus offset
	isOffset   // that sum itself
	inRegister // plus offset
	savedAtExpression
	isExpression
)

// An entry leads from the start of a function to its description in .eh_frame.
type entry struct{ start, description uint64 }

// index returns the entries in order. Linkers leave such a table, except in some static programs.
func (m *module) index() (n int, at func(int) entry) {
	for _, p := range m.file.Progs {
		if p.Type != elf.PT_GNU_EH_FRAME {
			continue
		}
		const fromTable4 = 0x3b
		c := m.cursorAt(p.Vaddr, p.Filesz)
		header := [4]byte{c.byte(), c.byte(), c.byte(), c.byte()}
		c.pointer(header[1])
		if count := c.pointer(header[2]); header[3] == fromTable4 && count <= uint64(len(c.data)/8) {
			return int(count), func(i int) entry {
				pair := cursor{data: c.data[8*i:]}
				return entry{p.Vaddr + pair.signed(4), p.Vaddr + pair.signed(4)}
			}
		}
	}
	var entries []entry
	if section := m.file.Section(".eh_frame"); section != nil {
		for c := m.cursorAt(section.Addr, section.Size); len(c.data) > 0; c.take(c.unsigned(4)) {
			if d, ok := m.description(c.address); ok {
				entries = append(entries, entry{d.start, c.address})
			}
		}
	}
	sort.Slice(entries, func(i, j int) bool { return entries[i].start < entries[j].start })
	return len(entries), func(i int) entry { return entries[i] }
}

// A description is a function's entry in .eh_frame, with the common entry that it refers to.
type description struct {
	start, size        uint64
	codeStep           uint64
	dataStep           int64
	returnIn           uint64
	encoding           byte
	signal             bool
	initial, remainder cursor
}

func (m *module) record(address uint64) cursor {
	length := m.cursorAt(address, 4)
	return m.cursorAt(address+4, length.unsigned(4))
}

func (m *module) description(address uint64) (d description, ok bool) {
	d.remainder = m.record(address)
	back := d.remainder.unsigned(4)
	if back == 0 {
		return d, false
	}
	d.initial = m.record(address + 4 - back)
	c := &d.initial
	c.take(4)
	version, augmentation := c.byte(), c.text()
	d.codeStep, d.dataStep = c.uleb(), c.sleb()
	if version == 1 {
		d.returnIn = uint64(c.byte())
	} else {
		d.returnIn = c.uleb()
	}
	var extra cursor
	for _, letter := range augmentation {
		switch letter {
		case 'z':
			extra.data = c.block()
		case 'R':
			d.encoding = extra.byte()
		case 'P':
			extra.pointer(extra.byte())
		case 'L':
			extra.byte()
		case 'S':
			d.signal = true
		}
	}
	d.start, d.size = d.remainder.pointer(d.encoding), d.remainder.pointer(d.encoding&formatBits)
	if augmentation != "" {
		d.remainder.block()
	}
	return d, !c.short && !d.remainder.short && d.returnIn < registerCount
}

// rowAt returns nil if no table covers the address, or if that cannot be read.
func (m *module) rowAt(address uint64) *row {
	n, at := m.entries()
	i := sort.Search(n, func(i int) bool { return at(i).start > address })
	if i == 0 {
		return nil
	}
	d, ok := m.description(at(i - 1).description)
	if !ok || address-d.start >= d.size {
		return nil
	}
	p := &program{description: d, location: d.start, until: address, row: row{returnIn: d.returnIn, signal: d.signal}}
	ok = p.run(&d.initial)
	p.first = p.row
	if !ok || !p.run(&d.remainder) {
		return nil
	}
	return &p.row
}

// A program is the instructions of a description, being run up to an address.
type program struct {
	description
	location, until uint64
	row, first      row
	remembered      []row
}

func (p *program) set(register uint64, r rule) {
	if register < registerCount { // the others hold floats
		p.row.rules[register] = r
	}
}

func (p *program) restore(register uint64) {
	if register < registerCount {
		p.row.rules[register] = p.first.rules[register]
	}
}

func (p *program) run(c *cursor) (ok bool) {
	for ok = true; ok && len(c.data) > 0 && p.location <= p.until; {
		switch op := c.byte(); op >> 6 {
		case 1:
			p.location += uint64(op&0x3f) * p.codeStep
		case 2:
			p.set(uint64(op&0x3f), rule{how: savedAt, offset: int64(c.uleb()) * p.dataStep})
		case 3:
			p.restore(uint64(op & 0x3f))
		default:
			ok = p.step(op, c)
		}
	}
	return ok && !c.short
}

func (p *program) step(op byte, c *cursor) bool {
	const mostRemembered = 64
	cfa := &p.row.cfa
	switch op {
	case 0x00, 0x2d: // nothing; and Arm's signing of the return address, which is always masked off
	case 0x01:
		p.location = c.pointer(p.encoding)
	case 0x02, 0x03, 0x04:
		p.location += c.unsigned(1<<(op-2)) * p.codeStep
	case 0x05:
		p.set(c.uleb(), rule{how: savedAt, offset: int64(c.uleb()) * p.dataStep})
	case 0x06:
		p.restore(c.uleb())
	case 0x07:
		p.set(c.uleb(), rule{how: undefined})
	case 0x08:
		p.set(c.uleb(), rule{})
	case 0x09:
		p.set(c.uleb(), rule{how: inRegister, register: c.uleb()})
	case 0x0a:
		p.remembered = append(p.remembered, p.row)
		return len(p.remembered) <= mostRemembered
	case 0x0b:
		last := len(p.remembered) - 1
		if last < 0 {
			return false
		}
		p.row, p.remembered = p.remembered[last], p.remembered[:last]
	case 0x0c:
		*cfa = rule{how: inRegister, register: c.uleb(), offset: int64(c.uleb())}
	case 0x0d:
		cfa.how, cfa.register = inRegister, c.uleb()
	case 0x0e:
		cfa.offset = int64(c.uleb())
	case 0x0f:
		cfa.how, cfa.expression = isExpression, c.block()
	case 0x10:
		p.set(c.uleb(), rule{how: savedAtExpression, expression: c.block()})
	case 0x11:
		p.set(c.uleb(), rule{how: savedAt, offset: c.sleb() * p.dataStep})
	case 0x12:
		*cfa = rule{how: inRegister, register: c.uleb(), offset: c.sleb() * p.dataStep}
	case 0x13:
		cfa.offset = c.sleb() * p.dataStep
	case 0x14:
		p.set(c.uleb(), rule{how: isOffset, offset: int64(c.uleb()) * p.dataStep})
	case 0x15:
		p.set(c.uleb(), rule{how: isOffset, offset: c.sleb() * p.dataStep})
	case 0x16:
		p.set(c.uleb(), rule{how: isExpression, expression: c.block()})
	case 0x2e: // the size of the arguments
		c.uleb()
	default:
		return false
	}
	return true
}
