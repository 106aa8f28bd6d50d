package cmdline

import (
	"slices"
	"strings"
)

// This file holds the form of the option table, its list of sections, and the helpers from which rows are made.
// The rows are in table_*.go. After changing one, run `make docs`.

// An Option is one row of the table.
type Option struct {
	Names     string   // its spellings with their usual dashes, separated by spaces; one dash or two always work
	Values    string   // a placeholder for each value that it takes
	Variables []string // those that stand for it; a later one wins
	Help      string

	joinable bool // its two values may be written as one, joined by "="
	apply    action
	refusal  string // if not empty, the option is refused with this advice

	// isValue is set if the one value may be left out, and reports whether a word is that value.
	isValue func(word string) bool
}

// An action applies an option. For a variable it gets one value, even if the option takes none.
type action func(p *parser, values []string) error

// Spellings returns the option's names, with their usual dashes.
func (o Option) Spellings() []string { return strings.Fields(o.Names) }

// ValueCount returns how many words follow the option.
func (o Option) ValueCount() int { return len(strings.Fields(o.Values)) }

func (o Option) isNamed(name string) bool {
	for spelling := range strings.FieldsSeq(o.Names) {
		if strings.TrimLeft(spelling, "-") == name {
			return true
		}
	}
	return false
}

// A Section is the options under one heading of the help text.
type Section struct {
	Title   string
	Options []Option
}

// Sections returns the table.
func Sections() []Section {
	return []Section{
		{"Ranks and hosts", hostRows()},
		{"Placement", placementRows()},
		{"GPUs, memory and PyTorch", deviceRows()},
		{"Older spellings", legacyPlacementRows()},
		{"plan and topo", planRows()},
		{"Environment", slices.Concat(variableRows(), libraryRows(), directoryRows())},
		{"Input and output", outputRows()},
		{"Other hosts", remoteRows()},
		{"Ending", endingRows()},
		{"Stuck and failed jobs", slices.Concat(watchRows(), wrapRows())},
		{"Slow jobs", profileRows()},
		{"Checking a program", strictRows()},
		{"check", checkRows()},
		{"rankrun itself", generalRows()},
	}
}

// AllOptions returns the options of all sections.
func AllOptions() (table []Option) {
	for _, section := range Sections() {
		table = append(table, section.Options...)
	}
	return table
}

// noValue makes the action of an option that takes no value.
func noValue(set func(*parser)) action {
	return func(p *parser, _ []string) error {
		set(p)
		return nil
	}
}

// oneValue makes the action of an option that takes one value.
func oneValue(use func(p *parser, value string) error) action {
	return func(p *parser, values []string) error { return use(p, values[0]) }
}

// store makes the action of an option whose one value is parsed into a field.
func store[T any](parse func(string) (T, error), field func(*parser) *T) action {
	return func(p *parser, values []string) (err error) {
		*field(p), err = parse(values[0])
		return err
	}
}

// turnOn makes the action of an option that takes no value and sets a field. Its variable may be true or false.
func turnOn(field func(*parser) *bool) action {
	return func(p *parser, values []string) (err error) {
		if len(values) == 0 {
			*field(p) = true
			return nil
		}
		*field(p), err = parseBool(values[0])
		return err
	}
}
