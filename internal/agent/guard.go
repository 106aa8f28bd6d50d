package agent

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/rankrun/rankrun/internal/proc"
	"github.com/rankrun/rankrun/internal/scratch"
)

// Guard stands above an agent whose job is on another host. It starts the
// agent with argv and its own stdin and stdout as the link, and cleans up if
// the agent dies.
func Guard(argv []string) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	ended := make(chan syscall.WaitStatus, 1)
	pid, err := proc.NewReaper().Start(proc.Self, argv, &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: slices.Concat([]uintptr{null.Fd(), null.Fd(), 2}, slices.Repeat([]uintptr{proc.Closed}, linkIn-3), []uintptr{0, 1}),
		Sys:   &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGHUP},
	}, proc.OnEnd(ended))
	if err != nil {
		return fmt.Errorf("cannot start the agent: %w", err)
	}
	for {
		select {
		case sig := <-signals:
			_ = syscall.Kill(pid, sig.(syscall.Signal)) // it may have just ended
		case status := <-ended:
			if status == 0 {
				return nil
			}
			Sweep()
			return fmt.Errorf("the agent %s", proc.Describe(status))
		}
	}
}

// Sweep removes what a dead agent has left to its parent: all processes but
// those in spare, and its files.
func Sweep(spare ...int) {
	proc.KillAll(func() proc.Table { return proc.Descendants(spare...) })
	scratch.ThisHost("").Sweep()
}
