package probe

import (
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file gathers the facts that need a child process.

// A Prober starts the child processes that some facts need.
type Prober struct{ Reaper *proc.Reaper }

// Output runs a program, and returns its stdout and stderr. It kills one that has not finished within timeout.
func (p Prober) Output(argv, env []string, dir string, timeout time.Duration) (string, error) {
	const maxOutput = 4 << 20
	pipe, err := proc.PipeFrom()
	if err != nil {
		return "", err
	}
	defer pipe.Ours.Close()
	ended := make(chan syscall.WaitStatus, 1)
	attr := &syscall.ProcAttr{Env: env, Dir: dir, Files: []uintptr{proc.Closed, pipe.Theirs, pipe.Theirs}}
	pid, err := p.Reaper.Start(argv[0], argv, attr, proc.OnEnd(ended))
	pipe.CloseTheirs()
	if err != nil {
		return "", err
	}
	_ = pipe.Ours.SetReadDeadline(time.Now().Add(timeout)) // It cannot fail on a pollable pipe.
	text, err := io.ReadAll(io.LimitReader(pipe.Ours, maxOutput))
	if err != nil && len(ended) == 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It fails only if the child has just ended.
	}
	return string(text), err
}

// AsARank starts a shell as a rank would be started. It returns the shell's limits, and why its stack cannot be taken,
// or "". If no shell can be started, it returns this process's limits.
func (p Prober) AsARank() (limits facts.Limits, ptrace string) {
	pipe, err := proc.PipeTo()
	if err != nil {
		return ownLimits(), ""
	}
	defer pipe.Ours.Close() // This ends the shell.
	attr := &syscall.ProcAttr{Files: []uintptr{pipe.Theirs}}
	pid, err := p.Reaper.Start("/bin/sh", []string{"sh", "-c", "read line"}, attr, func(syscall.WaitStatus) {})
	pipe.CloseTheirs()
	if err != nil {
		return ownLimits(), ""
	}
	if err := stack.TryTracing(pid); err != nil && strings.HasPrefix(err.Error(), "ptrace") {
		ptrace = err.Error()
	}
	return parseLimits(string(proc.Read(pid, "limits"))), ptrace
}
