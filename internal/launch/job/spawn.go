package job

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// A spawnCall is an MPI_Comm_spawn whose host lists have been read.
type spawnCall struct {
	*msg.Spawn
	began time.Time
	picks []*hostlist.List // by app
	err   error
}

// resolveSpawn reads a spawn's host files and asks DNS on another goroutine, since either may block.
func (j *job) resolveSpawn(m *msg.Spawn) {
	call, all := &spawnCall{Spawn: m}, j.Request.Apps[0].Hosts
	go func() {
		for _, app := range m.Apps {
			picks, err := readPicks(app, all)
			if err != nil {
				call.err = err
				break
			}
			call.picks = append(call.picks, picks)
			for _, pick := range picks.Entries {
				j.here.Is(pick.Host) // which remembers the answer for findByName
			}
		}
		call.began = time.Now()
		j.within(func() { j.spawn(call) })
	}()
}

// readPicks returns the hosts that a spawn asks for, which are all if it names none.
func readPicks(app jobinfo.SpawnApp, all *hostlist.List) (*hostlist.List, error) {
	switch {
	case app.Hosts != "":
		entries, err := hostlist.ParseOption(app.Hosts)
		return &hostlist.List{Source: "its host setting", Entries: entries}, err
	case app.Hostfile != "":
		return hostlist.ReadFile(app.Hostfile, hostlist.File)
	}
	return all, nil
}

// spawn answers an MPI_Comm_spawn.
func (j *job) spawn(m *spawnCall) {
	const patience = 5 * time.Second
	if j.stopping || j.world(m.Parent.World) == nil {
		return
	}
	request, programs, err := j.spawnRequest(m)
	var plan *place.Plan
	if err == nil {
		plan, err = place.Place(request, j.cluster())
		// The children of an earlier spawn may be about to give up their slots.
		if err != nil && j.live > j.worlds[0].Size-j.worlds[0].exits && time.Since(m.began) < patience {
			j.after(50*time.Millisecond, func() { j.spawn(m) })
			return
		}
	}
	if err != nil {
		j.say("refused the MPI_Comm_spawn of %v: %v", m.Parent, err)
		j.hub.Send(&msg.Reply{Request: m.Request, Result: msg.Refused}, m.Request.Host)
		return
	}
	w := j.addWorld(programs, plan, j.worlds[0].Universe)
	w.round, w.joinedAt = 1, time.Now() // the parents wait for its MPI_Init
	j.launch(w, nil, false)
	j.hub.Send(&msg.Reply{Request: m.Request, World: w.ID}, m.Request.Host)
}

// spawnRequest gives children the settings of their parent's program.
func (j *job) spawnRequest(m *spawnCall) (place.Request, []jobinfo.App, error) {
	request := j.Request
	request.Apps, request.Policy = nil, request.ForChildren()
	if m.err != nil {
		return request, nil, m.err
	}
	var programs []jobinfo.App
	for i, app := range m.Apps {
		hosts, err := j.spawnHosts(m.picks[i])
		if err != nil {
			return request, nil, err
		}
		request.Apps = append(request.Apps, place.App{Count: app.Count, Hosts: hosts})
		program := j.world(m.Parent.World).programOf(m.Parent.Rank)
		program.Argv, program.Env = app.Argv, slices.Concat(program.Env, app.Env)
		program.Set = slices.DeleteFunc(slices.Clone(program.Set), func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return slices.ContainsFunc(app.Env, func(own string) bool { return strings.HasPrefix(own, name+"=") && own != entry })
		})
		if dir := app.Dir; dir != "" && dir != program.Dir {
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(program.Dir, dir)
			}
			program.Dir, program.DirGiven = dir, true
		}
		programs = append(programs, program)
		if len(app.Ignored) > 0 {
			j.once(fmt.Sprintf("MPI_Comm_spawn: rankrun does not act on the setting %s", strings.Join(app.Ignored, ", ")))
		}
	}
	return request, programs, nil
}

func (w *world) programOf(rank int) jobinfo.App {
	app := 0
	for ; rank >= w.AppSizes[app]; app++ {
		rank -= w.AppSizes[app]
	}
	return w.programs[app]
}

// spawnHosts returns those of the job's hosts that a spawn may use.
func (j *job) spawnHosts(picks *hostlist.List) (*hostlist.List, error) {
	all := j.Request.Apps[0].Hosts
	chosen := &hostlist.List{Source: all.Source, Style: all.Style}
	for _, pick := range picks.Entries {
		h := j.findByName(pick.Host)
		switch {
		case h == nil && picks != all:
			return nil, fmt.Errorf("%s is not a host of this job; name it on the command line too", pick.Name)
		case h == nil:
		case picks == all:
			chosen.Entries = append(chosen.Entries, pick)
		case !slices.ContainsFunc(chosen.Entries, func(e hostlist.Entry) bool { return j.find(e.Host) == h }):
			chosen.Entries = append(chosen.Entries, j.mentions(h)...)
		}
	}
	return chosen, nil
}

// findByName returns the running host that a name means, be it the user's name for it or its own.
func (j *job) findByName(login hostlist.Host) *host {
	if h := j.find(login); h != nil && !h.over {
		return h
	}
	for _, h := range j.hosts {
		if !h.over && h.hello != nil && (strings.EqualFold(h.hello.Hostname, login.Name) || h.login.Key() == login.Key() || h.local && j.here.Is(login)) {
			return h
		}
	}
	return nil
}

// mentions returns the entries for h in the first list that has any.
func (j *job) mentions(h *host) (entries []hostlist.Entry) {
	for _, list := range j.Lists() {
		for _, entry := range list.Entries {
			if j.find(entry.Host) == h {
				entries = append(entries, entry)
			}
		}
		if len(entries) > 0 {
			break
		}
	}
	return entries
}
