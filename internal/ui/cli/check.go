package cli

import (
	"errors"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/textfile"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file holds the subcommand check, which tests the hosts and the network that a job would use.

type checkCommand struct{}

func (checkCommand) describe() description {
	return description{
		name:     "check",
		synopsis: "check OPTIONS [PROGRAM] [--json] [--mpi] [--save | --against FILE]",
		summary:  "check tests the hosts and the network that run would use.",
		about: "Tests the hosts and the network that a job would use, and says how to fix what is wrong. It " +
			"takes the same options as a job. With a PROGRAM, it also checks that each host has the same " +
			"program and libraries. The exit status is 1 if it finds a fault.",
		options: []mainOption{
			{"--mpi", "Also send messages through your MPI library."},
			{"--save FILE", "Save what was found."},
			{"--against FILE", "List what differs from a saved check."},
			{"--json", "Print JSON instead of text."},
			{"--report FILE", "Also save the result, as .html, .json or text."},
		},
		examples: []string{"check", "check --hostfile hosts.txt ./solver", "check --mpi --report check.html"},
	}
}

func (c checkCommand) run(in *invocation) (int, error) {
	o := in.options
	o.TakeTrailingFormat()
	if err := c.validate(o); err != nil {
		return 0, err
	}
	saved, err := c.readSaved(o.Check.Against)
	if err != nil {
		return 0, err
	}
	spec, err := o.Spec()
	if err != nil {
		return 0, asUsageError(err)
	}
	var exchanged *exchange
	if o.Check.MPI { // This comes first, because the launcher takes over this process's children.
		if exchanged, err = tryExchange(in); err != nil {
			return 0, err
		}
	}
	cluster, status := in.launcher.check(spec)
	if status != 0 {
		return status, nil
	}
	if exchanged != nil {
		exchanged.addTo(cluster)
	}
	outcome := report.Check{Cluster: cluster, Against: o.Check.Against, Findings: check.Of(cluster)}
	if saved != nil {
		outcome.Differences = check.Against(saved, cluster.Hosts)
	}
	if check.HasFault(outcome.Findings) {
		status = exit.Failure
	}
	return status, c.saveAndPrint(in, outcome)
}

// validate refuses options that make no sense here, and files that could not be written after the work.
func (checkCommand) validate(o *cmdline.Options) error {
	if o.Plan.Format == cmdline.SVG || o.Plan.Topologies != nil || o.Plan.CPUs != nil || o.Watch.From != "" {
		return exit.Errorf(exit.Usage,
			"--topology, --cpus, --svg and --from are no options of rankrun check, which looks at real hosts")
	}
	if err := prepareOwnReports(o); err != nil || o.Check.Save == "" {
		return err
	}
	return checkWritable(o.Check.Save)
}

// readSaved returns the hosts of an earlier check, or nil if path is empty.
func (checkCommand) readSaved(path string) ([]facts.Host, error) {
	if path == "" {
		return nil, nil
	}
	text, err := textfile.ReadUpTo("saved check", path, report.MaxSaved)
	if err != nil {
		return nil, asUsageError(err)
	}
	saved, err := report.ReadHosts(text)
	if err != nil {
		return nil, exit.Errorf(exit.Usage, "cannot compare with %s: %v", path, err)
	}
	return saved, nil
}

// saveAndPrint prints the outcome even if it cannot be saved.
func (checkCommand) saveAndPrint(in *invocation, outcome report.Check) (err error) {
	for _, path := range in.options.Job.Reports {
		err = errors.Join(err, outcome.Save(report.ExpandName(path, "check")))
	}
	if path := in.options.Check.Save; path != "" {
		err = errors.Join(err, report.Write(path, outcome.JSON()))
	}
	render := outcome.Text
	if in.options.Plan.Format == cmdline.JSON {
		render = outcome.JSON
	}
	return errors.Join(in.print(render()), err)
}
