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

// A topology is hwloc's description of the host, for ranks that ask. It is zero if there is none.
type topology struct {
	xml  string
	path string // of a copy in the job's folder, which a container is likelier to see than the cache
}

// tune adds to a program's variables, which are env, and finds the topology for its ranks.
func (l *launcher) tune(p *program, env environment) {
	subject := tune.Program{Path: p.path, Dir: p.dir, Env: env, IsMPI: p.linkage().library != "", RunPath: p.linkage().runPath}
	set, choices := tune.Settings(proc.KernelFiles{}, subject)
	if set != nil {
		p.env = slices.Concat(p.env, set, []string{tune.Mark(set)})
	}
	xml, err := tune.Topology(proc.KernelFiles{}, subject, cache.Folders(), func(argv []string) (string, error) {
		return probe.Prober{Reaper: l.reaper}.Output(argv, slices.DeleteFunc(os.Environ(), tune.IsHwlocSetting), "/", 5*time.Second)
	})
	if l.offerTopology(xml); !l.Verbose {
		return
	}
	// The job prints like notices once, so these name no host.
	if set != nil {
		l.notice("no host has a fabric or a GPU, so ranks skip the search for them; --no-tune would not set these:\n%s", strings.Join(set, "\n"))
	}
	for _, choice := range choices {
		l.notice("%s is set, so that library's settings are left alone", choice)
	}
	if err != nil {
		l.notice("ranks find out the topology themselves, since %v", err)
	} else {
		l.notice("ranks are handed their host's topology")
	}
}

func (a *agent) offerTopology(xml string) {
	offered := topology{xml: xml}
	if path := filepath.Join(a.space.Shm, "topology.xml"); xml != "" && a.space.Shm != "" && cache.Write(path, []byte(xml)) == nil {
		offered.path = path
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.topology = offered
}
