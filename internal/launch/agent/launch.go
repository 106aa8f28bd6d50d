package agent

import (
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/launch/agent/agentstate"
	"github.com/rankrun/rankrun/internal/launch/agent/container"
	"github.com/rankrun/rankrun/internal/launch/agent/cores"
	"github.com/rankrun/rankrun/internal/launch/agent/gpus"
	"github.com/rankrun/rankrun/internal/launch/agent/monitor"
	"github.com/rankrun/rankrun/internal/launch/agent/program"
	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/launch/agent/rankio"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// This file starts ranks. It first finds the program and the environment of each app, and then starts the ranks, a few
// at a time. Any step may block on a file system, in which case the state machine's shutdown gives up on the launch.

// A rankStarter carries out agentstate.StartRanks. It is safe for concurrent use.
type rankStarter struct {
	agentID  string
	hostname string
	secret   string // the job's namespace prefix
	post     poster

	reaper  *proc.Reaper
	space   *scratch.Space
	monitor *monitor.Monitor
	output  *rankio.Output
	input   *rankio.Input
	sockets *sockets
	canary  *canary
	gpus    *gpus.Host

	storePort *probe.StorePort
	cancelled atomic.Bool
	programs  sync.Map // by jobinfo.Proc: the *program.Program of each rank that runs
}

// A worldStart is the state of one StartRanks, which its goroutines share.
type worldStart struct {
	rankStarter *rankStarter
	launch      *msg.Launch
	wireupEnv   [][]string
	binder      *cores.Binder
	programs    map[int]*program.Program  // by app; complete before the first rank starts
	containers  map[int]*container.Launch // likewise, for the apps that run in one
	torch       map[int]*rankenv.Torch    // likewise, under --torch
	inherited   []uintptr
	null        *os.File

	taken  atomic.Int64 // how many of launch.Ranks some goroutine has taken
	failed atomic.Bool

	mu     sync.Mutex
	stdins []*os.File
}

// cancel keeps all launches from starting a further rank.
func (s *rankStarter) cancel() { s.cancelled.Store(true) }

// takeProgram returns the program of a rank that was started, and forgets it.
func (s *rankStarter) takeProgram(rank jobinfo.Proc) *program.Program {
	p, _ := s.programs.LoadAndDelete(rank)
	return p.(*program.Program)
}

// launch starts this host's ranks of a world, and returns when no further one will start.
func (s *rankStarter) launch(e agentstate.StartRanks) {
	proc.ReserveThreads(len(e.Launch.Ranks))
	s.canary.awaitStart()
	s.monitor.Configure(e.Launch)
	s.monitor.InstallRecorder(e.Launch.Recorder, s.space)
	w := &worldStart{
		rankStarter: s,
		launch:      e.Launch,
		wireupEnv:   e.WireupEnv,
		binder:      cores.NewBinder(e.Launch, s.hostname, s.post.notice),
		programs:    map[int]*program.Program{},
		containers:  map[int]*container.Launch{},
		torch:       map[int]*rankenv.Torch{},
		inherited:   proc.Inherited(rankio.PMIFD),
	}
	w.run()
}

func (w *worldStart) run() {
	// A start waits for the child's exec, so a few at once keep the CPUs busy.
	const maxStartsAtOnce = 4
	ranks := w.launch.Ranks
	for _, assignment := range ranks {
		if err := w.prepareApp(assignment.App); err != nil {
			w.fail(assignment, err)
			return
		}
	}
	if err := w.binder.CheckMemory(); err != nil {
		w.fail(ranks[0], err)
		return
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		w.fail(ranks[0], program.ExplainShortage(err))
		return
	}
	defer null.Close()
	w.null = null

	var helpers sync.WaitGroup
	for range min(maxStartsAtOnce, runtime.NumCPU()+1, len(ranks)) - 1 {
		helpers.Go(w.startRanks)
	}
	w.startRanks()
	helpers.Wait()
	if w.launch.ReportBindings {
		w.binder.Report()
	}
	if len(w.stdins) > 0 {
		go w.rankStarter.input.Feed(w.stdins, w.rankStarter.post.send)
	}
}

func (w *worldStart) procOf(assignment jobinfo.Assignment) jobinfo.Proc {
	return jobinfo.Proc{World: w.launch.World.ID, Rank: assignment.Rank}
}

// fail reports a rank that cannot be started, and keeps further ranks from starting.
func (w *worldStart) fail(assignment jobinfo.Assignment, err error) {
	w.failed.Store(true)
	failure := exit.From(err, exit.Failure)
	w.rankStarter.post.send(&msg.NotStarted{Proc: w.procOf(assignment), Status: failure.Status, Reason: failure.Text})
}

// prepareApp works out what the ranks of one app share, unless that has been done.
func (w *worldStart) prepareApp(index int) error {
	if w.programs[index] != nil {
		return nil
	}
	s, app := w.rankStarter, w.launch.Apps[index]
	dir, err := program.WorkingDir(app)
	if err != nil {
		return err
	}
	if dir != app.Dir && len(w.programs) == 0 {
		s.post.notice("%s has no directory %s, so its ranks start in %s", s.hostname, app.Dir, dir)
	}
	env := w.appEnv(app, dir)
	p, err := w.findProgram(index, dir, env)
	if err != nil {
		return err
	}
	w.programs[index] = p
	if c := findContainer(p, env); c != nil {
		w.prepareContainer(index, c, env)
		return nil
	}
	w.adapt(app, p, env)
	if w.launch.Tune {
		tuner{post: s.post, reaper: s.reaper, shmDir: s.space.Shm, verbose: w.launch.Verbose}.tune(p, env)
	}
	w.identify(index, facts.Program, p.Path)
	return nil
}

// appEnv returns the variables that an app's ranks share. It has none of those that rankEnv sets.
func (w *worldStart) appEnv(app jobinfo.App, dir string) rankenv.Env {
	s := w.rankStarter
	host := rankenv.Host{Env: os.Environ(), AgentID: s.agentID, Secret: s.secret, ShmDir: s.space.Shm}
	env := rankenv.ForApp(host, dir, w.launch, app)
	s.monitor.Preload(env)
	s.gpus.Prepare(env, w.launch)
	for name := range rankenv.Parse(w.rankEnv(0)) {
		if _, given := env[name]; given {
			delete(env, name)
			s.post.notice("%s is rankrun's to set, so the value that was given for it is not used", name)
		}
	}
	return env
}

// rankEnv returns the variables that are particular to the rank at an index of launch.Ranks.
func (w *worldStart) rankEnv(index int) []string {
	assignment := w.launch.Ranks[index]
	recorderEnv := w.rankStarter.monitor.RecorderEnv(w.procOf(assignment))
	return slices.Concat(rankenv.ForRank(assignment), rankenv.ForPALS(w.launch, assignment), w.wireupEnv[index],
		recorderEnv, w.rankStarter.gpus.RankEnv(w.launch, assignment))
}

// identify tells the launcher the build of a program or an image, which it compares across hosts. The system's own
// programs, such as shells, are left out, since those may well differ.
func (w *worldStart) identify(app int, role facts.Role, path string) {
	world := w.launch.World
	if world.ID == jobinfo.FirstWorld && world.Hosts > 1 && !words.HasPrefix(path, "/bin/", "/usr/bin/") {
		file := facts.File{App: app, Role: role, Path: path, Build: probe.Build(path)}
		w.rankStarter.post.send(&msg.Loaded{File: file})
	}
}

// startRanks starts ranks that no other goroutine has taken, until none is left.
func (w *worldStart) startRanks() {
	unlock := w.binder.LockThread()
	defer unlock()
	for !w.rankStarter.cancelled.Load() && !w.failed.Load() {
		index := int(w.taken.Add(1)) - 1
		if index >= len(w.launch.Ranks) {
			return
		}
		if err := w.startRank(index); err != nil {
			w.fail(w.launch.Ranks[index], err)
		}
	}
}

func (w *worldStart) startRank(index int) error {
	s, assignment := w.rankStarter, w.launch.Ranks[index]
	rank, p := w.procOf(assignment), w.programs[assignment.App]
	if err := w.binder.Bind(assignment); err != nil {
		return err
	}
	files, err := rankio.Open(w.launch, assignment.Rank, w.inherited, w.null)
	if err != nil {
		return program.ExplainShortage(err)
	}
	defer files.CloseTheirs()
	own := w.rankEnv(index)
	if torch := w.torch[assignment.App]; torch != nil {
		own = append(own, torch.ForRank(assignment)...)
	}
	if c := w.containers[assignment.App]; c != nil {
		own = append(own, c.Pass(own)...)
		s.monitor.Contain(rank, c.KnownImage(), c.SharingNote(len(w.launch.Ranks)))
	}
	attr := &syscall.ProcAttr{
		Dir:   p.Dir,
		Env:   slices.Concat(p.Env, own),
		Files: files.Files[:],
		// The process group lets a signal reach the program behind a wrapper. Pdeathsig ends the rank with the agent.
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	}
	started, err := w.withTool(assignment, p)
	if err != nil {
		files.CloseOurs()
		return err
	}
	pid, err := started.Start(func(path string, argv []string) (int, error) {
		return s.reaper.Start(path, argv, attr, func(status syscall.WaitStatus) { s.rankChanged(rank, status) })
	})
	if err != nil {
		files.CloseOurs()
		return err
	}
	s.programs.Store(rank, p)
	w.connect(rank, pid, files)
	return nil
}

// withTool returns the tool that --wrap puts in front of a rank's program, or else that program.
func (w *worldStart) withTool(assignment jobinfo.Assignment, p *program.Program) (*program.Program, error) {
	i := slices.IndexFunc(w.launch.Wraps, func(wrap jobinfo.Wrap) bool { return wrap.Ranks.Has(assignment.Rank) })
	if i < 0 {
		return p, nil
	}
	app := w.launch.Apps[assignment.App]
	app.Argv = slices.Concat(w.launch.Wraps[i].Argv, []string{p.Path}, p.Argv[1:])
	return program.Find(app, p.Dir, rankenv.Parse(p.Env))
}

// connect begins to serve a rank that has started. RankStarted comes after the other parts know of the rank, since
// the state machine may then report its exit at once.
func (w *worldStart) connect(rank jobinfo.Proc, pid int, files *rankio.Descriptors) {
	s := w.rankStarter
	s.output.Forward(rank, jobinfo.Stdout, files.Stdout)
	if files.Stderr != nil {
		s.output.Forward(rank, jobinfo.Stderr, files.Stderr)
	}
	if files.Stdin != nil {
		w.mu.Lock()
		w.stdins = append(w.stdins, files.Stdin)
		w.mu.Unlock()
	}
	s.monitor.Started(rank, pid, w.launch.World.Size)
	pmi := s.sockets.add(files.PMI)
	s.post(agentstate.RankStarted{Proc: rank, Pid: pid, PMI: pmi.id})
	go s.sockets.serve(pmi, nil)
}

func (s *rankStarter) rankChanged(rank jobinfo.Proc, status syscall.WaitStatus) {
	if status.Stopped() {
		s.post(agentstate.RankStopped{Proc: rank, Signal: status.StopSignal()})
	} else {
		s.post(agentstate.RankExited{Proc: rank, Status: status})
	}
}
