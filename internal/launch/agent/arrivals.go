package agent

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// watchArrivals looks, less and less often, at the ranks of a world that have
// not called MPI_Init. One that has an MPI library loaded may be running as a
// world of its own, and once it has ended there is no telling.
func (a *agent) watchArrivals(world int) {
	const firstLook, longestPause = 20 * time.Millisecond, 15 * time.Second
	waited := time.Duration(0)
	for pause := firstLook; ; pause = min(pause*3/2, longestPause) {
		time.Sleep(pause)
		waited += pause
		absent, unexplained := a.absentees(world)
		if len(absent) == 0 {
			return
		}
		var library jobinfo.Library
		if unexplained {
			library = loadedLibrary(slices.Collect(maps.Values(absent)))
		}
		a.mu.Lock()
		if library.Path != "" {
			a.libraries[world] = library
		}
		if waited >= longestPause {
			a.send(&msg.NotInitialized{World: world, Ranks: idset.Of(slices.Collect(maps.Keys(absent))...), Library: a.libraries[world]})
		}
		a.mu.Unlock()
	}
}

// absentees returns the pids, by rank, of those that have not called MPI_Init.
// unexplained says that no other rank here has, and that no library has been seen.
func (a *agent) absentees(world int) (absent map[int]int, unexplained bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	absent, unexplained = map[int]int{}, a.libraries[world].Path == ""
	for name, r := range a.ranks {
		switch {
		case name.World != world:
		case a.store.InitCount(name) == 0:
			absent[name.Rank] = r.pid
		default:
			unexplained = false
		}
	}
	return absent, unexplained
}

// loadedLibrary returns an MPI library that some of the processes, or their descendants, have mapped.
func loadedLibrary(pids []int) jobinfo.Library {
	const sample = 4
	pids = pids[:min(len(pids), sample)]
	for i := 0; i < len(pids) && i < 64; i++ {
		if library := stack.ReadMap(pids[i]).MPILibrary(); library != "" {
			env := "\x00" + string(proc.Read(pids[i], "environ"))
			gone := len(env) == 1 && !proc.Alive(pids[i])
			return jobinfo.Library{Path: library, CutOff: !gone && !strings.Contains(env, "\x00PMIX_RANK=") && !strings.Contains(env, "\x00PMI_FD=")}
		}
		pids = append(pids, proc.Children(pids[i])...)
	}
	return jobinfo.Library{}
}
