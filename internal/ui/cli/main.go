package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file holds the table of subcommands, and leads from the process's arguments to one of them.

// subcommands returns them all, in the order of the help text.
func subcommands() []subcommand {
	return []subcommand{
		runCommand{},
		whyCommand{},
		psCommand{},
		profileCommand{},
		topCommand{},
		checkCommand{},
		planCommand{},
		topoCommand{},
		cleanCommand{},
		infoCommand{},
	}
}

// A subcommand is one thing that a user can ask of rankrun.
type subcommand interface {
	describe() description

	// run returns the exit status. If it returns an error, that is printed and decides the status.
	run(in *invocation) (status int, err error)
}

// A description is a subcommand's part of the help text.
type description struct {
	name     string
	synopsis string // its command line, after "rankrun"
	summary  string // its sentences in the introduction; empty if those of the one before cover it too

	// These make up its own help text.
	about    string
	options  []mainOption
	examples []string // command lines, after "rankrun"
}

// A mainOption is an option as a subcommand's help text gives it.
type mainOption struct{ heading, help string }

// Main runs the command that argv names, and returns its exit status.
func Main(argv []string) int {
	in := &invocation{
		calledAs: filepath.Base(argv[0]),
		args:     argv[1:],
		stdout:   os.Stdout,
		stderr:   os.Stderr,
		launcher: realLauncher{},
	}
	return in.main()
}

func (in *invocation) main() int {
	status, err := in.dispatch()
	if err == nil {
		return status
	}
	failure := exit.From(err, exit.Failure)
	if failure.Text != "" {
		in.printMessage(failure.Text)
	}
	return failure.Status
}

func (in *invocation) dispatch() (int, error) {
	if len(in.args) == 0 || cmdline.IsStandIn(in.calledAs) {
		return in.parseAndRun(runCommand{}.run, helpText)
	}
	first := in.args[0]
	if role := roles()[first]; role != nil {
		in.args = in.args[1:]
		return 0, role(in)
	}
	wantsHelp := first == "help"
	if wantsHelp && len(in.args) > 1 {
		first = in.args[1]
	}
	run, help := runCommand{}.run, helpText
	for _, command := range subcommands() {
		if d := command.describe(); d.name == first {
			in.args, run, help = in.args[1:], command.run, d.helpText
		}
	}
	if wantsHelp {
		in.args = []string{"--help"}
	}
	return in.parseAndRun(run, help)
}

// parseAndRun parses the arguments, and calls run unless they ask for help.
func (in *invocation) parseAndRun(run func(*invocation) (int, error), help func() string) (status int, err error) {
	in.options, err = cmdline.Parse(in.args, cmdline.ThisProcess(in.calledAs))
	if err == nil && in.options.AppFile != "" {
		err = in.interruptibly(readingSlack, func(context.Context) error { return in.options.ReadAppFile() })
	}
	if err != nil {
		return 0, asUsageError(err)
	}
	if in.options.Help {
		_ = in.print(help()) // Help that cannot be printed is no failure.
		return 0, nil
	}
	return run(in)
}
