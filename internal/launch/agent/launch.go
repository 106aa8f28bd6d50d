package agent

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/wireup/pmi"
)

// pmiFD keeps clear of the descriptors that shell wrappers like to take: 3 to 7, and 9.
const pmiFD = 8

// A launcher starts one host's ranks of one world.
type launcher struct {
	*agent
	*msg.Launch
	null      *os.File
	inherited []uintptr
	programs  map[int]*program // by app
	taken     atomic.Int64     // seats
	failed    atomic.Bool
	inputs    []*os.File  // under the agent's mutex
	masks     []idset.Set // by local rank: what the kernel said just before each start
	unbound   sync.Once
}

func (a *agent) launch(m *msg.Launch) {
	// A start waits for the child's exec, so a few at once keep the CPUs busy.
	const startsAtOnce = 4
	if len(m.Ranks) == 0 {
		return
	}
	proc.ReserveThreads(len(m.Ranks))
	if a.welcome.Batch {
		a.witness.call()
	}
	a.installRecorder(m.Recorder)
	l := &launcher{agent: a, Launch: m, programs: map[int]*program{}, inherited: proc.Inherited(pmiFD), masks: make([]idset.Set, len(m.Ranks))}
	for _, seat := range m.Ranks {
		if err := l.prepare(seat.App); err != nil {
			l.refuse(seat, err)
			return
		}
	}
	var err error
	if l.null, err = os.Open(os.DevNull); err != nil {
		l.refuse(m.Ranks[0], explainShortage(err))
		return
	}
	defer l.null.Close()
	var helpers sync.WaitGroup
	for range min(startsAtOnce, runtime.NumCPU()+1, len(m.Ranks)) - 1 {
		helpers.Go(l.startSeats)
	}
	l.startSeats()
	helpers.Wait()
	if m.ReportBindings {
		l.reportBindings()
	}
	if len(l.inputs) > 0 {
		go a.feedInput(l.inputs)
	}
	if m.World.Size > 1 {
		go a.watchArrivals(m.World.ID)
	}
}

func (l *launcher) startSeats() {
	if l.Topology != nil {
		defer holdThread()()
	}
	for !l.ending.begun.Load() && !l.failed.Load() {
		next := int(l.taken.Add(1)) - 1
		if next >= len(l.Ranks) {
			return
		}
		if err := l.start(l.Ranks[next]); err != nil {
			l.refuse(l.Ranks[next], err)
		}
	}
}

func (l *launcher) refuse(seat jobinfo.Assignment, err error) {
	l.failed.Store(true)
	failure := exit.From(err, exit.Failure)
	l.send(&msg.NotStarted{Proc: jobinfo.Proc{World: l.World.ID, Rank: seat.Rank}, Status: failure.Status, Reason: failure.Text})
}

func (l *launcher) start(seat jobinfo.Assignment) error {
	r := &rank{proc: jobinfo.Proc{World: l.World.ID, Rank: seat.Rank}, app: seat.App, amongHosts: l.World.Hosts > 1, program: l.programs[seat.App], started: make(chan struct{})}
	if err := l.bind(seat); err != nil {
		return err
	}
	p, err := l.plumb(seat)
	defer p.closeTheirs()
	if err != nil {
		p.closeOurs()
		return explainShortage(err)
	}
	l.running.Add(1)
	pid, err := r.program.start(l.reaper, &syscall.ProcAttr{
		Env: slices.Concat(r.program.env, l.ownEnv(seat)), Files: p.files[:],
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	}, func(status syscall.WaitStatus) { go l.observe(r, status) })
	if err != nil {
		l.running.Done()
		p.closeOurs()
		return err
	}
	l.adopt(r, pid, p)
	return nil
}

// adopt takes up a rank that has started.
func (l *launcher) adopt(r *rank, pid int, p *plumbing) {
	l.output.carry(r.proc, jobinfo.Stdout, p.stdout)
	if p.stderr != nil {
		l.output.carry(r.proc, jobinfo.Stderr, p.stderr)
	}
	l.watcher.Started(r.proc, pid, l.World.Size)
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.stdin != nil {
		l.inputs = append(l.inputs, p.stdin)
	}
	r.pid, r.pmi, l.ranks[r.proc] = pid, l.servePMI(r.proc, pid, p.pmi), r
	close(r.started)
}

// ownEnv returns the variables that lead one rank to the agent.
func (l *launcher) ownEnv(seat jobinfo.Assignment) []string {
	name := jobinfo.Proc{World: l.World.ID, Rank: seat.Rank}
	return slices.Concat(seatEnv(seat), pmi.Env(pmiFD, l.World, seat, len(l.Ranks)), l.pmix.Env(name), l.recorderEnv(name))
}

// prepare works out what the ranks of one app share.
func (l *launcher) prepare(index int) error {
	if l.programs[index] != nil {
		return nil
	}
	app := l.Apps[index]
	dir, err := workingDir(app)
	if err != nil {
		return err
	}
	if dir != app.Dir && len(l.programs) == 0 {
		l.notice("%s has no directory %s, so its ranks start in %s", l.hostname, app.Dir, dir)
	}
	site := site{env: os.Environ(), id: l.id, family: l.welcome.NamespacePrefix, shm: l.space.Shm, dir: dir}
	env := appEnv(site, l.Launch, app)
	l.preload(env)
	for name := range parseEnv(l.ownEnv(jobinfo.Assignment{})) {
		if _, given := env[name]; given {
			delete(env, name)
			l.notice("%s is rankrun's to set, so the value that was given for it is not used", name)
		}
	}
	p, err := findProgram(app, dir, env)
	if err != nil {
		return err
	}
	if l.programs[index] = p; l.Tune {
		l.tune(p, env)
	}
	l.tellProgram(index, p.path)
	return nil
}

// explainShortage adds the fix to an error that comes from a limit.
func explainShortage(err error) error {
	switch errno(err) {
	case syscall.EMFILE, syscall.ENFILE:
		return fmt.Errorf("%w; each rank takes up to six open files, so raise the hard limit that ulimit -Hn shows", err)
	case syscall.EAGAIN:
		return fmt.Errorf("no further process can be made (%w); raise ulimit -u, or the container's limit on processes", err)
	default:
		return err
	}
}
