package cli

import (
	"context"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file answers --version, and asks other launchers for theirs.

// askedByRankrun is set for a program that rankrun asks for its version. It keeps two copies of rankrun from asking
// each other for ever.
const askedByRankrun = "RANKRUN_ASKS_VERSION"

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// banner returns the answer to --version. Build tools learn from mpirun's banner which MPI is installed, so when
// rankrun stands in for mpirun, it adds the banner of the MPI on PATH.
func banner(calledAs string) string {
	own := "rankrun " + version()
	switch {
	case os.Getenv(askedByRankrun) != "":
		return ""
	case !cmdline.IsStandIn(calledAs):
		return own + "\n"
	}
	own += ", standing in for " + calledAs
	tools := []string{calledAs, "mpirun", "mpiexec", "ompi_info", "mpichversion"}
	for path := range otherPrograms(os.Getenv("PATH"), tools) {
		if text := askVersion(path); text != "" {
			return own + ". The MPI on PATH is that of " + path + ":\n" + text
		}
	}
	return own + ". No MPI was found on PATH.\n"
}

// otherPrograms yields the files with some names in the absolute directories of a PATH, except for rankrun itself.
func otherPrograms(searchPath string, names []string) iter.Seq2[string, os.FileInfo] {
	return func(yield func(string, os.FileInfo) bool) {
		self, _ := os.Stat(proc.Self)
		for _, directory := range filepath.SplitList(searchPath) {
			for _, name := range names {
				path := filepath.Join(directory, name)
				file, err := os.Stat(path)
				if err != nil || !filepath.IsAbs(path) || os.SameFile(file, self) {
					continue
				}
				if !yield(path, file) {
					return
				}
			}
		}
	}
}

// askVersion returns what a program prints for --version, or "" if it fails.
func askVersion(path string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Env = append(os.Environ(), askedByRankrun+"=1")
	cmd.WaitDelay = time.Second
	text, err := cmd.Output()
	if err != nil {
		return ""
	}
	return string(text)
}
