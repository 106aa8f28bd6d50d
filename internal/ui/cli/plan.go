package cli

import (
	"io"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file holds the subcommand plan, which shows where a job's ranks would go. It asks the real hosts for their
// topology, unless --topology describes them.

type planCommand struct{}

func (planCommand) describe() description {
	return description{
		name:     "plan",
		synopsis: "plan OPTIONS [PROGRAM] [--json | --svg]",
		summary:  "plan shows where ranks would go, and topo draws a machine.",
		about: "Shows on which hosts and CPUs the ranks of a job would run, and starts none of them. It takes " +
			"the same options as a job.",
		options: []mainOption{
			{"--topology [HOST=]FILE", "Plan for a machine that FILE describes, and contact no host."},
			{"--cpus [HOST=]LIST", "Plan as if only these CPUs were granted."},
			{"--json", "Print JSON instead of text."},
			{"--svg", "Print a picture in SVG."},
		},
		examples: []string{"plan -n 8 --map-by socket:PE=4", "plan --topology node.xml --gpus-per-rank 1"},
	}
}

func (c planCommand) run(in *invocation) (int, error) {
	in.options.TakeTrailingFormat()
	spec, err := in.options.Spec()
	if err != nil {
		return 0, asUsageError(err)
	}
	if in.options.Plan.DescribesHosts() {
		return 0, c.planDescribed(in, spec)
	}
	plan, hosts, status := in.launcher.plan(spec, in.options.Plan.ApplyCPUs)
	if plan == nil {
		return status, nil
	}
	return 0, c.print(in, plan, hosts)
}

func (c planCommand) planDescribed(in *invocation, spec *job.Spec) error {
	described := newDescribedHosts(in.options, spec)
	cluster, err := described.cluster()
	if err != nil {
		return asUsageError(err)
	}
	in.printNotes(spec.Notes...)
	if unused := described.unused(); unused != nil {
		in.printNotes("--topology or --cpus describes " + words.List(unused) +
			", which the job does not name among its hosts")
	}
	plan, err := place.Place(spec.Request, cluster)
	if err != nil {
		return err
	}
	return c.print(in, plan, cluster.Hosts)
}

// print puts the warnings last, where a long plan does not push them off the screen.
func (planCommand) print(in *invocation, plan *place.Plan, hosts []place.Host) error {
	defer in.printNotes(plan.Warnings...)
	switch in.options.Plan.Format {
	case cmdline.JSON:
		return in.printWith(func(w io.Writer) { report.PlanJSON(w, plan, hosts) })
	case cmdline.SVG:
		return in.print(report.PlanSVG(plan, hosts))
	default:
		return in.print(report.PlanText(plan, hosts))
	}
}
