package agent

import (
	"context"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/agent/agentstate"
	"github.com/rankrun/rankrun/internal/launch/agent/rankio"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file waits for the agent's descendants, lists them and kills them.

// A childWaiter carries out agentstate.AwaitChildren. Its two methods are called only under the driver's lock.
type childWaiter struct {
	post   poster
	reaper *proc.Reaper
	output *rankio.Output
	cancel context.CancelFunc // of the latest wait
}

// startWait begins a wait on a goroutine of its own.
func (w *childWaiter) startWait(timeout time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	w.cancel = cancel
	go func() {
		defer cancel()
		before := w.output.Counters()
		noneLeft := awaitChildless(ctx, w.reaper)
		after := w.output.Counters()
		w.post(agentstate.ChildrenAwaited{
			NoneLeft:      noneLeft,
			OutputBytes:   after.Bytes - before.Bytes,
			OutputBlocked: after.BlockedSince(before),
		})
	}()
}

func (w *childWaiter) cancelWait() { w.cancel() }

// awaitChildless reports whether the last child ends before ctx does.
func awaitChildless(ctx context.Context, reaper *proc.Reaper) bool {
	for !reaper.Childless() {
		select {
		case <-reaper.Emptied():
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// awaitExit waits for the end of a process that is not the agent's own child.
func awaitExit(pid int) {
	for proc.Alive(pid) {
		time.Sleep(time.Second)
	}
}

func listDescendants() []agentstate.Process { return processesIn(proc.Descendants()) }

// killDescendants returns those that survive.
func killDescendants() []agentstate.Process {
	return processesIn(proc.KillAll(func() proc.Table { return proc.Descendants() }))
}

func killOutsideSession() {
	for _, p := range listDescendants() {
		if !p.InSession {
			_ = syscall.Kill(p.Pid, syscall.SIGKILL) // It may have just ended.
		}
	}
}

func processesIn(table proc.Table) []agentstate.Process {
	session, _ := unix.Getsid(0) // This cannot fail for the caller's own process.
	processes := make([]agentstate.Process, len(table))
	for i, p := range table {
		processes[i] = agentstate.Process{Pid: p.Pid, Name: p.Name, InSession: p.Session == session}
	}
	return processes
}

// describeHungPaths names the files that the agent or its descendants are blocked on, or returns "".
func describeHungPaths() string {
	paths := slices.Concat(hung.PathsBelow(), hung.Paths())
	if len(paths) == 0 {
		return ""
	}
	return words.Unanswering(paths)
}
