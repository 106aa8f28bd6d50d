package monitor

import (
	"runtime/debug"

	"github.com/rankrun/rankrun/internal/inspect/failure"
	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/inspect/usage"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file runs surveys, of the agent's own ranks or of another launcher's.

// Survey gathers the evidence that ask describes. After a fault its answer has no ranks, so that the launcher still
// gets one and need not wait for it.
func (m *Monitor) Survey(ask *msg.Survey, stages map[jobinfo.Proc]jobinfo.Stage) (answer *msg.Surveyed) {
	answer = &msg.Surveyed{}
	defer m.Recover()
	m.noteStages(stages)
	watch := m.watch
	if ask.Foreign != "" {
		watch = m.foreignWatch(ask.Foreign)
	}
	surveyed := watch.Survey(m.surveyContext, m.hostname, ask)
	if ask.AfterFailure {
		surveyed.Host.CPU = failure.CPUModel()
	}
	return surveyed
}

// LimitMemory keeps the garbage of a survey from piling up, since the host's memory is the job's. release lifts the
// limit, and returns the freed memory to the kernel.
func (m *Monitor) LimitMemory() (release func()) {
	lift := m.allowance.Hold()
	return func() {
		lift()
		debug.FreeOSMemory()
	}
}

// CancelSurveys makes all surveys, present and future, do without stacks. It does not block.
func (m *Monitor) CancelSurveys() { m.cancelSurveys() }

// ListForeign returns the MPI jobs that other launchers have started on this host.
func (m *Monitor) ListForeign() []jobinfo.ForeignJob {
	defer m.Recover()
	return survey.ListForeign()
}

func (m *Monitor) foreignWatch(key string) *survey.Watch {
	watch, known := m.foreign.Load(key)
	if !known {
		watch, _ = m.foreign.LoadOrStore(key, survey.Attach(key, m.reaper))
	}
	return watch.(*survey.Watch)
}

// DetachForeign lets go of the ranks of other launchers, which outlast this agent.
func (m *Monitor) DetachForeign() {
	for _, sampler := range m.foreignSamplers.Range {
		sampler.(*usage.Sampler).Close()
	}
	for _, watch := range m.foreign.Range {
		watch.(*survey.Watch).Close()
	}
}
