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

// An outline reads lstopo's text as a row of words, since mail loses its
// indents and wraps its lines. An object lasts until the next of its kind, or
// of a kind around it.
type outline struct {
	survey
	open    []opened
	counts  map[string]int // by kind
	wantsPU bool           // a PU has been named, and its P# has yet to come
	empty   string         // the latest object, while no PU has followed it
}

type opened struct {
	kind  string
	level Level
	first int // its first thread's place
}

func parseLstopo(text string) (*Machine, error) {
	o := &outline{counts: map[string]int{}}
	previous, number := "", 0
	for line := range strings.Lines(text) {
		number++
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return unicode.IsSpace(r) || r == '>' }) {
			if err := o.read(previous, word); err != nil {
				return nil, fmt.Errorf("line %d: %w", number, err)
			}
			previous = word
		}
	}
	if _, dangles := levelOf(previous); o.wantsPU || o.empty != "" || dangles || previous == "+" {
		return nil, errors.New("it ends before the last object's PU, so it seems cut short; copy all of lstopo's output")
	}
	if err := o.close(0); err != nil {
		return nil, err
	}
	return o.machine()
}

func (o *outline) read(previous, word string) error {
	level, isKind := levelOf(previous)
	logical, isLogical := strings.CutPrefix(word, "L#")
	if isKind && (isLogical || strings.HasPrefix(word, "P#")) {
		if o.wantsPU {
			return errors.New("the PU before has no (P#n); copy lstopo's output whole, made with no option such as --logical")
		}
		if want := strconv.Itoa(o.counts[previous]); isLogical && level != ignored && level != NUMA && logical != want {
			return fmt.Errorf("%s %.20s stands where L#%s belongs; a line is missing or mistyped, or there are two machines", previous, word, want)
		}
		o.counts[previous]++
		if err := o.begin(previous, level); err != nil {
			return err
		}
	}
	if physical, ok := strings.CutPrefix(strings.TrimPrefix(word, "("), "P#"); ok && o.wantsPU {
		physical, closed := strings.CutSuffix(physical, ")")
		cpu, ok := cpuNumber(physical)
		if !ok || closed != strings.HasPrefix(word, "(") || len(o.cpus) == MaxCPUs {
			return fmt.Errorf("%.20q is not a whole CPU number below %d, as in (P#3)", word, MaxCPUs)
		}
		o.cpus, o.wantsPU, o.empty = append(o.cpus, cpu), false, ""
	}
	return nil
}

func (o *outline) begin(kind string, level Level) error {
	const maxOpen = 64
	if o.wantsPU = level == Thread; o.wantsPU {
		return nil
	}
	if level > NUMA && level != ignored { // a NUMA node or a group may be all memory
		o.empty = kind
	}
	if i := slices.IndexFunc(o.open, func(x opened) bool { return x.kind == kind }); i >= 0 {
		if err := o.close(i); err != nil {
			return err
		}
	}
	if o.open = append(o.open, opened{kind, level, len(o.cpus)}); len(o.open) > maxOpen {
		return fmt.Errorf("objects nest deeper than the limit of %d", maxOpen)
	}
	return nil
}

// close ends the open objects from depth on.
func (o *outline) close(depth int) error {
	for _, x := range o.open[depth:] {
		if x.level != ignored {
			if err := o.add(x.level, idset.Of(o.cpus[x.first:]...)); err != nil {
				return err
			}
		}
	}
	o.open = o.open[:depth]
	return nil
}
