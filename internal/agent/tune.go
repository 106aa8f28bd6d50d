package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/cache"
	"github.com/rankrun/rankrun/internal/probe"
	"github.com/rankrun/rankrun/internal/proc"
	"github.com/rankrun/rankrun/internal/tune"
)

// tune adds to a program's variables, which are env, and finds the topology for its ranks.
func (l *launcher) tune(p *program, env environment) {
	subject := tune.Program{Path: p.path, Dir: p.dir, Env: env, IsMPI: p.linkage().library != "", RunPath: p.linkage().runPath}
	set, choices := tune.Settings(proc.KernelFiles{}, subject)
	if set != nil {
		p.env = slices.Concat(p.env, set, []string{tune.Mark(set)})
	}
	topology := tune.CachedTopology(proc.KernelFiles{}, subject, cache.Folders(), func(argv []string) (string, error) {
		return probe.Prober{Reaper: l.reaper}.Output(argv, os.Environ(), "/", 5*time.Second)
	})
	l.mu.Lock()
	l.topology = topology
	l.mu.Unlock()
	if !l.Verbose {
		return
	}
	// The job prints like notices once, so these name no host.
	if set != nil {
		l.notice("no host has a fabric or a GPU, so ranks skip the search for them; --no-tune would not set these:\n%s", strings.Join(set, "\n"))
	}
	for _, choice := range choices {
		l.notice("%s is set, so that library's settings are left alone", choice)
	}
	if topology.Path != "" {
		l.notice("ranks are handed their host's topology from %s", filepath.Dir(filepath.Dir(topology.Path)))
	}
}
