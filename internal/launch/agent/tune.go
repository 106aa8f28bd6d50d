package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/launch/tune"
	"github.com/rankrun/rankrun/internal/system/cache"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// Tuning only saves time, so a job starts without it if the files that it reads, such as those in HOME, hang.
const settingsTimeout, lstopoTimeout = time.Second, 5 * time.Second

// A topology is hwloc's description of the host, for ranks that ask. It is zero if there is none.
type topology struct {
	xml  string
	path string // of a copy in the job's directory, which a container is likelier to see than the cache
}

// tune adds to a program's variables, which are env, and finds the topology for its ranks.
func (l *launcher) tune(p *program, env environment) {
	subject := tune.Program{Path: p.path, Dir: p.dir, Env: env, IsMPI: p.linkage().library != "", RunPath: p.linkage().runPath}
	var set, choices []string
	if !hung.Finishes(settingsTimeout, func() { set, choices = tune.Settings(proc.KernelFiles{}, subject) }) {
		if l.Verbose {
			l.notice("ranks are not tuned, since the libraries' parameter files do not answer")
		}
		return
	}
	if set != nil {
		p.env = slices.Concat(p.env, set, []string{tune.Mark(set)})
	}
	xml, err := hung.Within(lstopoTimeout+time.Second, "the cache", func() (string, error) {
		return tune.Topology(proc.KernelFiles{}, subject, cache.Directories(), l.runLstopo)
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

func (a *agent) runLstopo(argv []string) (string, error) {
	env := slices.DeleteFunc(os.Environ(), tune.IsHwlocSetting)
	return probe.Prober{Reaper: a.reaper}.Output(argv, env, "/", lstopoTimeout)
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
