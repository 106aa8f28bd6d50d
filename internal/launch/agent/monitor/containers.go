package monitor

import (
	"slices"
	"strings"
	"sync"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// This file gives containers the recorder, and tells the user what their isolation does to an MPI library.

// containers is what a Monitor knows of its ranks' isolation.
type containers struct {
	installOnce sync.Once
	recorder    string // the copy for containers

	ranks      sync.Map // by jobinfo.Proc: the containedRank, if rankrun has recognized the container
	exposed    sync.Map // by jobinfo.Proc: the ranks whose UCX is set up as it cannot be in their user namespace
	noteOnce   sync.Once
	adviceOnce sync.Once
}

type containedRank struct{ image, sharingNote string }

// RecorderForContainers returns the path of a copy of the recorder in the job's own directories, or "". Shared memory
// comes first, since a container has that without being asked.
func (m *Monitor) RecorderForContainers(space *scratch.Space) string {
	m.containers.installOnce.Do(func() {
		r := m.recorder.Load()
		if r.path == "" {
			return
		}
		tempDir := func() string {
			path, _ := space.Temp() // After an error, path is the directory in shared memory.
			return path
		}
		path, _ := record.Library{Image: r.image}.Install(func() string { return space.Shm }, tempDir)
		if !strings.HasPrefix(path, "/proc/") { // A container may not look into the agent's descriptors.
			m.containers.recorder = path
		}
	})
	return m.containers.recorder
}

// Contain notes that a rank is about to start in a container. image may be empty. So may sharingNote, which the user is
// told if the rank turns out to use Open MPI or UCX.
func (m *Monitor) Contain(rank jobinfo.Proc, image, sharingNote string) {
	m.containers.ranks.Store(rank, containedRank{image, sharingNote})
}

func (c *containers) of(rank jobinfo.Proc) containedRank {
	value, _ := c.ranks.Load(rank)
	contained, _ := value.(containedRank)
	return contained
}

// noteNamespace looks at a rank's MPI program, which has just entered MPI_Init.
func (m *Monitor) noteNamespace(rank jobinfo.Proc, pid int) {
	if note := m.containers.of(rank).sharingNote; note != "" && proc.HasOtherNamespace(pid, "pid") {
		if code := stack.ReadMap(pid); code.Has("/libopen-pal") || code.Has("/libucp.") {
			m.containers.noteOnce.Do(func() { m.send(&msg.Notice{Text: note}) })
		}
	}
	if !proc.HasOtherNamespace(pid, "user") || !stack.ReadMap(pid).Has("/libucp.") {
		return
	}
	isCure := func(entry string) bool { return strings.HasPrefix(entry, "UCX_POSIX_USE_PROC_LINK=n") }
	if environ := proc.Strings(pid, "environ"); environ != nil && !slices.ContainsFunc(environ, isCure) {
		m.containers.exposed.Store(rank, true)
	}
}

// explainIsolation adds what is known of its container to the failure of a rank that has ended.
func (m *Monitor) explainIsolation(rank jobinfo.Proc, f *evidence.Failure) {
	f.Image = m.containers.of(rank).image
	const runtimeStatus = 255
	if _, isContained := m.containers.ranks.Load(rank); isContained && f.Code == runtimeStatus {
		if advice := m.inspector.RuntimeAdvice(rank); advice != "" {
			m.containers.adviceOnce.Do(func() { m.send(&msg.Notice{Text: advice}) })
		}
	}
	_, isExposed := m.containers.exposed.Load(rank)
	if !isExposed || !m.watch.IsInInit(rank) {
		return
	}
	const advice = "a rank has ended in MPI_Init, in a user namespace of its own. UCX, which its MPI library uses,\n" +
		"cannot reach other ranks' memory from there.\n" +
		"Add these options of rankrun's: -x UCX_POSIX_USE_PROC_LINK=n -x UCX_MODULES=^cma"
	m.containers.adviceOnce.Do(func() { m.send(&msg.Notice{Text: advice}) })
}

func (c *containers) forget(rank jobinfo.Proc) {
	c.ranks.Delete(rank)
	c.exposed.Delete(rank)
}
