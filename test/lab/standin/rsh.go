package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// This file imitates pbs_tmrsh and blaunch, which start one task as rsh does.

// launch looks a host up in a list, starts a task on the same line of the job's own list, and returns its status.
func launch(j job, list []string, host string, r request) (int, error) {
	r.Op = opTask
	r.Job = j.ID
	r.Line = slices.Index(list, host)
	if r.Line < 0 || r.Line >= len(j.Lines) {
		return 0, fmt.Errorf("host %q is not a node in job <%s>", host, j.ID)
	}
	k, err := connect(j.Lines[r.Line].Host, r)
	if err != nil {
		return 0, err
	}
	if r.Stdin {
		go func() {
			_, _ = io.Copy(k, os.Stdin)
			_ = k.Encode(frame{End: true})
		}()
	}
	return k.wait(os.Stdout)
}

func tmrsh(_ lab, args []string) error {
	if len(args) < 2 {
		return exit{errors.New("usage: pbs_tmrsh HOST COMMAND"), 255}
	}
	j, err := pbsJob()
	if err != nil {
		return exit{err, 255}
	}
	text, err := os.ReadFile(os.Getenv("PBS_NODEFILE")) // The real one trusts that this is the file that PBS wrote.
	if err != nil {
		return exit{err, 255}
	}
	status, err := launch(j, strings.Fields(string(text)), args[0], request{Starter: "pbs_tmrsh", Args: args[1:]})
	if err != nil {
		return exit{err, 255}
	}
	return exit{nil, status % 256}
}

func blaunch(_ lab, args []string) error {
	r := request{Starter: "blaunch", Stdin: true}
	shell := true
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		switch args[0] {
		case "-n":
			r.Stdin = false
		case "-no-shell":
			shell = false
		default:
			return fmt.Errorf("invalid option %s", args[0])
		}
	}
	if len(args) < 2 {
		return errors.New("usage: blaunch [-n] [-no-shell] HOST COMMAND")
	}
	r.Args = args[1:]
	if shell {
		r.Args = []string{"/bin/sh", "-c", strings.Join(r.Args, " ")}
	}
	j, err := runningJob(os.Getenv("LSB_JOBID"))
	if err == nil {
		_, err = launch(j, j.nodeFile(), args[0], r)
	}
	return err
}
