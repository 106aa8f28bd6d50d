package pmix

import (
	"slices"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// This file starts new worlds for MPI_Comm_spawn, and connects worlds to each other.

// spawn asks the launcher for a new world, and answers with that world's description.
func (s *Session) spawn(r *request) {
	common := r.infos()
	apps := list(&r.decoder, func() jobinfo.SpawnApp { return r.app(common) })
	if r.err != nil {
		return
	}
	if len(apps) == 0 || slices.ContainsFunc(apps, func(app jobinfo.SpawnApp) bool { return app.Count < 1 }) {
		r.sendStatus(statusBadParameter)
		return
	}
	s.Store.Spawn(&msg.Spawn{Parent: s.proc, Apps: apps}, func(reply *msg.Reply) {
		e := r.newReply(statusOf(reply.Result))
		if world := s.Store.World(reply.World); world != nil {
			s.putWorld(e, world)
		}
		r.sendReply(e)
	})
}

// app reads one program of a spawn. common is the settings for all of them, which
// the program's own settings override.
func (d *decoder) app(common []info) jobinfo.SpawnApp {
	app := jobinfo.SpawnApp{Argv: []string{d.string()}}
	// The command is followed by the arguments, whose first repeats it.
	if argv := repeat(d, d.length(typeInt), d.string); len(argv) > 0 {
		app.Argv = append(app.Argv, argv[1:]...)
	}
	app.Env = repeat(d, d.length(typeInt32), d.string)
	app.Dir = d.string()
	app.Count = int(d.number(typeInt))
	own := repeat(d, d.length(typeSize), d.info)
	for _, i := range slices.Concat(common, own) {
		switch i.key {
		case "pmix.wdir":
			app.Dir = i.text
		case "pmix.host", "pmix.addhost":
			app.Hosts = i.text
		case "pmix.hostfile", "pmix.addhostfile":
			app.Hostfile = i.text
		case "pmix.envar.set":
			app.Env = append(app.Env, i.text)
		case "pmix.pers", "pmix.spawned", "pmix.parent":
			// The library adds these by itself, and they ask for what happens anyway.
		default:
			app.Ignored = append(app.Ignored, i.key)
		}
	}
	return app
}

// connect is a fence after which each member knows the others' worlds.
func (s *Session) connect(r *request) {
	members := r.names()
	s.enter(r, kvs.Fence{Name: "connect", Collect: true}, members, func(uint64) {
		reply := r.newReply(statusOK)
		for _, group := range s.groups(members) {
			if group.World != s.proc.World {
				e := reply.inner()
				s.putWorld(e, s.Store.World(group.World))
				reply.item(1).bytes(e.data)
			}
		}
		r.sendReply(reply)
	})
}

func (s *Session) disconnect(r *request) {
	s.enter(r, kvs.Fence{Name: "disconnect"}, r.names(), func(uint64) { r.sendStatus(statusOK) })
}
