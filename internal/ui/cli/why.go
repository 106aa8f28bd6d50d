package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file holds the subcommand why, which explains a job that is stuck or has ended, or one whose report was saved.

type whyCommand struct{}

func (whyCommand) describe() description {
	return description{
		name:     "why",
		synopsis: "why [JOB] [--stacks] [--json] [--report FILE] [--from FILE]",
		summary: "why explains a job that is stuck or has ended, and ps lists jobs and their ranks. " +
			"JOB is an id from ps, a scheduler's job id or a launcher's pid.",
		about: "Explains why a job is stuck, or how it has ended. A job that still runs is left running. " +
			aboutJob,
		options: []mainOption{
			{"--stacks", "Also print the stacks of all threads, as one tree."},
			{"--json", "Print JSON instead of text."},
			{"--report FILE", "Also save the report, as .html, .json or text."},
			{"--from FILE", "Show a report that was saved as JSON."},
		},
		examples: []string{"why", "why 4711 --report stuck.html", "why --from report.json"},
	}
}

func (c whyCommand) run(in *invocation) (int, error) {
	name, err := takeJobName(in.options, "why")
	if err != nil {
		return 0, err
	}
	if err := prepareOwnReports(in.options); err != nil {
		return 0, err
	}
	snapshot, batchID, err := c.evidence(in, name)
	if err != nil {
		return 0, err
	}
	if fault := observe.Contain(func() { err = c.explain(in, cmp.Or(batchID, snapshot.Job), snapshot) }); fault != nil {
		return 0, fmt.Errorf("no report could be made: %w", fault)
	}
	return 0, err
}

// evidence looks at the job, or reads what an earlier look has found. It also returns the scheduler's id, if any.
func (whyCommand) evidence(in *invocation, name string) (snapshot *evidence.Snapshot, batchID string, err error) {
	if from := in.options.Watch.From; from != "" {
		snapshot, err = readSaved("report", from, name, report.ReadEvidence)
		return snapshot, "", err
	}
	target, err := newFinder(in, "why").One(name)
	if err != nil {
		return nil, "", err
	}
	if in.options.Watch.Stacks {
		// A job of an older rankrun does not know this question, but its answer to Why has one stack for each rank.
		if snapshot, err := target.Look(job.Stacks); err == nil {
			return snapshot, target.Batch, nil
		}
	}
	snapshot, err = target.Look(job.Why)
	return snapshot, target.Batch, err
}

// explain prints the diagnosis even if it cannot be saved.
func (whyCommand) explain(in *invocation, id string, snapshot *evidence.Snapshot) (err error) {
	diagnosis := diagnose.Of(snapshot)
	for _, path := range in.options.Job.Reports {
		err = errors.Join(err, report.Save(report.ExpandName(path, id), diagnosis))
	}
	var text string
	switch {
	case in.options.Plan.Format == cmdline.JSON:
		text = report.DiagnosisJSON(diagnosis)
	case in.options.Watch.Stacks:
		text = report.DiagnosisText(diagnosis) + "\n" + report.StacksText(diagnosis)
	default:
		text = report.DiagnosisText(diagnosis)
	}
	return errors.Join(in.print(text), err)
}
