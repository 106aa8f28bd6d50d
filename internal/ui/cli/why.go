package cli

import (
	"errors"
	"fmt"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// jobName returns the JOB of why or ps, and reads the options that follow it.
func (c *command) jobName(verb string) (name string, err error) {
	if argv := c.current().argv; len(argv) > 0 {
		name, c.current().argv = argv[0], nil
		err = c.readArgs(options(), argv[1:])
	}
	switch {
	case err != nil:
		return "", exit.From(err, exit.Usage)
	case len(c.current().argv) > 0 || len(c.segments) > 1:
		return "", exit.Errorf(exit.Usage, "%s takes one job; write it as: rankrun %[1]s [JOB] [--json]", verb)
	case c.planOption != "" && c.planOption != "--json":
		return "", exit.Errorf(exit.Usage, "%s is no option of rankrun %s", c.planOption, verb)
	}
	return name, nil
}

func (c *command) why() (int, error) {
	name, err := c.jobName("why")
	if err != nil {
		return 0, err
	}
	if !c.reportsTyped { // the variable's file is the job's own
		c.spec.Reports = nil
	}
	if err := c.checkReports(); err != nil {
		return 0, err
	}
	snapshot, err := c.evidenceOf(name)
	if err != nil {
		return 0, err
	}
	if fault := observe.Contain(func() { err = c.explain(snapshot) }); fault != nil {
		return 0, fmt.Errorf("no report could be made: %w", fault)
	}
	return 0, err
}

func (c *command) explain(snapshot *evidence.Snapshot) (err error) {
	d, render := diagnose.Of(snapshot), report.DiagnosisText
	if c.format == "json" {
		render = report.DiagnosisJSON
	}
	for _, path := range c.spec.Reports {
		err = errors.Join(err, report.Save(path, d))
	}
	return errors.Join(printOut(render(d)), err)
}

func (c *command) evidenceOf(name string) (*evidence.Snapshot, error) {
	if c.from == "" {
		target, err := c.finder().One(name)
		if err != nil {
			return nil, err
		}
		return target.Look(contact.Why)
	}
	if name != "" {
		return nil, exit.Errorf(exit.Usage, "--from reads a saved report, so no job is to be named; leave out %.40q", name)
	}
	text, err := textfile.ReadUpTo("report", c.from, report.MaxSaved)
	if err != nil {
		return nil, exit.From(err, exit.Usage)
	}
	snapshot, err := report.ReadEvidence(text)
	if err != nil {
		return nil, exit.Errorf(exit.Usage, "cannot read the report %s: %v", c.from, err)
	}
	return snapshot, nil
}

func (c *command) ps() (int, error) {
	name, err := c.jobName("ps")
	if err != nil {
		return 0, err
	}
	targets, err := c.finder().All(name)
	if err != nil {
		return 0, err
	}
	listed := make([]report.Listed, len(targets))
	for i, target := range targets {
		listed[i] = target.Listed
	}
	if len(targets) == 1 && listed[0].Trouble == "" {
		snapshot, err := targets[0].Look(contact.Where)
		if err == nil {
			err = observe.Contain(func() { listed[0].Describe(diagnose.Of(snapshot)) })
		}
		if err != nil {
			listed[0].Trouble = err.Error()
		}
	}
	render := report.ListText
	if c.format == "json" {
		render = report.ListJSON
	}
	return 0, printOut(render(listed))
}
