package agentstate

import (
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file checks, less and less often, on the ranks that have not called MPI_Init.
//
// The launcher is told of those that are late. The checks begin much earlier, because a rank that has an MPI library
// loaded and does not connect may be running as a world of its own, and that cannot be seen once it has ended.

const (
	firstArrivalPause = 20 * time.Millisecond
	maxArrivalPause   = 15 * time.Second
	lateAfter         = 15 * time.Second
)

// lateRanks are a world's running ranks on this host that have not called MPI_Init.
type lateRanks struct {
	pids          map[int]int // by rank
	othersArrived bool        // some other running rank has called it, so the library can reach the agent
}

// An arrivalWatch is the state of the checks on one world.
type arrivalWatch struct {
	pause   time.Duration // before the current check
	waited  time.Duration // the sum of the pauses, which leaves out time in which the agent was stopped
	absent  idset.Set     // at the current check
	library jobinfo.Library
}

// arrivals holds the checks on all worlds.
type arrivals struct {
	out    *queue
	worlds map[int]*arrivalWatch
}

func newArrivals(out *queue) *arrivals { return &arrivals{out: out, worlds: map[int]*arrivalWatch{}} }

// watch begins the checks on a world whose ranks have been started.
func (a *arrivals) watch(world int) {
	a.worlds[world] = &arrivalWatch{pause: firstArrivalPause}
	a.out.after(firstArrivalPause, arrivalCheckDue{World: world})
}

// check makes one check. The checks end when no rank is absent.
func (a *arrivals) check(world int, absent lateRanks) {
	w := a.worlds[world]
	if w == nil || len(absent.pids) == 0 {
		return
	}
	w.waited += w.pause
	w.absent = idset.Of(slices.Collect(maps.Keys(absent.pids))...)
	if w.library.Path == "" && !absent.othersArrived {
		a.out.add(FindLibrary{World: world, Pids: slices.Sorted(maps.Values(absent.pids))})
		return
	}
	a.finishCheck(world, w)
}

func (a *arrivals) libraryFound(e LibraryFound) {
	if w := a.worlds[e.World]; w != nil {
		w.library = e.Library
		a.finishCheck(e.World, w)
	}
}

func (a *arrivals) finishCheck(world int, w *arrivalWatch) {
	if w.waited >= lateAfter {
		a.out.send(&msg.NotInitialized{World: world, Ranks: w.absent, Library: w.library})
	}
	w.pause = min(w.pause*3/2, maxArrivalPause)
	a.out.after(w.pause, arrivalCheckDue{World: world})
}

// library returns the MPI library that was seen in an absent rank of a world, if any.
func (a *arrivals) library(world int) jobinfo.Library {
	if w := a.worlds[world]; w != nil {
		return w.library
	}
	return jobinfo.Library{}
}

func (a *arrivals) forget(world int) { delete(a.worlds, world) }
