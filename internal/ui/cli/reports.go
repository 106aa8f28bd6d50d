package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/textfile"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file checks the files that reports go to, so that a bad path is refused before the work and not after it.
// It also reads saved ones back.

// prepareReports checks that each path can be written, and makes it absolute in place.
func prepareReports(paths []string, dir string) error {
	for i, path := range paths {
		if strings.Contains(strings.ReplaceAll(filepath.Dir(path), "%%", ""), "%j") {
			return exit.Errorf(exit.Usage, "cannot write the report %s: %%j may stand only in the file's own name",
				path)
		}
		if err := checkWritable(report.ExpandName(path, "ID")); err != nil {
			return err
		}
		if !filepath.IsAbs(path) {
			paths[i] = filepath.Join(strings.ReplaceAll(dir, "%", "%%"), path)
		}
	}
	return nil
}

// prepareOwnReports is prepareReports for why, profile and check. They drop the file of RANKRUN_REPORT, which is meant
// for jobs and must not be overwritten.
func prepareOwnReports(o *cmdline.Options) error {
	if !o.Watch.ReportsTyped {
		o.Job.Reports = nil
	}
	return prepareReports(o.Job.Reports, o.Process.Dir)
}

// checkWritable returns an error unless the file can be written or created. It does not create it.
func checkWritable(path string) error {
	err := unix.Access(path, unix.W_OK)
	if errors.Is(err, unix.ENOENT) {
		err = unix.Access(filepath.Dir(path)+"/", unix.W_OK|unix.X_OK)
	}
	if info, errStat := os.Stat(path); errStat == nil && info.IsDir() {
		err = unix.EISDIR
	}
	if err != nil {
		return exit.Errorf(exit.Usage,
			"cannot write the report %s: %v; name a file in a directory that you may write to", path, err)
	}
	return nil
}

// readSaved reads the file of --from. kind is what that should hold, and job is any job that the user has named too.
func readSaved[T any](kind, path, job string, parse func(string) (*T, error)) (*T, error) {
	if job != "" {
		return nil, exit.Errorf(exit.Usage, "--from reads a saved %s, so no job is to be named; leave out %.40q", kind,
			job)
	}
	text, err := textfile.ReadUpTo(kind, path, report.MaxSaved)
	if err != nil {
		return nil, asUsageError(err)
	}
	saved, err := parse(text)
	if err != nil {
		return nil, exit.Errorf(exit.Usage, "cannot read the %s %s: %v", kind, path, err)
	}
	return saved, nil
}
