package agent

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

func (a *agent) examine(m *msg.Examine) {
	defer a.spareJob()
	prober := probe.Prober{Reaper: a.reaper}
	h := facts.Host{Hostname: a.hostname, Basics: probe.Basics(true)}
	h.Limits, h.Ptrace = prober.AsARank()
	if m.Pid != 0 {
		h.Env = probe.Environment(proc.Strings(m.Pid, "environ"))
	}
	for index, app := range m.Apps {
		dir, _ := workingDir(app) // the directory is looked at below
		env := userEnv(site{env: os.Environ(), dir: dir}, app)
		if index == 0 {
			h.Env, h.Temp = probe.Environment(slices.Concat(app.Interfaces, env.list())), probe.RoomIn(cmp.Or(a.welcome.TempDir, env["TMPDIR"], "/tmp"))
		}
		if m.Brief {
			break
		}
		if err := unix.Access(app.Dir+"/", unix.X_OK); err != nil {
			h.Directory, h.NeedsDirectory = app.Dir+": "+err.Error(), app.DirGiven
		}
		if h.ReadOnly = h.ReadOnly || unix.Access(app.Dir, unix.W_OK) != nil; len(app.Argv) == 0 {
			continue
		}
		file := facts.File{App: index, Role: facts.Program, Name: app.Argv[0]}
		if p, err := findProgram(app, dir, env); err != nil {
			file.Trouble, _, _ = strings.Cut(err.Error(), ";")
			h.Files = append(h.Files, file)
		} else {
			file.Path = p.path
			h.Files = append(h.Files, prober.Files(file, p.env, dir)...)
		}
	}
	if !m.Brief {
		h.Busy, h.Names = probe.Busy(m.CPUs), probe.Resolve(m.Names)
	}
	a.send(&msg.Examined{AnswerHeader: msg.AnswerHeader{ID: m.ID}, Host: h})
}

func (a *agent) listen(m *msg.Listen) {
	port, _ := probe.Listen(m.Token, m.Host, m.Life) // then the paths to this host fail
	a.send(&msg.Listening{AnswerHeader: msg.AnswerHeader{ID: m.ID}, Port: port, Clock: time.Now().UnixNano()})
}

func (a *agent) try(m *msg.TestPaths) {
	targets := make([]probe.Target, len(m.Paths))
	for i, path := range m.Paths {
		targets[i] = probe.Target{Path: path, Port: m.Ports[i]}
	}
	a.send(&msg.PathsTested{AnswerHeader: msg.AnswerHeader{ID: m.ID}, Paths: probe.TryAll(m.Token, targets, m.Timed)})
}

// tellProgram leaves out the system's own programs, such as shells, which may well differ.
func (l *launcher) tellProgram(app int, path string) {
	if l.World.ID == jobinfo.FirstWorld && l.World.Hosts > 1 && !words.HasPrefix(path, "/bin/", "/usr/bin/") {
		l.send(&msg.Loaded{File: facts.File{App: app, Role: facts.Program, Path: path, Build: probe.Build(path)}})
	}
}

// tellLibrary looks at the host's first rank to call in, which has loaded its library by then.
func (a *agent) tellLibrary(m *msg.Initialized) {
	defer a.spareJob()
	a.mu.Lock()
	r := a.ranks[m.Proc]
	a.mu.Unlock()
	if r == nil || m.Proc.World != jobinfo.FirstWorld || m.InitCount != 1 || !r.amongHosts {
		return
	}
	if path := survey.LibraryOf(r.pid); path != "" {
		a.send(&msg.Loaded{File: facts.File{App: r.app, Role: facts.MPILibrary, Path: path, Build: probe.Build(path)}})
	}
}

// isShmLow reports whether a rank's failure may come from a lack of shared memory. Libraries free some as they die.
func isShmLow(status syscall.WaitStatus) bool {
	const small = 128 << 20
	shm := probe.RoomIn("/dev/shm")
	return shm.IsFull() || shm.Size > 0 && shm.Free < small && (status.Signal() == syscall.SIGBUS || status.ExitStatus() == 128+int(syscall.SIGBUS))
}
