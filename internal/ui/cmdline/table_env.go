package cmdline

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// This file holds the options that make up the ranks' environment and working directory.

// envOptions is what those options say for all programs. What they say for one is in its segment.
type envOptions struct {
	shared variables
	prefix string
	dir    string // of programs that name none
	path   string // directories in which to look for all programs

	typedParameters map[string]bool // by key: the command line has set it

	// The parameter files reach the ranks' library by themselves. These record what they set, so that rankrun's own
	// defaults do not override it.
	setByFiles []string // the variables that their parameters stand for
	interfaces []string // those of the variables that choose network interfaces, as NAME=VALUE
}

// variables is the options about one environment.
type variables struct {
	set      []string // as NAME=VALUE
	exported []string // those that -x has set, which hold for later programs too
	omitted  []string // names that are not passed on
	passing  passing
	listed   []string // the names for passListed
}

// passing says how much of the launcher's environment ranks get.
type passing int

const (
	passDefault passing = iota // no option has said
	passAll
	passListed
)

// A scope picks the variables that an option applies to.
type scope func(*parser) *variables

func allPrograms(p *parser) *variables { return &p.env.shared }
func thisProgram(p *parser) *variables { return &p.program().env }

func variableRows() []Option {
	return []Option{
		{
			Names: "-x", Values: "NAME[=VALUE]",
			Help: "Set a variable for this program and those after it. NAME alone passes on the value that it has " +
				"on this host. NAME* passes on all variables whose names begin with NAME.",
			apply: oneValue(func(p *parser, text string) error { return p.export(&p.lastSegment().env, text) }),
		},
		{
			Names: "-genv", Values: "NAME VALUE", joinable: true,
			Help:  "Set a variable for all programs. NAME=VALUE works too.",
			apply: setVariable(allPrograms),
		},
		{
			Names: "-env", Values: "NAME VALUE", joinable: true,
			Help:  "Set a variable for this program.",
			apply: setVariable(thisProgram),
		},
		{
			Names: "-genvall",
			Help:  "Pass on the whole environment to the ranks. This is the default.",
			apply: pass(allPrograms, passAll),
		},
		{
			Names: "-envall",
			Help:  "As -genvall, for this program only.",
			apply: pass(thisProgram, passAll),
		},
		{
			Names: "-genvlist", Values: "A,B",
			Help:  "Pass on only these variables to the ranks.",
			apply: pass(allPrograms, passListed),
		},
		{
			Names: "-envlist", Values: "A,B",
			Help:  "As -genvlist, for this program only.",
			apply: pass(thisProgram, passListed),
		},
		{
			Names: "-genvnone",
			Help:  "Pass on none of your variables to the ranks.",
			apply: pass(allPrograms, passListed),
		},
		{
			Names: "-envnone",
			Help:  "As -genvnone, for this program only.",
			apply: pass(thisProgram, passListed),
		},
	}
}

func libraryRows() []Option {
	return []Option{
		{
			Names: "--mca -gmca -omca", Values: "KEY VALUE",
			Help: "Set an Open MPI parameter. If it is meant for the launcher, rankrun follows it, or prints a note " +
				"that it has no effect.",
			apply: setParameter(ompiPrefix),
		},
		{
			Names: "--prtemca -gprtemca", Values: "KEY VALUE",
			Help:  "Set a parameter of Open MPI 5's launcher.",
			apply: setParameter(prtePrefix),
		},
		{
			Names: "--pmixmca -gpmixmca", Values: "KEY VALUE",
			Help:  "Set a parameter of the ranks' PMIx library.",
			apply: setParameter(pmixPrefix),
		},
		{
			Names: "--tune", Values: "FILE",
			Help:  "Read --mca and -x options from FILE. With Intel MPI, FILE is the library's tuning file instead.",
			apply: oneValue((*parser).useTuneFiles),
		},
		{
			Names: "-iface", Values: "NAME",
			Help: "Have the TCP transports of Open MPI, libfabric and MPICH's ch3 use this network interface. " +
				"For UCX, set UCX_NET_DEVICES.",
			apply: oneValue((*parser).useInterface),
		},
		{
			Names: "--no-tune", Variables: []string{"RANKRUN_NO_TUNE"},
			Help: "Turn off the settings that shorten MPI_Init. Ranks then search for fabrics and work out their " +
				"host's topology, even if no host has a fabric or a GPU.",
			apply: turnOn(func(p *parser) *bool { return &p.Job.NoTune }),
		},
	}
}

