package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// startedSampler returns a Sampler whose unwinder runs, and a function that takes the stack of a waiting program.
func startedSampler(ctx context.Context, t *testing.T, flags ...string) (*Sampler, func() *Thread) {
	cmd, _ := start(t, "handler", flags...)
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	s := &Sampler{Tracer: &Tracer{}, Context: ctx, Deadline: time.Now().Add(time.Minute)}
	t.Cleanup(s.Close)
	if err := s.ensureUnwinder(); err != nil {
		t.Fatal(err)
	}
	return s, func() *Thread {
		p := NewProcess(cmd.Process.Pid, ReadMap(cmd.Process.Pid), Request{Tid: cmd.Process.Pid})
		s.Sample([]*Process{p})
		return p.Threads[0]
	}
}

func TestStacksOutliveTheFirstUnwinder(t *testing.T) {
	s, sample := startedSampler(t.Context(), t)
	_ = syscall.Kill(s.child.pid, syscall.SIGKILL)
	got := sample()
	if got.Err != nil || got.View.Location.Function == "" || got.View.Location.Line != 0 {
		t.Errorf("after the first was killed: %+v", got)
	}
	if !strings.Contains(got.View.Gap, "stacks lack files and lines, because") {
		t.Errorf("the gap is %q", got.View.Gap)
	}
	_ = syscall.Kill(s.child.pid, syscall.SIGKILL)
	if got := sample(); got.Err == nil || !strings.Contains(got.Err.Error(), "was killed") {
		t.Errorf("after the second was killed: %+v", got)
	}
}

func TestUnwinderThatStandsStillIsKilled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s, sample := startedSampler(ctx, t)
	pid := s.child.pid
	_ = syscall.Kill(pid, syscall.SIGSTOP)
	time.AfterFunc(100*time.Millisecond, cancel)
	if got := sample(); !errors.Is(got.Err, errCancelled) {
		t.Errorf("when cancelled: %+v", got)
	}
	for proc.Alive(pid) {
		time.Sleep(time.Millisecond)
	}

	s, sample = startedSampler(t.Context(), t)
	_ = syscall.Kill(s.child.pid, syscall.SIGSTOP)
	s.Deadline = time.Now().Add(time.Second)
	if got := sample(); !strings.Contains(fmt.Sprint(got.Err, got.View.Gap), errLate.Error()) {
		t.Errorf("at the deadline: %+v", got)
	}
}

// The program's own unit comes after others, in sections that are large enough to be mapped.
func TestLinesAmongManyUnits(t *testing.T) {
	var source strings.Builder
	for i := range 5000 {
		const format = "static struct s%d { int a_member_with_a_rather_long_name_of_its_own_%[1]d, b; } v%[1]d;\n"
		fmt.Fprintf(&source, format, i)
	}
	filler := filepath.Join(t.TempDir(), "filler.c")
	if err := os.WriteFile(filler, []byte(source.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	isInMain := func(f evidence.Frame) bool { return f.Function == "main" && f.Line == 39 }
	_, sample := startedSampler(t.Context(), t, filler, filler, filler)
	if got := sample(); !slices.ContainsFunc(got.View.Outer, isInMain) {
		t.Errorf("got %+v", got)
	}
}

func TestOpenerGivesUp(t *testing.T) {
	o := &opener{timeout: 10 * time.Millisecond}
	if err := o.try(func() error { <-t.Context().Done(); return nil }); !errors.Is(err, errHung) {
		t.Errorf("a call that hangs gave %v", err)
	}
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := newOpener().open(fifo); err == nil || isReportable(err) {
		t.Errorf("a FIFO gave %v", err)
	}
}

func TestShortagesAreNamed(t *testing.T) {
	for want, err := range map[string]error{
		"too many open files": explainTraceError(os.Getpid(), &os.PathError{Err: syscall.EMFILE}),
		"raise ulimit -n":     explainStart(syscall.EMFILE),
		"ulimit -u":           explainStart(syscall.EAGAIN),
		"pids.max":            explainNoAnswer(t.Context(), crashOutput("runtime: failed to create new OS thread")),
		"ran out of memory":   explainNoAnswer(t.Context(), crashOutput("runtime: out of memory: cannot allocate")),
		"(panic: fault)":      explainNoAnswer(t.Context(), crashOutput("panic: fault\n\ngoroutine 1")),
	} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}
