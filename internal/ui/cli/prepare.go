package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// --timeout is meant for the ranks, so the steps before a job may outlast it by so much. The first
// build of the recorder may take long on a busy host, and has timeouts of its own for all that it does.
const readingSlack, buildingSlack = 3 * time.Second, 3 * time.Minute

// prepare runs work, which uses files before a job starts, and gives up on it at a signal,
// or slack after the time limit. The context is cancelled then, so that work can clean up.
func (c *command) prepare(slack time.Duration, work func(context.Context) error) error {
	var limit <-chan time.Time
	timeout := c.spec.Timeout
	if timeout > 0 {
		limit = time.After(timeout + slack)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	select {
	case err := <-done:
		return err
	case <-time.After(10 * time.Millisecond): // the usual start is spared the cost of catching signals
	}

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	defer signal.Stop(signals)
	var cause *exit.Error
	select {
	case err := <-done:
		signal.Stop(signals)
		if len(signals) == 0 {
			return err
		}
		cause = interrupted(<-signals)
		done <- err
	case sig := <-signals:
		cause = interrupted(sig)
	case <-limit:
		cause = exit.Errorf(exit.Timeout, "ended at the time limit of %s, before the job had started", words.Duration(timeout))
	}
	cancel()
	hung.Finishes(time.Second, func() { <-done })
	if paths := hung.Paths(); len(paths) > 0 {
		cause.Text += "\nGave up on " + hung.Describe(paths) + "."
	}
	hung.Finishes(time.Second, func() { fmt.Fprint(os.Stderr, words.Message(cause.Text)) }) // stderr may hang too
	return &exit.Error{Status: cause.Status}
}

func interrupted(received os.Signal) *exit.Error {
	sig := received.(syscall.Signal)
	return exit.Errorf(exit.Signal(sig), "ended before the job had started, because rankrun received %s", proc.SignalName(sig))
}
