package cli

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// askedByRankrun keeps two copies of rankrun from asking each other for ever.
const askedByRankrun = "RANKRUN_ASKS_VERSION"

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// banner answers --version. Build tools learn from mpirun's banner which MPI is
// installed, so a stand-in adds that of the MPI on PATH.
func banner(name string) string {
	own := "rankrun " + version()
	switch {
	case os.Getenv(askedByRankrun) != "":
		return ""
	case !isStandIn(name):
		return own + "\n"
	}
	own += ", standing in for " + name
	self, _ := os.Stat(proc.Self)
	for _, directory := range filepath.SplitList(os.Getenv("PATH")) {
		for _, tool := range []string{name, "mpirun", "mpiexec", "ompi_info", "mpichversion"} {
			path := filepath.Join(directory, tool)
			if info, err := os.Stat(path); err != nil || !filepath.IsAbs(path) || os.SameFile(info, self) {
				continue
			}
			if text := askVersion(path); text != "" {
				return own + ". The MPI on PATH is that of " + path + ":\n" + text
			}
		}
	}
	return own + ". No MPI was found on PATH.\n"
}

func askVersion(path string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Env, cmd.WaitDelay = append(os.Environ(), askedByRankrun+"=1"), time.Second
	text, err := cmd.Output()
	if err != nil {
		return ""
	}
	return string(text)
}
