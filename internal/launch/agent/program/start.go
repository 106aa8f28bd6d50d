package program

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/rankrun/rankrun/internal/base/exit"
)

// This file starts a program, and explains a start that has failed.

// A ForkExec starts the file at path with argv, and returns its pid.
type ForkExec func(path string, argv []string) (int, error)

// Start runs the program through forkExec. As in a shell, a text file with no #! line goes to sh.
func (p *Program) Start(forkExec ForkExec) (int, error) {
	pid, err := forkExec(p.Path, p.Argv)
	if errors.Is(err, syscall.ENOEXEC) && !bytes.Contains(p.head(), []byte{0}) {
		pid, err = forkExec("/bin/sh", slices.Concat([]string{"sh", p.Path}, p.Argv[1:]))
	}
	if err != nil {
		return 0, p.explain(err)
	}
	return pid, nil
}

// head returns the start of the file, or nothing if it cannot be read.
func (p *Program) head() []byte {
	file, err := os.Open(p.Path)
	if err != nil {
		return nil
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.Read(head)
	return head[:n]
}

// explain turns the errno of a failed exec into its likely cause.
func (p *Program) explain(err error) error {
	switch errno(err) {
	case syscall.ENOENT:
		return p.explainMissing()
	case syscall.ENOEXEC:
		return exit.Errorf(exit.NotExecutable, "%s is not a program for this kind of machine; rebuild it there", p.Path)
	case syscall.ETXTBSY:
		return exit.Errorf(exit.NotExecutable,
			"%s is still being written; wait for the build or the copy to end", p.Path)
	case syscall.E2BIG:
		return exit.Errorf(exit.NotExecutable,
			"the arguments and environment of %s are too long; pass the largest in a file", p.Path)
	case syscall.EAGAIN, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM:
		return ExplainShortage(err)
	default:
		return exit.Errorf(exit.NotExecutable, "cannot run %s: %v", p.Path, err)
	}
}

// explainMissing explains ENOENT. The program's file was found, so it is the interpreter that is missing.
func (p *Program) explainMissing() error {
	firstLine, _, _ := strings.Cut(string(p.head()), "\n")
	interpreter, isScript := strings.CutPrefix(firstLine, "#!")
	switch {
	case !isScript:
		return exit.Errorf(exit.NotFound,
			"%s needs a dynamic loader that is not there; rebuild it for this system", p.Path)
	case strings.HasSuffix(interpreter, "\r"):
		return exit.Errorf(exit.NotFound,
			"%s has Windows line endings, so its #! line names no program; convert it with dos2unix", p.Path)
	default:
		return exit.Errorf(exit.NotFound,
			"%s asks for the interpreter %q, which is not there; correct its first line",
			p.Path, strings.TrimSpace(interpreter))
	}
}

// ExplainShortage adds the fix to an error that comes from a limit on files or processes. It returns others unchanged.
func ExplainShortage(err error) error {
	switch errno(err) {
	case syscall.EMFILE, syscall.ENFILE:
		return fmt.Errorf(
			"%w; each rank takes up to six open files, so raise the hard limit that ulimit -Hn shows", err)
	case syscall.EAGAIN:
		return fmt.Errorf(
			"no further process can be made (%w); raise ulimit -u, or the container's limit on processes", err)
	default:
		return err
	}
}

func errno(err error) syscall.Errno {
	code, _ := errors.AsType[syscall.Errno](err)
	return code
}
