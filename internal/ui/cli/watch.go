package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/cache"
)

// watching is the options about stuck jobs.
type watching struct {
	noRecord     bool
	reportsTyped bool
	from         string
}

func watchOptions() []option {
	return []option{
		{names: "--stall-after", values: "TIME", variables: []string{"RANKRUN_STALL_AFTER"},
			help:  "Report a job whose ranks wait, once none has made progress for this long. The default is 5m; 0 is never. A proven deadlock is reported at once.",
			apply: parsed(parseDuration, func(c *command) *time.Duration { return &c.spec.Watch.StallAfter })},
		{names: "--kill-on", values: "WHAT", variables: []string{"RANKRUN_KILL_ON"},
			help:  "End the job, with status 124, on a proven deadlock or mismatch (deadlock), or on any report (stall). The default is never.",
			apply: parsed(parseKillOn, func(c *command) *watchdog.KillOn { return &c.spec.Watch.KillOn })},
		{names: "--report", values: "FILE", variables: []string{"RANKRUN_REPORT"},
			help: "Also write each report, or that of why or check, to FILE: as JSON if it ends in .json, as a page if in .html, and else as text. It may be repeated.",
			apply: func(c *command, values []string) error {
				if c.typed && !c.reportsTyped {
					c.spec.Reports, c.reportsTyped = nil, true
				}
				path, err := parsePath(values[0])
				c.spec.Reports = append(c.spec.Reports, path)
				return err
			}},
		{names: "--from", values: "FILE", help: "For why: explain the job again from a report in JSON.", apply: parsed(parsePath, func(c *command) *string { return &c.from })},
		{names: "--no-record", variables: []string{"RANKRUN_NO_RECORD"}, help: "Do not load the recorder into ranks. Reports then rest on stacks alone, and prove nothing.",
			apply: toggle(func(c *command) *bool { return &c.noRecord })},
		{names: "--sync-collectives", values: "N", variables: []string{"RANKRUN_SYNC_COLLECTIVES"},
			help: "Add a barrier before every Nth blocking collective on each communicator, so that no rank runs far ahead. 0 adds none.",
			apply: func(c *command, values []string) (err error) {
				if c.spec.Recorder.SyncEvery = 0; values[0] != "0" {
					c.spec.Recorder.SyncEvery, err = hostlist.ParseCount(values[0])
				}
				return err
			}},
	}
}

func parseKillOn(text string) (watchdog.KillOn, error) {
	if !slices.Contains([]watchdog.KillOn{watchdog.Never, watchdog.Deadlock, watchdog.Stall}, watchdog.KillOn(text)) {
		return "", fmt.Errorf("%.40q is not known; choose never, deadlock or stall", text)
	}
	return watchdog.KillOn(text), nil
}

// checkReports refuses now what would fail only when the report is needed.
func (c *command) checkReports() error {
	for i, path := range c.spec.Reports {
		if err := checkWritable(path); err != nil {
			return err
		}
		if !filepath.IsAbs(path) {
			c.spec.Reports[i] = filepath.Join(c.dir, path)
		}
	}
	return nil
}

// checkWritable also takes no path.
func checkWritable(path string) error {
	err := unix.Access(path, unix.W_OK)
	if errors.Is(err, unix.ENOENT) {
		err = unix.Access(filepath.Dir(path)+"/", unix.W_OK|unix.X_OK)
	}
	if info, errStat := os.Stat(path); errStat == nil && info.IsDir() {
		err = unix.EISDIR
	}
	if err != nil && path != "" {
		return exit.Errorf(exit.Usage, "cannot write the report %s: %v; name a file in a directory that you may write to", path, err)
	}
	return nil
}

func (c *command) cacheDirectories() []string {
	if c.spec.HomeHangs {
		return cache.SpareDirectories()
	}
	return cache.Directories()
}

// prepareWatch gets the recorder. A job runs without it, unless it is to add barriers.
func (c *command) prepareWatch(ctx context.Context) error {
	if c.spec.Timeout > 0 { // a compiler that hangs must not outlast the time limit by much
		const shortestBuild = 15 * time.Second
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(c.spec.Timeout, shortestBuild))
		defer cancel()
	}
	r, status := &c.spec.Recorder, exit.Usage
	if c.noRecord {
		r.WhyNone = "--no-record has turned the recorder off"
	} else if library, err := record.Obtain(ctx, c.cacheDirectories()); err != nil {
		r.WhyNone, status = "there is no recorder: "+err.Error(), exit.Failure
	} else {
		r.Path, r.Image = library.Path, library.Image
	}
	switch {
	case r.WhyNone != "" && r.SyncEvery > 0:
		return exit.Errorf(status, "--sync-collectives works through the recorder, but %s", r.WhyNone)
	case r.WhyNone != "" && c.spec.Watch.KillOn == watchdog.Deadlock:
		c.note("--kill-on deadlock has no effect: a proof takes the recorder, but " + r.WhyNone)
	}
	return nil
}