func directoryRows() []Option {
	return []Option{
		{
			Names: "-wdir -wd", Values: "DIR",
			Help:  "Start this program in DIR. The default is the current directory.",
			apply: store(parsePath, func(p *parser) *string { return &p.program().dir }),
		},
		{
			Names: "--path", Values: "DIRECTORIES",
			Help: "Look for this program in DIRECTORIES before PATH.",
			apply: oneValue(func(p *parser, list string) error {
				p.program().path = filepath.SplitList(list)
				return nil
			}),
		},
		{
			Names: "--prefix", Values: "DIR",
			Help:  "Put DIR/bin first in the ranks' PATH, and DIR/lib first in LD_LIBRARY_PATH.",
			apply: store(parsePath, func(p *parser) *string { return &p.env.prefix }),
		},
	}
}

func envParameters() []Parameter {
	return []Parameter{
		{
			Names: "orte_tmpdir_base prte_tmpdir_base",
			Help:  "The directory for the job's temporary files, in place of TMPDIR.",
			apply: verbatim(func(p *parser) *string { return &p.Job.TempDir }),
		},
		{
			Names: "mca_base_env_list",
			Help:  "Variables to set, separated by semicolons. Write each as for -x.",
			apply: (*parser).exportList,
		},
		{Names: envarFilesParameter, Help: "As --tune.", apply: (*parser).useEnvarFiles},
	}
}

func setVariable(in scope) action {
	return func(p *parser, values []string) error {
		v := in(p)
		v.set = append(v.set, values[0]+"="+values[1])
		return checkName(values[0])
	}
}

// pass makes the action of an option that chooses a passing. Its value, if it has one, lists variables.
func pass(in scope, how passing) action {
	return func(p *parser, values []string) error {
		v := in(p)
		v.passing = how
		if len(values) > 0 {
			v.listed = append(v.listed, strings.Split(values[0], ",")...)
		}
		return nil
	}
}

// omit makes the action of an option that lists variables which are not to be passed on.
func omit(in scope) action {
	return oneValue(func(p *parser, list string) error {
		v := in(p)
		v.omitted = append(v.omitted, strings.Split(list, ",")...)
		return checkName(list)
	})
}

// isEntryOf reports whether NAME=VALUE is the variable that a name means, or one of those that PREFIX* does.
func isEntryOf(name, entry string) bool {
	prefix, isWildcard := strings.CutSuffix(name, "*")
	if !isWildcard {
		prefix += "="
	}
	return strings.HasPrefix(entry, prefix)
}

// export takes NAME=VALUE, NAME or PREFIX*. The last two pass on values from the launcher's environment.
func (p *parser) export(to *variables, text string) error {
	name, _, hasValue := strings.Cut(text, "=")
	entries := []string{text}
	if !hasValue {
		entries = slices.DeleteFunc(slices.Clone(p.Process.Env), func(entry string) bool {
			return !isEntryOf(name, entry)
		})
	}
	if len(entries) == 0 {
		p.Note(fmt.Sprintf("%s is not set here, so it cannot be passed on", name))
	}
	to.set = append(to.set, entries...)
	to.exported = append(to.exported, entries...)
	return checkName(name)
}

func (p *parser) exportList(list string) error {
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ';' }) {
		if err := p.export(&p.env.shared, item); err != nil {
			return err
		}
	}
	return nil
}

// useInterface sets each library's variable for TCP. It leaves their choice of a faster fabric alone.
func (p *parser) useInterface(name string) error {
	for _, variable := range []string{
		"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "OMPI_MCA_btl_tcp_if_include", "FI_TCP_IFACE", "FI_SOCKETS_IFACE",
	} {
		p.env.shared.set = append(p.env.shared.set, variable+"="+name)
	}
	return checkName(name)
}
