package topo

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file parses the text that lstopo prints.

// An lstopoParser reads lstopo's text word by word. It ignores indents and line
// breaks, because text that was pasted into an email often loses them. An object
// therefore lasts until the next object of its own kind, or of a kind around it.
// PU is hwloc's name for a hardware thread.
type lstopoParser struct {
	builder
	open         []openObject   // the outermost first
	counts       map[string]int // by kind: the objects seen so far
	awaitsNumber bool           // a PU has begun, and its P# has yet to come
	awaitsPU     bool           // an object that must hold a PU has begun, and has none yet
}

// An openObject is an object that may still get more CPUs.
type openObject struct {
	kind  string // as lstopo spells it
	level Level
	first int // the CPU index of its first hardware thread
}

func parseLstopo(text string) (*Machine, error) {
	p := &lstopoParser{counts: map[string]int{}}
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || r == '>' } // Replies quote lines with ">".
	previous := ""
	number := 0
	for line := range strings.Lines(text) {
		number++
		for word := range strings.FieldsFuncSeq(line, isSeparator) {
			if err := p.read(previous, word); err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
			previous = word
		}
	}
	if _, endsInKind := levelOf(previous); p.awaitsNumber || p.awaitsPU || endsInKind || previous == "+" {
		return nil, errors.New("it ends before the last object's PU, so it seems cut short; " +
			"copy all of lstopo's output")
	}
	if err := p.closeFrom(0); err != nil {
		return nil, err
	}
	return p.build()
}

// read takes one word. An object begins where a logical number (L#) or a physical
// one (P#) follows the name of a kind. With -p, lstopo gives some objects no number, so
// a cache also begins where its size follows, and a socket, core or group where another object does.
func (p *lstopoParser) read(previous, word string) error {
	level, isKind := levelOf(previous)
	logical, isLogical := strings.CutPrefix(word, "L#")
	if isKind && (isLogical || strings.HasPrefix(word, "P#") || isUnnumbered(previous, word)) {
		if p.awaitsNumber {
			return errors.New("the PU before has no (P#n); " +
				"copy lstopo's output whole, made with no option such as --logical")
		}
		// Logical numbers rise by one, so a gap shows that text is missing.
		want := strconv.Itoa(p.counts[previous])
		if isLogical && level != ignored && level != NUMA && logical != want {
			return fmt.Errorf("%s %.20s stands where L#%s belongs; "+
				"a line is missing or mistyped, or there are two machines", previous, word, want)
		}
		p.counts[previous]++
		if err := p.begin(previous, level); err != nil {
			return err
		}
	}
	if p.awaitsNumber {
		return p.readCPU(word)
	}
	return nil
}

func isUnnumbered(kind, next string) bool {
	_, isKind := levelOf(next)
	switch level, _ := levelOf(kind); {
	case kind[0] > 'Z': // lstopo writes kinds with a capital, and this may be a word of an email.
		return false
	case level >= L3 && level <= L1:
		return strings.HasPrefix(next, "(") && strings.HasSuffix(next, "B)")
	default:
		return (level == Socket || level == Core || level == ignored) && (next == "+" || isKind)
	}
}

// readCPU completes a PU, if word has the form "(P#3)" or "P#3".
func (p *lstopoParser) readCPU(word string) error {
	rest, opens := strings.CutPrefix(word, "(")
	rest, isPhysical := strings.CutPrefix(rest, "P#")
	if !isPhysical {
		return nil
	}
	digits, closes := strings.CutSuffix(rest, ")")
	cpu, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || cpu >= MaxCPUs || opens != closes || len(p.cpus) == MaxCPUs {
		return fmt.Errorf("%.20q is not a whole CPU number below %d, as in (P#3)", word, MaxCPUs)
	}
	p.cpus = append(p.cpus, int(cpu))
	p.awaitsNumber, p.awaitsPU = false, false
	return nil
}

// begin opens an object, after closing the previous one of its kind.
func (p *lstopoParser) begin(kind string, level Level) error {
	if level == Thread {
		p.awaitsNumber = true
		return nil
	}
	if level > NUMA && level != ignored { // A NUMA node or a group may hold only memory.
		p.awaitsPU = true
	}
	if depth := slices.IndexFunc(p.open, func(o openObject) bool { return o.kind == kind }); depth >= 0 {
		if err := p.closeFrom(depth); err != nil {
			return err
		}
	}
	p.open = append(p.open, openObject{kind: kind, level: level, first: len(p.cpus)})
	if len(p.open) > maxNesting {
		return fmt.Errorf("objects nest deeper than the limit of %d", maxNesting)
	}
	return nil
}

// closeFrom ends the open object at depth, and all those inside it.
func (p *lstopoParser) closeFrom(depth int) error {
	for _, o := range p.open[depth:] {
		if o.level == ignored {
			continue
		}
		if err := p.add(o.level, idset.Of(p.cpus[o.first:]...)); err != nil {
			return err
		}
	}
	p.open = p.open[:depth]
	return nil
}
