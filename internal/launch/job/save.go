package job

import (
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file writes reports to files.

// reportFiles are the files of --report. It is safe for concurrent use.
type reportFiles struct {
	locks map[string]*sync.Mutex // by path; a slow write must not be overtaken by that of a later report
}

func newReportFiles(paths []string) *reportFiles {
	files := &reportFiles{locks: map[string]*sync.Mutex{}}
	for _, path := range paths {
		files.locks[path] = new(sync.Mutex)
	}
	return files
}

// save writes all files side by side, so that one which hangs does not cost the others. It posts each failure.
func (f *reportFiles) save(e jobstate.SaveReport, post func(step.Event)) jobstate.ReportSaved {
	const timeout = 10 * time.Second
	var saves sync.WaitGroup
	for path := range f.locks {
		saves.Go(func() {
			if !hung.Finishes(timeout, func() { f.saveTo(path, e.Diagnosis, post) }) {
				post(jobstate.SaveFailed{Message: "the report is still not written to " + path})
			}
		})
	}
	saves.Wait()
	return jobstate.ReportSaved{ByWatchdog: e.ByWatchdog}
}

func (f *reportFiles) saveTo(path string, d *diagnose.Diagnosis, post func(step.Event)) {
	f.locks[path].Lock()
	defer f.locks[path].Unlock()
	var err error
	fault := observe.Contain(func() { err = report.Save(path, d) })
	if fault != nil {
		post(jobstate.SaveFailed{Fault: fault})
	} else if err != nil {
		post(jobstate.SaveFailed{Message: err.Error()})
	}
}
