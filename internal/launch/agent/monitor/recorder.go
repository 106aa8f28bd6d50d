package monitor

import (
	"crypto/rand"
	"fmt"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/logic/strict"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// This file installs the recorder, has ranks load it, and receives their pages.

// A recorder is how this host's ranks are recorded. It is not changed once it is in use.
type recorder struct {
	path      string           // from which ranks load it; empty if they do not
	listener  *record.Listener // nil if they do not
	syncEvery int
	image     []byte

	isNeeded, isStrict bool
	suppressions       []jobinfo.Suppression
}

// InstallRecorder makes the recorder available to ranks, in space if need be. Only its first call does anything.
// A failure does not fail the job: its reason appears in any later report.
func (m *Monitor) InstallRecorder(source jobinfo.Recorder, space *scratch.Space) {
	m.installOnce.Do(func() {
		defer m.Recover()
		m.memory()
		r := &recorder{
			syncEvery: source.SyncEvery, image: source.Image,
			isNeeded: source.NeededBy() != "", isStrict: source.IsStrict, suppressions: source.Suppressions,
		}
		defer m.use(r)
		if len(source.Image) == 0 {
			m.watch.SetRecorder("", source.WhyNone)
			return
		}
		if err := r.install(source, space); err != nil {
			m.watch.SetRecorder("", fmt.Sprintf("the recorder could not be set up on %s: %v", m.hostname, err))
			return
		}
		m.watch.SetRecorder(r.path, "")
	})
}

func (r *recorder) install(source jobinfo.Recorder, space *scratch.Space) error {
	tempDir := func() string {
		path, _ := space.Temp() // After an error, path is the directory in shared memory.
		return path
	}
	shmDir := func() string { return space.Shm }
	// The temp directory comes first, since a container that rankrun does not know of is likelier to see it.
	path, err := record.Library{Path: source.Path, Image: source.Image}.Install(tempDir, shmDir)
	if err != nil {
		return err
	}
	listener, err := record.Listen("rankrun-" + rand.Text())
	if err != nil {
		return err
	}
	r.path = path
	r.listener = listener
	return nil
}

// use publishes r, and starts taking pages as they come.
func (m *Monitor) use(r *recorder) {
	m.recorder.Store(r)
	if r.listener == nil {
		return
	}
	go func() {
		for r.listener.Await() == nil {
			m.takePages()
		}
	}()
}

// takePages passes the pages that have come to the Watch.
func (m *Monitor) takePages() {
	defer m.Recover()
	listener := m.recorder.Load().listener
	if listener == nil {
		return
	}
	m.takingPages.Lock()
	defer m.takingPages.Unlock()
	listener.Take(record.Receiver{Page: m.takePage, Notice: m.takeNotice})
}

func (m *Monitor) takePage(rank jobinfo.Proc, page *record.Page) {
	m.watch.Adopt(rank, page)
	if !m.watch.IsProgram(rank, page.Pid) {
		return
	}
	m.watch.NoteCode(rank, page.Pid)
	m.memory().Follow(rank, page.Pid, time.Now())
	m.noteNamespace(rank, page.Pid)
	if rank.World == jobinfo.FirstWorld {
		live, err := page.Map()
		m.sampler.Recorded(rank.Rank, page.Pid, live, err)
	}
}

// Preload adds the recorder to the environment of an app.
func (m *Monitor) Preload(env rankenv.Env) {
	path := m.recorder.Load().path
	if value := record.Preload(env["LD_PRELOAD"], path); value != "" {
		env["LD_PRELOAD"] = value
	}
	// AddressSanitizer would otherwise refuse to run behind another preloaded library.
	if path != "" {
		env.Prepend("ASAN_OPTIONS", "verify_asan_link_order=0")
	}
}

// RecorderEnv returns the variables that lead one rank's recorder to the listener.
func (m *Monitor) RecorderEnv(rank jobinfo.Proc) []string {
	r := m.recorder.Load()
	if r.listener == nil {
		return nil
	}
	env := []string{r.listener.Env(rank.World, rank.Rank, r.syncEvery)}
	if strict.MayExcuse(r.suppressions) {
		env = append(env, record.ExcusesVariable+"=1")
	}
	return env
}
