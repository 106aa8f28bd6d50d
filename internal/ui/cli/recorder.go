package cli

import (
	"context"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/system/cache"
)

// This file gets the recorder for a job, from a cache or by building it.

// minBuildTime is how long the compiler may take, however short the job's time limit is.
const minBuildTime = 15 * time.Second

// addRecorder fills in the Spec's Recorder. A job can run without one, unless an option needs it.
func addRecorder(ctx context.Context, spec *job.Spec, turnedOff bool) error {
	if spec.Timeout > 0 { // A compiler that hangs must not outlast the time limit by much.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(spec.Timeout, minBuildTime))
		defer cancel()
	}
	recorder := &spec.Recorder
	status := exit.Usage
	if turnedOff {
		recorder.WhyNone = "--no-record has turned the recorder off"
	} else {
		library, err := record.VariantFor(recorder.IsStrict).Obtain(ctx, cacheDirectories(spec.HomeHangs))
		if err == nil {
			recorder.Path, recorder.Image = library.Path, library.Image
			return nil
		}
		recorder.WhyNone = "there is no recorder: " + err.Error()
		status = exit.Failure
	}
	switch {
	case recorder.NeededBy() != "":
		return exit.Errorf(status, "%s works through the recorder, but %s", recorder.NeededBy(), recorder.WhyNone)
	case spec.Watch.KillOn == watchdog.Deadlock:
		note := "--kill-on deadlock has no effect: a proof takes the recorder, but " + recorder.WhyNone
		spec.Notes = append(spec.Notes, note)
	}
	return nil
}

func cacheDirectories(homeHangs bool) []string {
	if homeHangs {
		return cache.SpareDirectories()
	}
	return cache.Directories()
}
