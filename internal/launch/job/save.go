package job

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file writes reports and profiles to files.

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

func (f *reportFiles) save(e jobstate.SaveReport, post func(step.Event)) jobstate.ReportSaved {
	saveAll("report", slices.Collect(maps.Keys(f.locks)), post, func(path string) error {
		f.locks[path].Lock()
		defer f.locks[path].Unlock()
		return report.Save(path, e.Diagnosis)
	})
	return jobstate.ReportSaved{ByWatchdog: e.ByWatchdog}
}

// saveAll writes files side by side, so that one which hangs does not cost the others. It posts each failure.
func saveAll(what string, paths []string, post func(step.Event), write func(path string) error) {
	const timeout = 10 * time.Second
	saveTo := func(path string) {
		var err error
		fault := observe.Contain(func() { err = write(path) })
		if fault != nil {
			post(jobstate.SaveFailed{Fault: fault})
		} else if err != nil {
			post(jobstate.SaveFailed{Message: err.Error()})
		}
	}
	var saves sync.WaitGroup
	for _, path := range paths {
		saves.Go(func() {
			if !hung.Finishes(timeout, func() { saveTo(path) }) {
				post(jobstate.SaveFailed{Message: "the " + what + " is still not written to " + path})
			}
		})
	}
	saves.Wait()
}
