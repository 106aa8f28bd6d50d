package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
)

// This file holds the parser, which walks through variables and arguments and applies the table's options.

// A parser fills in Options. Each option of the table is a function of it.
type parser struct {
	*Options
	table []Option

	// onCommandLine is false while parameter files and variables are read, and true for the arguments and an app
	// file. Some options treat what the user has typed more strictly than what was inherited.
	onCommandLine bool

	isPreview bool   // no option but --dialect is applied
	spelled   string // the option that is being applied, as it was typed
}

// Parse reads parameter files, then variables, then the arguments, so that each wins over the one before. It does
// not read an app file.
func Parse(args []string, process Process) (*Options, error) {
	p := &parser{Options: defaults(process), table: AllOptions()}
	p.chooseDialect(args)
	if err := p.inheritParameters(); err != nil {
		return nil, err
	}
	if err := p.readVariables(); err != nil {
		return nil, err
	}
	// The inherited mapping is set aside, because a pattern on the command line replaces all of it.
	p.placement.inherited = p.Job.Request.Mapping
	p.Job.Request.Mapping = place.Mapping{}
	p.onCommandLine = true
	if err := p.readArgs(args); err != nil {
		return nil, err
	}
	return p.Options, nil
}

func defaults(process Process) *Options {
	return &Options{
		Process:  process,
		segments: []*segment{{}},
		env:      envOptions{typedParameters: map[string]bool{}},
		remote:   remoteOptions{disabled: map[string]bool{}, starterArgs: map[string][]string{}},
		Job: job.Spec{
			Config: fleet.Config{
				Shell:       remote.Shell{Commands: [][]string{{"ssh"}}, Timeout: 30 * time.Second},
				HostOptions: fleetstate.HostOptions{Grace: 2 * time.Second, LinkTimeout: time.Minute},
			},
			RankOptions: jobstate.RankOptions{Input: idset.Of(0)},
			Watch:       watchdog.Policy{StallAfter: 5 * time.Minute},
		},
	}
}

// commandLineParser returns a parser for further arguments, after Parse has returned.
func (o *Options) commandLineParser() *parser {
	return &parser{Options: o, table: AllOptions(), onCommandLine: true}
}

// program returns the segment that is being read, for an option that applies to one program.
func (p *parser) program() *segment {
	s := p.lastSegment()
	s.hasOptions = true
	return s
}

func (p *parser) readVariables() error {
	for _, option := range p.table {
		for _, name := range option.Variables {
			value := p.Process.Getenv(name)
			if value == "" {
				continue
			}
			switch err := option.apply(p, []string{value}); {
			case errors.Is(err, errOtherLauncher): // A scheduler may have set it for Hydra, so the job goes on.
				p.Note(fmt.Sprintf("the variable %s has no effect: %v", name, err))
			case err != nil:
				return fmt.Errorf("the variable %s: %w", name, err)
			}
		}
	}
	return nil
}

func (p *parser) readArgs(args []string) error {
	for len(args) > 0 {
		var err error
		switch word := args[0]; {
		case word == ":" && len(p.lastSegment().argv) == 0:
			return errors.New("no program stands before a ':'; write it as: rankrun -n 2 ./a : -n 4 ./b")
		case word == ":":
			p.segments = append(p.segments, &segment{hasOptions: true})
			args = args[1:]
		case word == "--":
			args = p.readProgram(args[1:])
		case isOption(word):
			args, err = p.readOption(args)
		default:
			args = p.readProgram(args)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dashes holds "-" and the characters that word processors and web pages put in its place. An option that starts
// with one of the latter gets an explanation, and is not taken for a program.
const dashes = "-–—−"

func isOption(word string) bool { return word != "-" && strings.IndexAny(word, dashes) == 0 }

// readProgram takes all words up to a lone colon, and returns the rest.
func (p *parser) readProgram(args []string) (rest []string) {
	end := slices.Index(args, ":")
	if end < 0 {
		end = len(args)
	}
	p.lastSegment().argv = args[:end]
	return args[end:]
}

// readOption applies the option in args[0], and returns the words after its values.
func (p *parser) readOption(args []string) (rest []string, err error) {
	spelled, attached, hasAttached := strings.Cut(args[0], "=")
	if digits := spelled[min(len(spelled), 2):]; !hasAttached && takesJoinedCount(spelled, digits) {
		spelled, attached, hasAttached = spelled[:2], digits, true
	}
	option, err := p.findOption(spelled)
	if err != nil {
		return nil, err
	}
	count := option.ValueCount()
	rest = args[1:]
	if option.isValue != nil && !hasAttached && (len(rest) == 0 || !option.isValue(rest[0])) {
		count = 0
	}
	if hasAttached {
		if count == 0 {
			return nil, fmt.Errorf("%s takes no value; write it alone", spelled)
		}
		rest = append([]string{attached}, rest...)
	}
	if option.joinable && len(rest) > 0 {
		if key, value, joined := strings.Cut(rest[0], "="); joined {
			rest = append([]string{key, value}, rest[1:]...)
		}
	}
	if len(rest) < count {
		return nil, fmt.Errorf("%s needs a value; write it as: %s %s", spelled, spelled, option.Values)
	}
	if p.isPreview && option.Names != dialectOption {
		return rest[count:], nil
	}
	p.spelled = spelled
	if err := option.apply(p, rest[:count]); err != nil {
		return nil, fmt.Errorf("%s: %w", spelled, err)
	}
	return rest[count:], nil
}

// takesJoinedCount reports whether a word is like -n4, which Open MPI 5 and PALS read as -n 4.
func takesJoinedCount(word, digits string) bool {
	return digits != "" && strings.Trim(digits, "0123456789") == "" && words.HasPrefix(word, "-n", "-N", "-c", "-d")
}

// findOption returns the row of an option that is not refused.
func (p *parser) findOption(spelled string) (Option, error) {
	name := strings.TrimPrefix(strings.TrimPrefix(spelled, "-"), "-")
	isIt := func(o Option) bool { return o.isNamed(name) }
	if i := slices.IndexFunc(p.table, isIt); i >= 0 {
		return p.table[i], nil
	}
	others := otherOptions()
	switch i, longer := slices.IndexFunc(others, isIt), expansions(spelled); {
	case i >= 0 && others[i].refusal != "":
		return Option{}, fmt.Errorf("%s is not supported: %s", spelled, others[i].refusal)
	case i >= 0:
		return others[i], nil
	case len(longer) == 1:
		return p.findOption(longer[0])
	case len(longer) > 1:
		return Option{}, fmt.Errorf("%s is short for several options, %s; write one in full", spelled,
			words.List(longer))
	}
	return Option{}, unknownOption(spelled, slices.Concat(p.table, others))
}

// unknownOption returns an error that suggests another option, if that is probably the one that was meant.
func unknownOption(spelled string, table []Option) error {
	var names []string
	spellings := map[string]string{}
	for _, option := range table {
		for _, spelling := range option.Spellings() {
			name := strings.TrimLeft(spelling, "-")
			names = append(names, name)
			spellings[name] = spelling
		}
	}
	name := strings.TrimLeft(spelled, dashes)
	nearest := spellings[words.Mistyped(name, names)]
	if spelled[0] != '-' {
		return fmt.Errorf("%.80s starts with a typographic dash; type it again with a plain one, as in %.80s",
			spelled, cmp.Or(nearest, "-"+name))
	}
	if nearest != "" {
		nearest = "; the nearest known one is " + nearest
	}
	return fmt.Errorf("unknown option %.80s%s\n"+
		"rankrun --help lists the options; a program's own options go after its name", spelled, nearest)
}
