package monitor

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/inspect/survey"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file finds out which MPI library a rank has loaded.

// FindLibrary returns an MPI library that one of the processes, or one of their descendants, has mapped.
// It looks at only a few, which it picks at random so that repeated calls come to cover them all.
func FindLibrary(pids []int) jobinfo.Library {
	const sampleSize, maxProcesses = 4, 64
	queue := slices.Clone(pids)
	rand.Shuffle(len(queue), func(i, j int) { queue[i], queue[j] = queue[j], queue[i] })
	queue = queue[:min(len(queue), sampleSize)]
	for i := 0; i < len(queue) && i < maxProcesses; i++ {
		pid := queue[i]
		if path := stack.ReadMap(pid).MPILibrary(); path != "" {
			return jobinfo.Library{Path: path, CutOff: lacksWireupEnv(pid)}
		}
		queue = append(queue, proc.Children(pid)...)
	}
	return jobinfo.Library{}
}

// lacksWireupEnv reports whether a process was started without the variables that lead to the agent.
// It is false for one that has just ended, whose environment can no longer be read.
func lacksWireupEnv(pid int) bool {
	environ := string(proc.Read(pid, "environ"))
	if environ == "" && !proc.Alive(pid) {
		return false
	}
	has := func(name string) bool { return strings.Contains("\x00"+environ, "\x00"+name+"=") }
	return !has("PMIX_RANK") && !has("PMI_FD")
}

// IdentifyLibrary tells the launcher which build of an MPI library a rank of the given app has loaded.
func (m *Monitor) IdentifyLibrary(app, pid int) {
	defer m.Recover()
	if path := survey.LibraryOf(pid); path != "" {
		m.send(&msg.Loaded{File: facts.File{App: app, Role: facts.MPILibrary, Path: path, Build: probe.Build(path)}})
	}
}
