package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file checks the files that reports go to, so that a bad path is refused before the work and not after it.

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

// prepareOwnReports is prepareReports for why and check. They drop the file of RANKRUN_REPORT, which is meant for
// jobs and must not be overwritten.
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
