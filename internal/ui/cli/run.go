package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file holds the subcommand run, which starts a job. It is the default, so it also serves --version and --print.

type runCommand struct{}

func (runCommand) describe() description {
	return description{
		name:     "run",
		synopsis: "[run] OPTIONS PROGRAM ARGUMENTS [: OPTIONS PROGRAM ARGUMENTS]...",
		summary:  "run starts an MPI job.",
		about: "Starts an MPI job, as mpirun does. The word run may be left out. In a batch job, rankrun uses " +
			"the hosts and the cores that the scheduler has granted.",
		options: []mainOption{
			{"-n N", "Start N ranks. The default is one for each slot."},
			{"--hostfile FILE", "Use the hosts that FILE lists."},
			{"-x NAME[=VALUE]", "Set a variable for the ranks."},
			{"--map-by PATTERN", "Spread the ranks by socket, node, core or the like."},
			{"--gpus-per-rank N", "Give each rank N GPUs, and the cores beside them."},
			{"--timeout TIME", "Report on the job after TIME, and end it."},
			{"--profile", "Say at the end where the job's time has gone."},
			{"--strict", "Find errors that the MPI library may forgive."},
		},
		examples: []string{
			"-n 4 ./solver input.nml",
			"-n 64 --hostfile hosts.txt -x OMP_NUM_THREADS=1 python3 model.py",
			"-n 2 ./ocean : -n 6 ./atmosphere",
		},
	}
}

func (c runCommand) run(in *invocation) (int, error) {
	switch {
	case in.options.Document == cmdline.ManPage:
		return 0, in.print(manPage())
	case in.options.Document == cmdline.Completion:
		return 0, in.print(bashCompletion())
	case in.options.Document == cmdline.ZshCompletion:
		return 0, in.print(zshCompletion())
	case in.options.Document == cmdline.FishCompletion:
		return 0, in.print(fishCompletion())
	case in.options.Version:
		_ = in.print(banner(in.calledAs)) // Build tools may close the pipe after the first line.
		return 0, nil
	}
	agent := in.launcher.startEarly()
	defer agent.Discard()
	var spec *job.Spec
	err := in.interruptibly(readingSlack, func(context.Context) (err error) {
		if spec, err = c.spec(in.options); err != nil {
			return asUsageError(err)
		}
		dir := in.options.Process.Dir
		return cmp.Or(prepareReports(spec.Reports, dir), prepareReports(spec.ProfileFiles, dir))
	})
	if err != nil {
		return 0, err
	}
	err = in.interruptibly(buildingSlack, func(ctx context.Context) error {
		return addRecorder(ctx, spec, in.options.Watch.NoRecord)
	})
	if err != nil {
		return 0, err
	}
	spec.EarlyAgent = agent
	proc.LimitThreads()
	return in.launcher.run(spec), nil
}

// spec returns the job that the options ask for. It refuses the options of other subcommands.
func (runCommand) spec(o *cmdline.Options) (*job.Spec, error) {
	switch {
	case o.Plan.LastGiven != "":
		return nil, fmt.Errorf("%s is an option of rankrun plan, which starts no rank; put the word plan first",
			o.Plan.LastGiven)
	case o.Check.LastGiven != "":
		return nil, fmt.Errorf("%s is an option of rankrun check; put the word check first", o.Check.LastGiven)
	case o.Watch.All:
		return nil, errors.New("--all is an option of rankrun ps; put the word ps first")
	case o.Watch.For != nil:
		return nil, errors.New("--for is an option of rankrun profile; to profile a whole run, give --profile")
	case o.Watch.From != "":
		return nil, errors.New("--from is an option of rankrun why; put the word why first")
	}
	if err := o.RequireProgram(); err != nil {
		return nil, err
	}
	if o.Job.MergeStderr && o.Job.Format.Files[jobinfo.Stderr] != "" {
		o.Note("-errfile-pattern has no effect, since stderr is merged into stdout")
	}
	return o.Spec()
}
