package probe

import (
	"os"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file finds other programs that compete for a job's CPUs.

// Busy returns the processes that are runnable on any of cpus in every one of several samples. It leaves out rankrun's
// own.
func Busy(cpus idset.Set) (busy []facts.Process) {
	const samples, pause = 5, 80 * time.Millisecond
	for _, p := range proc.ReadTable() {
		cpu, runs := runsOn(p.Pid, cpus)
		isOwn := p.Pid == os.Getpid() || p.Name == "rankrun"
		if runs && !isOwn && (proc.IsOnThisHost(p.Pid) || proc.IsInContainer(p.Pid)) {
			busy = append(busy, facts.Process{Pid: p.Pid, Name: p.Name, CPU: cpu})
		}
	}
	for sample := 1; sample < samples && len(busy) > 0; sample++ {
		time.Sleep(pause)
		busy = slices.DeleteFunc(busy, func(p facts.Process) bool {
			_, runs := runsOn(p.Pid, cpus)
			return !runs
		})
	}
	return busy
}

// runsOn reports whether a thread of a process runs on one of cpus, or waits to.
func runsOn(pid int, cpus idset.Set) (cpu int, runs bool) {
	for _, tid := range proc.Threads(pid) {
		if task := proc.TaskOf(pid, tid); task.State == 'R' && cpus.Has(task.LastCPU) {
			return task.LastCPU, true
		}
	}
	return 0, false
}
