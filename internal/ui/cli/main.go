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
}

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
		return in.parseAndRun(runCommand{}.run)
	}
	first := in.args[0]
	if role := roles()[first]; role != nil {
		in.args = in.args[1:]
		return 0, role(in)
	}
	if first == "help" {
		in.args = []string{"--help"}
	}
	for _, command := range subcommands() {
		if command.describe().name == first {
			in.args = in.args[1:]
			return in.parseAndRun(command.run)
		}
	}
	return in.parseAndRun(runCommand{}.run)
}

// parseAndRun parses the arguments, and calls run unless they ask for help.
func (in *invocation) parseAndRun(run func(*invocation) (int, error)) (status int, err error) {
	in.options, err = cmdline.Parse(in.args, cmdline.ThisProcess(in.calledAs))
	if err == nil && in.options.AppFile != "" {
		err = in.interruptibly(readingSlack, func(context.Context) error { return in.options.ReadAppFile() })
	}
	if err != nil {
		return 0, asUsageError(err)
	}
	if in.options.Help {
		_ = in.print(helpText()) // Help that cannot be printed is no failure.
		return 0, nil
	}
	return run(in)
}
