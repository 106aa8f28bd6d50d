package agent

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/launch/agent/program"
	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file gathers a host's facts, as its ranks would find them, in answer to msg.Examine.

func (a *answerer) examine(q *msg.Examine) facts.Host {
	prober := probe.Prober{Reaper: a.reaper}
	host := facts.Host{Hostname: a.hostname, Basics: probe.Basics(true)}
	host.Limits, host.Ptrace = prober.AsARank()
	if q.Pid != 0 {
		host.Env = probe.Environment(proc.Strings(q.Pid, "environ"))
	}
	for index, app := range q.Apps {
		dir, _ := program.WorkingDir(app) // examineDirectory reports a missing one.
		env := rankenv.Inherited(os.Environ(), dir, app)
		if index == 0 {
			host.Env = probe.Environment(slices.Concat(app.Interfaces, env.List()))
			host.Temp = probe.RoomIn(cmp.Or(a.tempDir, env["TMPDIR"], "/tmp"))
		}
		if q.Brief {
			break
		}
		examineDirectory(&host, app)
		if len(app.Argv) > 0 {
			host.Files = append(host.Files, examineProgram(prober, index, app, dir, env)...)
		}
	}
	if !q.Brief {
		host.Busy = probe.Busy(q.CPUs)
		host.Names = probe.Resolve(q.Names)
	}
	return host
}

// examineDirectory notes in host if an app's working directory cannot be entered or written.
func examineDirectory(host *facts.Host, app jobinfo.App) {
	if err := unix.Access(app.Dir+"/", unix.X_OK); err != nil {
		host.Directory = app.Dir + ": " + err.Error()
		host.NeedsDirectory = app.DirGiven
	}
	if unix.Access(app.Dir, unix.W_OK) != nil {
		host.ReadOnly = true
	}
}

// examineProgram describes the program of the app at index, and the libraries that it loads.
func examineProgram(prober probe.Prober, index int, app jobinfo.App, dir string, env rankenv.Env) []facts.File {
	file := facts.File{App: index, Role: facts.Program, Name: app.Argv[0]}
	p, err := program.Find(app, dir, env)
	if err != nil {
		file.Trouble, _, _ = strings.Cut(err.Error(), ";") // What follows is advice, which the check gives itself.
		return []facts.File{file}
	}
	file.Path = p.Path
	if c := findContainer(p, env); c != nil && !c.InScript {
		return examineContainer(prober, index, c, p, env)
	}
	return prober.Files(file, p.Env, dir)
}
