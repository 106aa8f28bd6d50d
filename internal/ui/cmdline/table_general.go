package cmdline

import "fmt"

// This file holds the options about rankrun itself.

// A Document is a text that --print can print.
type Document string

// The documents.
const (
	NoDocument Document = ""
	ManPage    Document = "man"
	Completion Document = "completion" // for bash

	ZshCompletion  Document = "zsh-completion"
	FishCompletion Document = "fish-completion"
)

const dialectOption, dialectVariable = "--dialect", "RANKRUN_DIALECT"

// useDialect only checks a variable, since chooseDialect has read it and the command line wins over it.
func (p *parser) useDialect(name string) error {
	dialect, err := parseDialect(name)
	if p.isPreview || p.onCommandLine {
		p.Dialect = dialect
	}
	return err
}

func generalRows() []Option {
	return []Option{
		{
			Names: dialectOption, Values: "NAME", Variables: []string{dialectVariable},
			Help: "Where launchers give an option different meanings, follow this launcher: openmpi, hydra (MPICH " +
				"and MVAPICH), intel or pals (Cray). When rankrun is called as mpirun or mpiexec, it follows the " +
				"launcher of the program's MPI library.",
			apply: oneValue((*parser).useDialect),
		},
		{
			Names: "--allow-run-as-root",
			Help:  "This is not needed, because rankrun lets root run jobs.",
			apply: noValue(func(*parser) {}),
		},
		{
			Names: "-q --quiet",
			Help:  "Do not print notes about the command line.",
			apply: noValue(func(p *parser) { p.Job.Quiet = true }),
		},
		{
			Names: "-v --verbose",
			Help:  "Report the start of each host, and the settings that rankrun adds to shorten MPI_Init.",
			apply: noValue(func(p *parser) { p.Job.Verbose = true }),
		},
		{
			Names: "-V --version",
			Help:  "Print the version.",
			apply: noValue(func(p *parser) { p.Version = true }),
		},
		{
			Names: "--print", Values: "WHAT",
			Help: "Print the manual page (man), or the script that completes commands in bash (completion), zsh " +
				"(zsh-completion) or fish (fish-completion).",
			apply: store(parseDocument, func(p *parser) *Document { return &p.Document }),
		},
		{
			Names: "-h --help",
			Help:  "Print this list. After a subcommand, print the help of that subcommand.",
			apply: noValue(func(p *parser) { p.Help = true }),
		},
	}
}

func parseDocument(name string) (Document, error) {
	if d := Document(name); d == ManPage || d == Completion || d == ZshCompletion || d == FishCompletion {
		return d, nil
	}
	return NoDocument, fmt.Errorf("%.40q is not known; choose man, completion, zsh-completion or fish-completion", name)
}
