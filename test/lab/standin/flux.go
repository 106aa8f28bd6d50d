package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// This file imitates the subcommands of flux. It follows the manuals and the source of flux-core, and no run of it.

const (
	fluxSockets = "local:///tmp/flux-"      // followed by a job's id, a slash and the socket of one broker
	systemURI   = "local:///run/flux/local" // the instance that runs the cluster, which another user owns
)

func fluxCommand(l lab, args []string) error {
	if len(args) < 2 {
		return errors.New("usage: flux batch|cancel|exec|getattr|jobs|resource ARGUMENTS")
	}
	switch args[0] {
	case "batch":
		return fluxBatch(l, args[1:])
	case "cancel":
		return cancel(l, args[1:])
	case "jobs":
		return fluxJobs(args[1:])
	}
	uri := cmp.Or(os.Getenv("FLUX_URI"), systemURI)
	if uri == systemURI && strings.Join(args, " ") == "getattr security.owner" {
		fmt.Println(999)
		return nil
	}
	id, _, _ := strings.Cut(strings.TrimPrefix(uri, fluxSockets), "/")
	j, err := runningJob(id)
	switch {
	case err != nil:
		return errors.New("unable to connect to Flux")
	case args[0] == "exec":
		return fluxExec(j, args[1:])
	case strings.Join(args, " ") == "getattr security.owner":
		fmt.Println(os.Getuid())
	case strings.Join(args, " ") == "resource R":
		// An instance numbers each host's cores from 0, whichever it has been given.
		fmt.Printf(`{"version":1,"execution":{"R_lite":[{"rank":"0-%d","children":{"core":"0-%d"}}],`+
			`"nodelist":["node[1-%d]"]}}`+"\n", len(j.Lines)-1, j.Lines[0].CPUs-1, len(j.Lines))
	default:
		return fmt.Errorf("unknown command %q", args)
	}
	return nil
}

// fluxBatch gives the script the submitter's variables, another scheduler's included, and no FLUX_JOB_ID.
func fluxBatch(l lab, args []string) error {
	o, script, err := getopt(args, "N:n:o:", false)
	n := numbers(number+" "+number, o.last('N')+" "+o.last('n'))
	if err != nil || len(script) != 1 || !o.has('o') || n == nil || n[0] > l.hosts || n[1]%n[0] != 0 {
		return cmp.Or(err, errors.New("usage: flux batch -N HOSTS -n SLOTS -o FILE SCRIPT, with even shares"))
	}
	lines, err := l.allocate([]part{{n[0], n[1] / n[0], 1, 0}})
	if err != nil {
		return err
	}
	j, err := newJob("ƒ%d", o.last('o'), lines)
	if err != nil {
		return err
	}
	j.ScriptEnv = append(os.Environ(), "FLUX_URI="+fluxURI(j, 0), "FLUX_ENCLOSING_ID="+j.ID)
	return j.submit(script[0])
}

func fluxURI(j job, rank int) string { return fmt.Sprint(fluxSockets, j.ID, "/local-", rank) }

// fluxExec passes on stdin, the output, the status and all variables but the broker's address.
func fluxExec(j job, args []string) error {
	rank := -1
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		if value, ok := strings.CutPrefix(args[0], "--rank="); ok {
			rank, _ = strconv.Atoi(value)
		} else if !strings.HasPrefix(args[0], "--dir=") {
			return fmt.Errorf("unrecognized option %s", args[0])
		}
	}
	if len(args) == 0 || rank < 0 || rank >= len(j.Lines) {
		return errors.New("usage: flux exec --rank=RANK [--dir=DIR] COMMAND")
	}
	status, err := launch(j, j.nodeFile(), j.Lines[rank].Host, request{
		Starter: "flux", Args: args, Stdin: true, Capture: true,
		Env: append(os.Environ(), "FLUX_URI="+fluxURI(j, rank)),
	})
	if status >= 256 {
		status -= 128
	}
	if err != nil {
		return err
	}
	return exit{nil, status}
}

// fluxJobs knows two formats: the ids of the jobs that run, and one job's state and hosts.
func fluxJobs(args []string) error {
	if slices.Contains(args, "--filter=run") {
		return printRunningJobs()
	}
	id := "ƒ" + strings.TrimLeft(args[len(args)-1], "ƒf")
	if j, err := runningJob(id); err == nil {
		fmt.Printf("RUN node[1-%d]\n", len(j.Lines))
	} else if j.is(done) {
		fmt.Println("INACTIVE")
	} else {
		return fmt.Errorf("JobID %s unknown", id)
	}
	return nil
}
