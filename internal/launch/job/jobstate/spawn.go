package jobstate

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file adds worlds to a running job.

// spareHostsAdvice is for a spawn that could have used a host which is not running.
const spareHostsAdvice = "a host of -hosts or -f that gets no rank at first is started only if -usize N is given"

// spawns answers MPI_Comm_spawn. A new world is placed on the hosts that the job has already, on free slots first.
type spawns struct {
	shared
	launches  *launches
	resolving map[msg.RequestID]*fleetstate.Wait
}

// A spawn is a request whose host lists have been read.
type spawn struct {
	SpawnResolved
	resolvedAt time.Time
}

type spawnRetryDue struct {
	step.IsEvent
	spawn *spawn
}

func (s *spawns) request(m *msg.Spawn) {
	what := fmt.Sprintf("the host file of the MPI_Comm_spawn of %v", m.Parent)
	s.resolving[m.Request] = s.Await(ResolveSpawn{Spawn: m}, what)
}

func (s *spawns) resolved(e SpawnResolved) {
	s.resolving[e.Spawn.Request].End()
	delete(s.resolving, e.Spawn.Request)
	s.Roster.AddLocalNames(e.LocalNames)
	s.answer(&spawn{SpawnResolved: e, resolvedAt: s.Queue.Now})
}

// answer launches a spawn's world or refuses it. If slots are lacking while earlier children still run, it tries again
// for a while, because those may be just about to exit.
func (s *spawns) answer(sp *spawn) {
	const retryInterval, retryTimeout = 50 * time.Millisecond, 5 * time.Second
	m, first := sp.Spawn, s.worlds.first()
	parents := s.worlds.byID[m.Parent.World]
	if s.Ending.IsStopping() || parents == nil {
		return
	}
	request, programs, err := s.requestFor(sp, parents.programOf(m.Parent.Rank))
	if err != nil {
		s.refuse(m, err)
		return
	}
	plan, err := place.Place(request, s.worlds.cluster())
	childrenRun := s.worlds.running > first.Size-first.exits
	switch {
	case err != nil && childrenRun && s.Queue.Since(sp.resolvedAt) < retryTimeout:
		s.Queue.After(retryInterval, spawnRetryDue{spawn: sp})
	case err != nil:
		s.refuse(m, err)
	default:
		s.noteUnusedHosts(sp)
		// Programs take the universe to hold their parents and themselves, which the slots alone may not.
		universe := cmp.Or(s.rankOptions.Universe, max(first.Universe, s.worlds.running+len(plan.Hosts)))
		w := s.worlds.add(programs, plan, universe)
		w.Parent, w.Presets = &m.Parent, m.Presets
		w.init = initState{maxCount: 1, reachedAt: s.Queue.Now} // the parents wait for its MPI_Init
		s.launches.launch(w, nil, false)
		s.Queue.Send(&msg.Reply{Request: m.Request, World: w.ID}, m.Request.Host)
	}
}

// noteUnusedHosts tells the user if a spawn that names no host cannot have all of the job's, as it would under Hydra.
func (s *spawns) noteUnusedHosts(sp *spawn) {
	wasLeftOut := func(h *fleetstate.Host) bool { return h.Hello == nil }
	if s.rankOptions.Universe == 0 && s.Options.Starter == nil && slices.Contains(sp.Hosts, nil) &&
		slices.ContainsFunc(s.Roster.Hosts, wasLeftOut) {
		s.Print.Once("MPI_Comm_spawn uses only the hosts that are running; " + spareHostsAdvice)
	}
}

func (s *spawns) refuse(m *msg.Spawn, reason error) {
	s.Print.Always("refused the MPI_Comm_spawn of %v: %v", m.Parent, reason)
	s.Queue.Send(&msg.Reply{Request: m.Request, Result: msg.Refused}, m.Request.Host)
}

// requestFor returns what to place for a spawn, and what to run.
func (s *spawns) requestFor(sp *spawn, parent jobinfo.App) (place.Request, []jobinfo.App, error) {
	request := s.Options.Request
	request.Policy = request.ForChildren()
	request.Apps = nil
	if sp.Spawn.IgnoresSlots && !request.NoOversubscribe {
		request.Oversubscribe = true
	}
	if sp.Err != nil {
		return request, nil, sp.Err
	}
	var programs []jobinfo.App
	for i, app := range sp.Spawn.Apps {
		if app.Count < 1 { // The placement would take that to mean all slots.
			return request, nil, fmt.Errorf("it asks for no ranks of %s; maxprocs must be at least 1", app.Argv[0])
		}
		hosts, err := s.chooseHosts(sp.Hosts[i])
		if err != nil {
			return request, nil, err
		}
		request.Apps = append(request.Apps, place.App{Count: app.Count, Hosts: hosts})
		programs = append(programs, childProgram(parent, app))
		if len(app.Ignored) > 0 {
			s.Print.Once("MPI_Comm_spawn: rankrun does not act on the setting " + strings.Join(app.Ignored, ", "))
		}
	}
	return request, programs, nil
}

// childProgram gives a spawned program the settings of its parent's, except where the spawn has its own.
func childProgram(parent jobinfo.App, app jobinfo.SpawnApp) jobinfo.App {
	child := parent
	child.Argv = app.Argv
	child.Path = slices.Concat(app.Path, parent.Path)
	child.Env = slices.Concat(parent.Env, app.Env)
	child.Set = slices.DeleteFunc(slices.Clone(parent.Set), func(inherited string) bool {
		name, _, _ := strings.Cut(inherited, "=")
		overrides := func(own string) bool { return strings.HasPrefix(own, name+"=") && own != inherited }
		return slices.ContainsFunc(app.Env, overrides)
	})
	if app.Dir != "" && app.Dir != parent.Dir {
		child.Dir = app.Dir
		child.DirGiven = true
		if !filepath.IsAbs(app.Dir) {
			child.Dir = filepath.Join(parent.Dir, app.Dir)
		}
	}
	return child
}

// chooseHosts returns the job's entries for the hosts that a spawn names, or if that is nil for all that are running.
func (s *spawns) chooseHosts(named *hostlist.List) (*hostlist.List, error) {
	all := s.Options.Request.Apps[0].Hosts
	chosen := &hostlist.List{Source: all.Source, Style: all.Style}
	if named == nil {
		isGone := func(entry hostlist.Entry) bool { return s.Roster.FindRunning(entry.Host) == nil }
		chosen.Entries = slices.DeleteFunc(slices.Clone(all.Entries), isGone)
		return chosen, nil
	}
	isChosen := map[*fleetstate.Host]bool{}
	for _, entry := range named.Entries {
		h := s.Roster.FindRunning(entry.Host)
		if h == nil && s.Roster.Find(entry.Host) != nil {
			return nil, fmt.Errorf("%s is not running; %s", entry.Name, spareHostsAdvice)
		}
		if h == nil {
			return nil, fmt.Errorf("%s is not a host of this job; name it on the command line too", entry.Name)
		}
		if !isChosen[h] {
			isChosen[h] = true
			chosen.Entries = append(chosen.Entries, s.entriesFor(h)...)
		}
	}
	return chosen, nil
}

// entriesFor returns a host's entries in the first of the job's lists that has any. They give its slots.
func (s *spawns) entriesFor(h *fleetstate.Host) (entries []hostlist.Entry) {
	for _, list := range s.Options.Lists() {
		for _, entry := range list.Entries {
			if s.Roster.Find(entry.Host) == h {
				entries = append(entries, entry)
			}
		}
		if len(entries) > 0 {
			break
		}
	}
	return entries
}
