package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file keeps Ctrl-C and --timeout working in the steps before a job starts, which may block on a hung file
// system. Once the job runs, it handles both itself.

// --timeout is meant for the ranks, so each step before the job may outlast it by some slack. The first build of the
// recorder may take long on a busy host, and has timeouts of its own for all that it does.
const (
	readingSlack  = 3 * time.Second
	buildingSlack = 3 * time.Minute
)

// interruptibly runs work in a goroutine and returns its error. It gives up at a signal, or slack after the job's time
// limit. It then cancels the context so that work can clean up, prints the reason, and returns an error that has only
// an exit status. work may still be running after that, so the caller must not touch what work uses.
func (in *invocation) interruptibly(slack time.Duration, work func(context.Context) error) error {
	var expired <-chan time.Time
	timeout := in.options.Job.Timeout
	if timeout > 0 {
		expired = time.After(timeout + slack)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = work(ctx)
	}()
	// Work that ends at once, as it usually does, is spared the cost of catching signals.
	select {
	case <-done:
		return err
	case <-time.After(10 * time.Millisecond):
	}

	signals := catchEndingSignals()
	defer signal.Stop(signals)
	var cause *exit.Error
	select {
	case <-done:
		// A signal that has been caught in the meantime must not be lost.
		signal.Stop(signals)
		if len(signals) == 0 {
			return err
		}
		cause = interruptedBy(<-signals)
	case received := <-signals:
		cause = interruptedBy(received)
	case <-expired:
		cause = exit.Errorf(exit.Timeout, "ended at the time limit of %s, before the job had started",
			words.Duration(timeout))
	}
	cancel()
	hung.Finishes(time.Second, func() { <-done })
	if paths := hung.Paths(); len(paths) > 0 {
		cause.Text += "\nGave up on " + words.Unanswering(paths) + "."
	}
	// Stderr may be on the file system that hangs, so the message is printed here, under a timeout.
	hung.Finishes(time.Second, func() { in.printMessage(cause.Text) })
	return &exit.Error{Status: cause.Status}
}

// catchEndingSignals leaves HUP alone if it is ignored, as it is under nohup.
func catchEndingSignals() chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

func interruptedBy(received os.Signal) *exit.Error {
	sig := received.(syscall.Signal)
	return exit.Errorf(exit.Signal(sig), "ended before the job had started, because rankrun received %s",
		exit.SignalName(sig))
}
