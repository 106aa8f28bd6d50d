package cmdline

import (
	"fmt"
	"time"

	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file holds the options about stuck jobs: the watchdog, the recorder and reports.

// WatchOptions is those of the options about stuck jobs that are not in the job's Spec.
type WatchOptions struct {
	NoRecord     bool
	ReportsTyped bool           // the Spec's Reports are from the command line, and not from RANKRUN_REPORT
	From         string         // a saved report or profile
	Stacks       bool           // for why
	All          bool           // for ps
	For          *time.Duration // for profile and top; nil if it is not given
}

func watchRows() []Option {
	return []Option{
		{
			Names: "--stall-after", Values: "TIME", Variables: []string{"RANKRUN_STALL_AFTER"},
			Help: "Print a report if ranks are waiting and no rank has made progress for this long. The default is " +
				"5m, and 0 means never. A proven deadlock is reported at once.",
			apply: store(parseDuration, func(p *parser) *time.Duration { return &p.Job.Watch.StallAfter }),
		},
		{
			Names: "--kill-on", Values: "WHAT", Variables: []string{"RANKRUN_KILL_ON"},
			Help: "Choose when rankrun ends a stuck job, with status 124. With deadlock, it does so on a proven " +
				"deadlock or mismatch. With stall, it also does so on the report after --stall-after. By default " +
				"it ends only a job that waits for a Python rank with an uncaught exception, and the status is " +
				"1. With never, it leaves that job running too.",
			apply: store(parseKillOn, func(p *parser) *watchdog.KillOn { return &p.Job.Watch.KillOn }),
		},
		{
			Names: "--report", Values: "FILE", Variables: []string{"RANKRUN_REPORT"},
			Help: "Also write each report to FILE. This works for a job, and for why, profile and check. The file's " +
				"ending chooses the format: .json for JSON, .html for a web page, and any other for text. You may " +
				"repeat this option. In FILE, %j stands for the scheduler's job id, or for rankrun's if there is " +
				"none, and %% stands for %.",
			apply: oneValue((*parser).addReport),
		},
		{
			Names: "--from", Values: "FILE",
			Help:  "For why and profile: show a report or a profile that was saved in FILE as JSON.",
			apply: store(parsePath, func(p *parser) *string { return &p.Watch.From }),
		},
		{
			Names: "--stacks",
			Help:  "For why: also print the stacks of all threads, merged into one tree.",
			apply: turnOn(func(p *parser) *bool { return &p.Watch.Stacks }),
		},
		{
			Names: "--all",
			Help:  "For ps: also list the jobs that have ended, and how each ended.",
			apply: turnOn(func(p *parser) *bool { return &p.Watch.All }),
		},
		{
			Names: "--no-record", Variables: []string{"RANKRUN_NO_RECORD"},
			Help: "Do not load the recorder, the library that notes each rank's MPI calls. Reports are then based " +
				"on stacks alone, and cannot prove a deadlock.",
			apply: turnOn(func(p *parser) *bool { return &p.Watch.NoRecord }),
		},
		{
			Names: "--sync-collectives", Values: "N", Variables: []string{"RANKRUN_SYNC_COLLECTIVES"},
			Help: "Add a barrier before every Nth blocking collective on each communicator, so that no rank runs " +
				"far ahead of the others. With 0, no barriers are added.",
			apply: store(parseCountOrZero, func(p *parser) *int { return &p.Job.Recorder.SyncEvery }),
		},
	}
}

func (p *parser) addReport(value string) error {
	return p.addFile(&p.Job.Reports, &p.Watch.ReportsTyped, value)
}

// addFile adds a path to a list. The first on the command line replaces the variable's.
func (p *parser) addFile(paths *[]string, areTyped *bool, value string) error {
	if p.onCommandLine && !*areTyped {
		*paths, *areTyped = nil, true
	}
	path, err := parsePath(value)
	*paths = append(*paths, path)
	return err
}

func parseKillOn(text string) (watchdog.KillOn, error) {
	switch on := watchdog.KillOn(text); on {
	case watchdog.Never, watchdog.Deadlock, watchdog.Stall:
		return on, nil
	}
	return "", fmt.Errorf("%.40q is not known; choose never, deadlock or stall", text)
}

func parseCountOrZero(text string) (int, error) {
	if text == "0" {
		return 0, nil
	}
	return hostlist.ParseCount(text)
}
