package agent

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A recording is an agent's part in keeping the evidence about its ranks.
type recording struct {
	watcher   *survey.Watch
	installed sync.Once
	setup     atomic.Pointer[recorderSetup] // a survey may read it while the first launch sets it
	memory    survey.Allowance
	taking    sync.Mutex // held while pages pass from the desk to the watch
	surveys   sync.WaitGroup
	foreign   sync.Map // key → *survey.Watch

	looking     context.Context // done once surveys must do without stacks
	stopLooking context.CancelFunc
}

// A recorderSetup is how this host's ranks are recorded. It is not changed once it is in use.
type recorderSetup struct {
	path      string           // from which ranks load the recorder; empty if they do not
	desk      *record.Listener // nil if they do not
	syncEvery int
}

func (r *recording) prepareWatch(reaper *proc.Reaper) {
	r.setup.Store(&recorderSetup{})
	r.watcher = survey.NewWatch(reaper)
	r.looking, r.stopLooking = context.WithCancel(context.Background())
}

// installRecorder never fails the job. What is lacking is told in a report.
func (a *agent) installRecorder(r jobinfo.Recorder) {
	a.installed.Do(func() {
		defer a.spareJob()
		setup := &recorderSetup{syncEvery: r.SyncEvery}
		defer func() {
			a.setup.Store(setup)
			go a.keepWatch()
			go a.keepDesk(setup.desk)
		}()
		if r.Image == nil {
			a.watcher.SetRecorder("", r.WhyNone)
			return
		}
		// The temp directory comes first, since a container is likelier to see it.
		path, err := record.Library{Path: r.Path, Image: r.Image}.Install(a.quietTempDir, func() string { return a.space.Shm })
		if err == nil {
			setup.desk, err = record.Listen("rankrun-" + rand.Text())
		}
		if err != nil {
			a.watcher.SetRecorder("", fmt.Sprintf("the recorder could not be set up on %s: %v", a.hostname, err))
			return
		}
		setup.path = path
		a.watcher.SetRecorder(path, "")
	})
}

func (a *agent) keepDesk(desk *record.Listener) {
	for desk != nil && desk.Await() == nil {
		a.takePages()
	}
}

func (a *agent) quietTempDir() string {
	path, _ := a.space.Temp() // then it is the other directory
	return path
}

func (a *agent) takePages() {
	defer a.spareJob()
	if desk := a.setup.Load().desk; desk != nil {
		a.taking.Lock()
		defer a.taking.Unlock()
		desk.Take(func(world, rank int, page *record.Page) {
			a.watcher.Adopt(jobinfo.Proc{World: world, Rank: rank}, page)
		})
	}
}

// preload adds the recorder to the environment of an app.
func (a *agent) preload(env environment) {
	path := a.setup.Load().path
	if value := record.Preload(env["LD_PRELOAD"], path); value != "" {
		env["LD_PRELOAD"] = value
	}
	if path != "" { // or AddressSanitizer refuses to run behind it
		env.prepend("ASAN_OPTIONS", "verify_asan_link_order=0")
	}
}

func (a *agent) recorderEnv(rank jobinfo.Proc) []string {
	setup := a.setup.Load()
	if setup.desk == nil {
		return nil
	}
	return []string{setup.desk.Env(rank.World, rank.Rank, setup.syncEvery)}
}

// spareJob keeps a fault in the watching of a job from ending it. It must be deferred.
func (a *agent) spareJob() {
	if failure := recover(); failure != nil {
		a.notice("the job goes on, but rankrun cannot watch its ranks on %s, through a fault of its own: %.200v", a.hostname, failure)
	}
}

func (a *agent) keepWatch() {
	defer a.spareJob()
	var last msg.Activity
	for now := range time.Tick(survey.TickEvery) {
		a.noteStages()
		if pulse := a.watcher.Tick(now); pulse != last || pulse.Blocked {
			last = pulse
			a.send(&pulse)
		}
	}
}

// noteStages tells the watch what wire-up has seen. A rank hands in its page before it calls in.
func (a *agent) noteStages() {
	stages := map[jobinfo.Proc]jobinfo.Stage{}
	a.mu.Lock()
	for name := range a.ranks {
		stages[name] = a.store.Stage(name)
	}
	a.mu.Unlock()
	a.takePages()
	for name, stage := range stages {
		a.watcher.Reached(name, stage)
		a.checkSynced(name, stage)
	}
}

// checkSynced reports a rank that would leave out the barriers which others add.
func (a *agent) checkSynced(rank jobinfo.Proc, stage jobinfo.Stage) {
	if a.setup.Load().syncEvery > 0 && stage != jobinfo.BeforeInit {
		if lack := a.watcher.WhyUnrecorded(rank); lack != "" {
			a.send(&msg.Unrecorded{Proc: rank, Reason: lack})
		}
	}
}

// closeRecord adds to the news of a rank's end.
func (a *agent) closeRecord(m *msg.Exited) {
	defer a.spareJob()
	defer a.watcher.Ended(m.Proc, m.Status != 0)
	a.takePages()
	a.checkSynced(m.Proc, m.Stage)
	for _, crash := range []syscall.Signal{syscall.SIGSEGV, syscall.SIGABRT, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGILL} {
		if m.Status.Signal() == crash || m.Status.ExitStatus() == 128+int(crash) { // as a shell passes it on
			m.LastCalls, m.Comms = a.watcher.LastCalls(m.Proc)
		}
	}
}

func (a *agent) survey(m *msg.Survey) {
	defer debug.FreeOSMemory() // the memory is the job's
	defer a.memory.Hold()()
	a.send(&msg.Surveyed{AnswerHeader: msg.AnswerHeader{ID: m.ID}, Host: a.look(m)})
}

// look returns a Host of no ranks after a fault, so that the job need not wait for the answer.
func (a *agent) look(m *msg.Survey) evidence.Host {
	defer a.spareJob()
	watch := a.watcher
	if m.Foreign != "" {
		known, ok := a.foreign.Load(m.Foreign)
		if !ok {
			known, _ = a.foreign.LoadOrStore(m.Foreign, survey.Attach(m.Foreign, a.reaper))
		}
		watch = known.(*survey.Watch)
	}
	a.noteStages()
	return watch.Survey(a.looking, a.hostname, m)
}

func (a *agent) seek(m *msg.ListForeign) {
	answer := &msg.ForeignJobs{AnswerHeader: msg.AnswerHeader{ID: m.ID}}
	defer a.send(answer)
	defer a.spareJob()
	answer.Jobs = survey.ListForeign()
}

// leaveForeignJobs lets go of the ranks of other launchers, which outlast this agent.
func (a *agent) leaveForeignJobs() {
	for _, watch := range a.foreign.Range {
		watch.(*survey.Watch).Close()
	}
}

// awaitSurveys lets a last look at the ranks end before they are killed. One that takes too long is cut
// short, which kills its unwinder and has it send what it has.
func (a *agent) awaitSurveys() {
	const patience, afterCut = 3 * time.Second, 500 * time.Millisecond
	done := make(chan struct{})
	go func() {
		a.surveys.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(patience):
	case <-a.ending.hurried.fired:
	}
	a.stopLooking()
	select {
	case <-done:
	case <-time.After(afterCut):
	}
}
