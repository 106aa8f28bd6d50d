package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/launch/agent/agentstate"
	"github.com/rankrun/rankrun/internal/launch/agent/program"
	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/launch/tune"
	"github.com/rankrun/rankrun/internal/system/cache"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file applies package tune to a program that is about to start. Tuning only saves time, so the job starts
// without it if the files that it reads, such as those in HOME, hang.

const (
	settingsTimeout = time.Second
	lstopoTimeout   = 5 * time.Second
	topologyTimeout = lstopoTimeout + time.Second
)

// A tuner tunes the programs of one launch.
type tuner struct {
	post    poster
	reaper  *proc.Reaper
	shmDir  string // the job's, or empty
	verbose bool
}

// subjectOf describes a program to package tune.
func subjectOf(p *program.Program, env rankenv.Env) tune.Program {
	linkage := p.Linkage()
	return tune.Program{
		Path: p.Path, Dir: p.Dir, Env: env,
		Library: linkage.MPILibrary, Needed: linkage.Needed, RunPath: linkage.RunPath,
	}
}

// tune adds to a program's variables, which are env, and finds the topology for its ranks.
func (t tuner) tune(p *program.Program, env rankenv.Env) {
	subject := subjectOf(p, env)
	var set, choices []string
	if !hung.Finishes(settingsTimeout, func() { set, choices = tune.Settings(proc.KernelFiles{}, subject) }) {
		t.explain("ranks are not tuned, since the libraries' parameter files do not answer")
		return
	}
	xml, err := hung.Within(topologyTimeout, "the cache", func() (string, error) {
		return tune.Topology(proc.KernelFiles{}, subject, cache.Directories(), t.runLstopo)
	})
	xmlPath := t.copyTopology(xml)
	t.post(agentstate.TopologyFound{XML: xml, Path: xmlPath})
	forHwloc, _ := hung.Within(settingsTimeout, "the MPI library", func() ([]string, error) {
		needs := func(path string) []string { return program.ReadLinkage(path).Needed }
		return tune.TopologyVariables(subject, xmlPath, needs), nil
	})
	set = append(set, forHwloc...)
	if set != nil {
		p.Env = slices.Concat(p.Env, set, []string{tune.Mark(set)})
		t.explain("no host has a fabric or a GPU, so ranks skip the search for them; "+
			"--no-tune would not set these:\n%s", strings.Join(set, "\n"))
	}
	for _, choice := range choices {
		t.explain("%s is set, so that library's settings are left alone", choice)
	}
	if err != nil {
		t.explain("ranks find out the topology themselves, since %v", err)
	} else {
		t.explain("ranks are handed their host's topology")
	}
}

// explain makes a remark under --verbose. It names no host, so that the launcher prints equal remarks only once.
func (t tuner) explain(format string, args ...any) {
	if t.verbose {
		t.post.notice(format, args...)
	}
}

func (t tuner) runLstopo(argv []string) (string, error) {
	env := slices.DeleteFunc(os.Environ(), tune.IsHwlocSetting)
	return probe.Prober{Reaper: t.reaper}.Output(argv, env, "/", lstopoTimeout)
}

// copyTopology writes xml to the job's directory, which a container is likelier to see than the cache.
// It returns the file's path, or "" if there is none.
func (t tuner) copyTopology(xml string) string {
	if xml == "" || t.shmDir == "" {
		return ""
	}
	path := filepath.Join(t.shmDir, "topology.xml")
	if cache.Write(path, []byte(xml)) != nil {
		return ""
	}
	return path
}
