package cmdline

import (
	"strings"

	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file holds the result of parsing, and the few ways in which subcommands take it apart or adjust it.

// Options is a command line that has been parsed, together with the variables and files that bear on it.
type Options struct {
	Process Process

	// Job holds the fields of the Spec that single options decide. The Spec method works out the rest.
	Job job.Spec

	Dialect  Dialect
	Help     bool
	Version  bool
	Document Document // to be printed in place of running a job
	AppFile  string   // named by --app, and not yet read

	Plan  PlanOptions
	Check CheckOptions
	Watch WatchOptions

	firstCommand []string // that of the first program on the command line, known before the options are applied

	segments  []*segment // at least one
	env       envOptions
	hosts     hostOptions
	remote    remoteOptions
	placement placementOptions

	suppressionFiles []string

	wrapsTyped        bool // the Job's Wraps are from the command line
	profileFilesTyped bool // likewise its ProfileFiles
	inputGiven        bool // --stdin
}

// A segment is one program with the options that apply to it alone. Colons separate the segments of a command line.
type segment struct {
	argv       []string
	count      int // of ranks; 0 if not given
	perHost    int // from -N; 0 if not given
	hostOption []hostlist.Entry
	hostStyle  hostlist.Style // of hostOption
	isDashH    bool           // hostOption is from -H, which only Open MPI's launcher has
	hostFile   hostFile
	env        variables
	dir        string
	path       []string
	hasOptions bool // it has options of its own or follows a colon, and so must name a program
}

func (s *segment) namesHosts() bool { return s.hostOption != nil || s.hostFile.path != "" }

func (o *Options) lastSegment() *segment { return o.segments[len(o.segments)-1] }

// Note adds a remark about the command line, which the job prints unless it is to be quiet.
func (o *Options) Note(text string) { o.Job.Notes = append(o.Job.Notes, text) }

// Commands returns the words that are not options, as one list for each program. There is always at least one list,
// and only the last can be empty.
func (o *Options) Commands() (commands [][]string) {
	for _, s := range o.segments {
		commands = append(commands, s.argv)
	}
	return commands
}

// Operands returns the last list of Commands.
func (o *Options) Operands() []string { return o.lastSegment().argv }

// NamesHosts reports whether the last program has a host option or a host file.
func (o *Options) NamesHosts() bool { return o.lastSegment().namesHosts() }

// TakeOperand removes the first of Operands and returns it, or "" if there is none. It then parses the words after
// it as options. That suits a subcommand whose operand is not a program, and so has no arguments of its own.
func (o *Options) TakeOperand() (string, error) {
	s := o.lastSegment()
	argv := s.argv
	if len(argv) == 0 {
		return "", nil
	}
	s.argv = nil
	return argv[0], o.commandLineParser().readArgs(argv[1:])
}

// TakeTrailingFormat lets --json or --svg end the command line, where it would otherwise belong to the program.
func (o *Options) TakeTrailingFormat() {
	s := o.lastSegment()
	last := len(s.argv) - 1
	if last > 0 && (s.argv[last] == "--json" || s.argv[last] == "--svg") {
		o.Plan.Format = Format(strings.TrimPrefix(s.argv[last], "--"))
		s.argv = s.argv[:last]
	}
}

// RunOncePerHost replaces the programs with argv, of which each host gets one rank. The first program's hosts and
// environment are kept, and all options about placement are dropped.
func (o *Options) RunOncePerHost(argv []string) {
	o.segments = o.segments[:1]
	s := o.segments[0]
	s.argv = argv
	s.count = 0
	s.perHost = 1
	o.hosts.perHost = 0
	o.placement = placementOptions{}
	o.Job.Request.Policy = place.Policy{}
}
