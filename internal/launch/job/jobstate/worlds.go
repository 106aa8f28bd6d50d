package jobstate

import (
	"fmt"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file keeps the job's worlds, and counts their ranks.

// A world is one MPI_COMM_WORLD of the job.
type world struct {
	jobinfo.World
	programs []jobinfo.App
	plan     *place.Plan

	exited   []bool // by rank
	exits    int
	vanished map[int]bool // the ranks whose MPI program has died behind its wrapper
	init     initState
}

// programOf returns the program that a rank runs.
func (w *world) programOf(rank int) jobinfo.App {
	app := 0
	for ; rank >= w.AppSizes[app]; app++ {
		rank -= w.AppSizes[app]
	}
	return w.programs[app]
}

// runningRanks returns those that have not exited.
func (w *world) runningRanks() idset.Set {
	var running idset.Builder
	for rank, hasExited := range w.exited {
		if !hasExited {
			running.Add(rank)
		}
	}
	return running.Set()
}

// worlds is the table of a job's worlds.
type worlds struct {
	fleet   *fleetstate.Fleet
	byID    map[int]*world
	lastID  int
	ended   []int       // the spawned worlds that have ended and are not forgotten yet, the oldest first
	running int         // ranks, in all worlds
	busy    map[int]int // by host: the ranks that run on it
	started map[int]int // by host: the ranks that it has ever been given

	hasUnrecordedRanks bool // some host has ever said so, or --torch has
}

func newWorlds(f *fleetstate.Fleet) *worlds {
	return &worlds{
		fleet: f, byID: map[int]*world{}, lastID: jobinfo.FirstWorld - 1, busy: map[int]int{}, started: map[int]int{},
	}
}

// first returns the world of the command line, or nil before that has been placed.
func (ws *worlds) first() *world { return ws.byID[jobinfo.FirstWorld] }

// canBeStuck reports whether there can be something to diagnose: a rank of the first world has called MPI_Init, or has
// loaded another library in which ranks wait.
func (ws *worlds) canBeStuck() bool {
	return ws.first() != nil && (ws.first().init.maxCount > 0 || ws.hasUnrecordedRanks)
}

// cluster describes the hosts with the ranks that run on them.
func (ws *worlds) cluster() place.Cluster { return ws.fleet.Roster.Cluster(ws.busy) }

// add makes a world that is yet to be launched. universe is the number of slots in the whole job.
func (ws *worlds) add(programs []jobinfo.App, plan *place.Plan, universe int) *world {
	layout := jobinfo.NewLayout(plan.Hosts, func(host int) string { return ws.fleet.Roster.Hosts[host].Hello.Hostname })
	ws.lastID++
	w := &world{programs: programs, plan: plan, exited: make([]bool, len(plan.Hosts)), vanished: map[int]bool{}}
	w.World = jobinfo.World{
		ID: ws.lastID, Size: len(plan.Hosts), Universe: universe, Hosts: len(layout.HostIDs),
		AppSizes: plan.AppSizes, Layout: layout,
	}
	ws.byID[w.ID] = w
	return w
}

// assign returns each host's ranks of a world, and counts them as running.
func (ws *worlds) assign(w *world) [][]jobinfo.Assignment {
	byHost := make([][]jobinfo.Assignment, len(ws.fleet.Roster.Hosts))
	rank := 0
	for app, size := range w.AppSizes {
		for range size {
			host := w.plan.Hosts[rank]
			local := len(byHost[host])
			byHost[host] = append(byHost[host], jobinfo.Assignment{
				Rank: rank, App: app, LocalRank: local, NodeRank: ws.started[host] + local, CPUs: w.plan.CPUs[rank],
				GPUs: w.plan.GPUsOf(rank),
			})
			rank++
		}
	}
	for host, assignments := range byHost {
		ws.started[host] += len(assignments)
		ws.busy[host] += len(assignments)
	}
	ws.running += w.Size
	return byHost
}

// noteExit counts a rank as ended, and returns its world.
func (ws *worlds) noteExit(rank jobinfo.Proc) *world {
	w := ws.byID[rank.World]
	w.exited[rank.Rank] = true
	w.exits++
	ws.busy[w.plan.Hosts[rank.Rank]]--
	ws.running--
	if w.exits == w.Size && w.ID != jobinfo.FirstWorld {
		ws.ended = append(ws.ended, w.ID)
		ws.forgetOldest()
	}
	return w
}

// forgetOldest frees a spawned world that has ended, so that a task farm does not grow without bound. The latest few
// are kept, since a rank may still ask for the address of a child whose message it has yet to read.
func (ws *worlds) forgetOldest() {
	const maxKept = 64
	if len(ws.ended) > maxKept {
		id := ws.ended[0]
		ws.ended = ws.ended[1:]
		delete(ws.byID, id)
		ws.fleet.Queue.Broadcast(&msg.Forget{World: id})
	}
}

// hostOf returns a rank's host. A process that a rank of a forgotten world has left behind has none.
func (ws *worlds) hostOf(rank jobinfo.Proc) (host int, isKnown bool) {
	w := ws.byID[rank.World]
	if w == nil || rank.Rank < 0 || rank.Rank >= w.Size {
		return 0, false
	}
	return w.plan.Hosts[rank.Rank], true
}

// name returns a phrase such as "rank 2 on node1".
func (ws *worlds) name(rank jobinfo.Proc) string {
	host, isKnown := ws.hostOf(rank)
	if !isKnown {
		return rank.String()
	}
	return fmt.Sprintf("%v on %s", rank, ws.fleet.Roster.Hosts[host].Name)
}
