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

// launch starts a task on one of the job's hosts, and returns its status.
func launch(j job, host string, r request) (int, error) {
	r.Op = opTask
	r.Job = j.ID
	r.Line = slices.Index(j.nodeFile(), host)
	if r.Line < 0 {
		return 0, fmt.Errorf("host %q is not a node in job <%s>", host, j.ID)
	}
	k, err := connect(host, r)
	if err != nil {
		return 0, err
	}
	if r.Stdin {
		go func() {
			_, _ = io.Copy(k, os.Stdin)
			_ = k.Encode(frame{End: true})
		}()
	}
	return k.wait(io.Discard)
}

func tmrsh(_ lab, args []string) error {
	if len(args) < 2 {
		return exit{errors.New("usage: pbs_tmrsh HOST COMMAND"), 255}
	}
	j, err := pbsJob()
	if err != nil {
		return exit{err, 255}
	}
	status, err := launch(j, args[0], request{Starter: "pbs_tmrsh", Args: args[1:]})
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
		_, err = launch(j, args[0], r)
	}
	return err
}
