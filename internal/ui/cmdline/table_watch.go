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
			Help: "Report a job whose ranks wait, once none has made progress for this long. " +
				"The default is 5m; 0 is never. A proven deadlock is reported at once.",
			apply: store(parseDuration, func(p *parser) *time.Duration { return &p.Job.Watch.StallAfter }),
		},
		{
			Names: "--kill-on", Values: "WHAT", Variables: []string{"RANKRUN_KILL_ON"},
			Help: "End the job, with status 124, on a proven deadlock or mismatch (deadlock), or on any report " +
				"(stall). By default only a job that waits for a Python rank with an uncaught exception is ended, " +
				"with status 1. With never, that is left running too.",
			apply: store(parseKillOn, func(p *parser) *watchdog.KillOn { return &p.Job.Watch.KillOn }),
		},
		{
			Names: "--report", Values: "FILE", Variables: []string{"RANKRUN_REPORT"},
			Help: "Also write each report, or that of why, profile or check, to FILE: as JSON if it ends in " +
				".json, as a " +
				"page if in .html, and else as text. It may be repeated. In its name, %j is the " +
				"scheduler's job id or else rankrun's, and %% is %.",
			apply: oneValue((*parser).addReport),
		},
		{
			Names: "--from", Values: "FILE",
			Help:  "For why and profile: show a report or a profile again, from its file in JSON.",
			apply: store(parsePath, func(p *parser) *string { return &p.Watch.From }),
		},
		{
			Names: "--stacks",
			Help:  "For why: also print the stacks of all threads, merged into one tree.",
			apply: turnOn(func(p *parser) *bool { return &p.Watch.Stacks }),
		},
		{
			Names: "--all",
			Help:  "For ps: also list the jobs that have ended, and how.",
			apply: turnOn(func(p *parser) *bool { return &p.Watch.All }),
		},
		{
			Names: "--no-record", Variables: []string{"RANKRUN_NO_RECORD"},
			Help:  "Do not load the recorder into ranks. Reports then rest on stacks alone, and prove nothing.",
			apply: turnOn(func(p *parser) *bool { return &p.Watch.NoRecord }),
		},
		{
			Names: "--sync-collectives", Values: "N", Variables: []string{"RANKRUN_SYNC_COLLECTIVES"},
			Help: "Add a barrier before every Nth blocking collective on each communicator, so that no rank runs " +
				"far ahead. 0 adds none.",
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
