package jobstate

import (
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/ending"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file follows which ranks have reached MPI_Init.

// arrivals follows the ranks' calls of MPI_Init, which waits for all ranks of a world. It ends a job in which some
// rank can never arrive there, and reports ranks that are late or have not connected at all.
//
// A rank may be a script that runs several MPI programs in turn, so the calls are counted.
type arrivals struct {
	shared
	failures *failures
}

// An initState is what is known of one world's calls of MPI_Init.
type initState struct {
	maxCount    int         // the most calls that any rank has made
	reachedAt   time.Time   // when that count was first reached
	fewestCalls *msg.Exited // of the ranks that have exited, the first with the fewest calls

	suspectedSingletons []int  // ranks that ended well with an MPI library loaded, and never connected
	library             string // theirs
	hasWarned           bool
}

func (a *arrivals) initialized(m *msg.Initialized) {
	w := a.worlds.byID[m.Proc.World]
	// After its first MPI program, a script may run a tool that connects and waits for no other rank.
	waitsForAll := m.InitCount == 1 || m.Waiting
	if w != nil && m.InitCount > w.init.maxCount && waitsForAll {
		w.init.maxCount = m.InitCount
		w.init.reachedAt = a.Queue.Now
		a.checkAllCanArrive(w)
	}
}

func (a *arrivals) exited(w *world, m *msg.Exited) {
	if m.Library.Path != "" && m.InitCount == 0 && m.Status == 0 {
		w.init.suspectedSingletons = append(w.init.suspectedSingletons, m.Proc.Rank)
		w.init.library = m.Library.Path
	}
	if w.init.fewestCalls == nil || m.InitCount < w.init.fewestCalls.InitCount {
		w.init.fewestCalls = m
		a.checkAllCanArrive(w)
	}
}

// checkAllCanArrive ends the job if some rank has entered an MPI_Init that a rank which has exited never reached.
func (a *arrivals) checkAllCanArrive(w *world) {
	missing := w.init.fewestCalls
	if missing == nil || missing.InitCount >= w.init.maxCount || a.Ending.IsStopping() {
		return
	}
	text := a.describeExit(missing)
	switch {
	case missing.InitCount == 0:
		text += " before calling MPI_Init\nOther ranks have called it, and would wait for this one for ever."
	case missing.Status == 0:
		text += "\nOther ranks have started a further MPI program, and would wait for this one for ever."
	}
	a.failures.add(missing.Proc, failureOf(missing), text)
	a.Ending.Fail(exit.Errorf(exit.Failure, "%s", text), ending.FailureDelay)
}

// notInitialized takes a host's list of ranks that are slow to call MPI_Init. It warns once for each world.
func (a *arrivals) notInitialized(h *fleetstate.Host, m *msg.NotInitialized) {
	const reportAfter = time.Minute
	switch w := a.worlds.byID[m.World]; {
	case w == nil || w.init.hasWarned || a.Ending.IsStopping():
	case w.init.maxCount == 0 && m.Library.Path != "":
		w.init.hasWarned = true
		a.warnOfSingletons(words.Ranks(m.Ranks)+" on "+h.Name, m.Library.Path)
	case w.init.maxCount > 0 && a.Queue.Since(w.init.reachedAt) > reportAfter:
		w.init.hasWarned = true
		a.Print.Always("some ranks have been in MPI_Init for over %s, waiting for %s on %s to call it",
			words.Duration(reportAfter), words.Ranks(m.Ranks), h.Name)
	}
}

// reportSingletons warns, at the job's end, of a world whose ranks may each have run as a world of one.
func (a *arrivals) reportSingletons() {
	for _, id := range slices.Sorted(maps.Keys(a.worlds.byID)) {
		w := a.worlds.byID[id]
		if len(w.init.suspectedSingletons) > 0 && w.Size > 1 && w.init.maxCount == 0 && !w.init.hasWarned {
			a.warnOfSingletons(words.Ranks(idset.Of(w.init.suspectedSingletons...)), w.init.library)
		}
	}
}

func (a *arrivals) warnOfSingletons(ranks, library string) {
	a.Print.Always("WARNING: %s loaded the MPI library %s, but no rank has called in to rankrun.\n"+
		"That is as it should be only if the program has not called MPI_Init. If it has, each rank is a\n"+
		"singleton, a world of size 1, and the results are not those of one parallel job.\n"+
		"Check that no wrapper (env -i, sudo, a container) drops the PMI_* and PMIX_* variables.", ranks, library)
}
