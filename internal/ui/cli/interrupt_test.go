package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// expectGivenUp runs work, which must not return before it is cancelled.
func expectGivenUp(t *testing.T, timeout time.Duration, work func(context.Context) error, status int, text string) {
	t.Helper()
	var stderr strings.Builder
	in := &invocation{options: &cmdline.Options{}, stderr: &stderr}
	in.options.Job.Timeout = timeout
	failure, ok := errors.AsType[*exit.Error](in.interruptibly(0, work))
	if !ok || failure.Status != status || failure.Text != "" || !strings.Contains(stderr.String(), text) {
		t.Errorf("got %#v and the message %q", failure, &stderr)
	}
}

func TestStepBeforeTheJobEndsAtTheTimeLimit(t *testing.T) {
	block := func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	}
	expectGivenUp(t, time.Millisecond, block, exit.Timeout, "before the job had started")
}

func TestStepBeforeTheJobEndsAtASignal(t *testing.T) {
	// A process of its own keeps a late signal from reaching other tests, and the handler from outliving this one.
	const inChild = "TEST_IN_CHILD"
	if os.Getenv(inChild) == "" {
		cmd := exec.Command(proc.Self, "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inChild+"=1")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
		return
	}
	// The step repeats the signal, since it cannot know when that is caught. This handler keeps the test alive.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	keepSignalling := func(ctx context.Context) error {
		for ctx.Err() == nil {
			_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
			time.Sleep(5 * time.Millisecond)
		}
		return nil
	}
	expectGivenUp(t, 0, keepSignalling, exit.Signal(syscall.SIGTERM), "rankrun received")
}

func TestSlowStepKeepsItsError(t *testing.T) {
	in := &invocation{options: &cmdline.Options{}}
	err := in.interruptibly(0, func(context.Context) error {
		time.Sleep(30 * time.Millisecond)
		return io.EOF
	})
	expect(t, "the error", err, io.EOF)
}
