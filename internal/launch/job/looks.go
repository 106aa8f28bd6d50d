package job

import (
	"errors"
	"os"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/hostcheck"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file looks at the job and makes its reports. A panic in any of that comes back as an error.

// looks is what any goroutine needs to look at the job's first world. It never changes.
type looks struct {
	ask    hostcheck.Asker
	target *fleetstate.SurveyTarget
	apps   []jobinfo.App // as whose ranks the hosts are checked
}

// observer returns one that waits for no host beyond the deadline, unless that is zero.
func (l *looks) observer(deadline time.Time) observe.Observer {
	survey := func(scope evidence.Scope, stacks evidence.Stacks) *evidence.Snapshot {
		limit := deadline
		if !deadline.IsZero() && !scope.All { // a large job is asked twice, and a silent host must not use all the time
			limit = time.Now().Add(time.Until(deadline) * 2 / 3)
		}
		return fleet.Survey(l.ask, l.target, msg.Survey{Scope: scope, Stacks: stacks}, limit)
	}
	check := func(d *diagnose.Diagnosis) []string {
		return hostcheck.OfStuckJob(l.ask, l.target.Agents, d, l.apps, deadline)
	}
	return observe.Observer{Size: l.target.Size, Deadline: deadline, Survey: survey, Check: check}
}

func (l *looks) atTimeLimit(deadline time.Time) jobstate.Diagnosed {
	var d *diagnose.Diagnosis
	var err error
	if fault := observe.Contain(func() { d, err = l.observer(deadline).Look(evidence.AllStacks) }); fault != nil {
		err = fault
	}
	return jobstate.Diagnosed{Occasion: jobstate.AtTimeLimit, Report: newReport(d, err)}
}

func (x *executor) findWallTime() step.Event {
	const timeout = 1500 * time.Millisecond
	found, _ := hung.Within(timeout, "", func() (*evidence.WallTime, error) {
		if t, isKnown := x.spec.Batch.WallTime(os.Getenv); isKnown {
			return &evidence.WallTime{Limit: t.Limit, Used: t.Used}, nil
		}
		return nil, errors.ErrUnsupported
	})
	return jobstate.WallTimeFound{WallTime: found}
}

func diagnoseEvidence(e jobstate.Diagnose) jobstate.Diagnosed {
	return jobstate.Diagnosed{Occasion: e.Occasion, Report: newReport(observe.Diagnose(e.Evidence))}
}

// newReport takes the result of a look, and adds its text.
func newReport(d *diagnose.Diagnosis, err error) jobstate.Report {
	if err != nil {
		return jobstate.Report{Err: err}
	}
	r := jobstate.Report{Diagnosis: d}
	r.Err = observe.Contain(func() { r.Text = report.DiagnosisText(d) })
	return r
}
