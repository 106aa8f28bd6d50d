package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file holds what every subcommand is given, and its ways to print.

// An invocation is one run of rankrun.
type invocation struct {
	calledAs string           // the base name of the program
	args     []string         // those after the subcommand's name
	options  *cmdline.Options // parsed from args

	stdout   io.Writer
	stderr   io.Writer
	launcher launcher
}

// asUsageError gives an error the exit status of a bad command line, unless it has a status already.
func asUsageError(err error) error { return exit.From(err, exit.Usage) }

// printMessage prints one of rankrun's own messages on stderr.
func (in *invocation) printMessage(text string) {
	_, _ = io.WriteString(in.stderr, words.Message(text)) // There is nowhere left to report a failure.
}

// printNotes prints messages that --quiet suppresses.
func (in *invocation) printNotes(notes ...string) {
	if in.options.Job.Quiet {
		return
	}
	for _, text := range notes {
		in.printMessage(text)
	}
}

// print writes a subcommand's result to stdout.
func (in *invocation) print(text string) error {
	return in.printWith(func(w io.Writer) { _, _ = io.WriteString(w, text) })
}

// printWith is print for a result that is written piece by piece. It returns the first error in writing, so write
// need not check for any.
func (in *invocation) printWith(write func(io.Writer)) error {
	out := bufio.NewWriterSize(in.stdout, 64<<10)
	write(out)
	if err := out.Flush(); err != nil {
		return fmt.Errorf("cannot write to stdout: %w", cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}
