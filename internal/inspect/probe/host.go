package probe

import (
	"context"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// A Prober starts the children that some facts take.
type Prober struct{ Reaper *proc.Reaper }

// Output returns a program's stdout and stderr. One that is not done within patience is killed.
func (p Prober) Output(argv, env []string, dir string, patience time.Duration) (string, error) {
	const most = 4 << 20
	pipe, err := proc.PipeFrom()
	if err != nil {
		return "", err
	}
	defer pipe.Ours.Close()
	ended := make(chan syscall.WaitStatus, 1)
	pid, err := p.Reaper.Start(argv[0], argv, &syscall.ProcAttr{Env: env, Dir: dir, Files: []uintptr{proc.Closed, pipe.Theirs, pipe.Theirs}}, proc.OnEnd(ended))
	if pipe.CloseTheirs(); err != nil {
		return "", err
	}
	_ = pipe.Ours.SetReadDeadline(time.Now().Add(patience)) // a pipe takes one
	text, err := io.ReadAll(io.LimitReader(pipe.Ours, most))
	if err != nil && len(ended) == 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have ended
	}
	return string(text), err
}

// AsARank starts a shell as a rank would be started. It returns that one's limits, and why its stack cannot be taken, or "".
func (p Prober) AsARank() (limits facts.Limits, ptrace string) {
	pipe, err := proc.PipeTo()
	if err != nil {
		return ownLimits(), ""
	}
	defer pipe.Ours.Close() // which ends the shell
	pid, err := p.Reaper.Start("/bin/sh", []string{"sh", "-c", "read line"}, &syscall.ProcAttr{Files: []uintptr{pipe.Theirs}}, func(syscall.WaitStatus) {})
	if pipe.CloseTheirs(); err != nil {
		return ownLimits(), ""
	}
	if err := stack.TryTracing(pid); err != nil && strings.HasPrefix(err.Error(), "ptrace") {
		ptrace = err.Error()
	}
	return parseLimits(string(proc.Read(pid, "limits"))), ptrace
}

// Busy returns the processes that run on any of cpus, or wait to, at every one of several looks. rankrun's own are left out.
func Busy(cpus idset.Set) (busy []facts.Process) {
	const looks, pause = 5, 80 * time.Millisecond
	runsOn := func(pid int) (cpu int, runs bool) {
		for _, tid := range proc.Threads(pid) {
			if task := proc.TaskOf(pid, tid); task.State == 'R' && cpus.Has(task.LastCPU) {
				return task.LastCPU, true
			}
		}
		return 0, false
	}
	for _, p := range proc.ReadTable() {
		if cpu, runs := runsOn(p.Pid); runs && p.Pid != os.Getpid() && p.Name != "rankrun" && (proc.IsOnThisHost(p.Pid) || proc.IsInContainer(p.Pid)) {
			busy = append(busy, facts.Process{Pid: p.Pid, Name: p.Name, CPU: cpu})
		}
	}
	for look := 1; look < looks && len(busy) > 0; look++ {
		time.Sleep(pause)
		busy = slices.DeleteFunc(busy, func(p facts.Process) bool { _, runs := runsOn(p.Pid); return !runs })
	}
	return busy
}

// Resolve leaves out the names that it gets no answer for. It cannot ask all the sources that the C library can.
func Resolve(names []string) (resolved []facts.Name) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for _, name := range names {
		if addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", name); err == nil {
			for i := range addresses {
				addresses[i] = addresses[i].Unmap()
			}
			resolved = append(resolved, facts.Name{Name: name, Addresses: addresses})
		}
	}
	return resolved
}
