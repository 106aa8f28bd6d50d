package cli

import (
	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
	"github.com/rankrun/rankrun/internal/ui/find"
)

// This file holds the subcommand ps, which lists jobs. Where there is only one, it lists that job's ranks too.

type psCommand struct{}

func (psCommand) describe() description {
	return description{
		name:     "ps",
		synopsis: "ps [JOB] [--all] [--json]",
		about:    "Lists your jobs. With a JOB, it lists that job's ranks, with their hosts and process ids.",
		options: []mainOption{
			{"--all", "Also list the jobs that have ended, and how."},
			{"--json", "Print JSON instead of text."},
		},
		examples: []string{"ps", "ps --all", "ps 4711"},
	}
}

func (c psCommand) run(in *invocation) (int, error) {
	name, err := takeJobName(in.options, "ps")
	if err != nil {
		return 0, err
	}
	targets, err := newFinder(in, "ps").All(name, in.options.Watch.All)
	if err != nil {
		return 0, err
	}
	render := report.ListText
	if in.options.Plan.Format == cmdline.JSON {
		render = report.ListJSON
	}
	return 0, in.print(render(c.list(targets)))
}

func (psCommand) list(targets []find.Target) []report.Listed {
	listed := make([]report.Listed, len(targets))
	for i, target := range targets {
		listed[i] = target.Listed
	}
	if len(targets) != 1 || listed[0].Trouble != "" || listed[0].End != nil {
		return listed
	}
	snapshot, err := targets[0].Look(job.Where)
	if err == nil {
		err = observe.Contain(func() { listed[0].Describe(diagnose.Of(snapshot)) })
	}
	if err != nil { // The job is still listed, with the reason why its ranks are not.
		listed[0].Trouble = err.Error()
	}
	return listed
}
