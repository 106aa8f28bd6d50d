// Package guard is the process that is started on each of a job's other hosts.
// It holds the link to the job, relays for the hosts below it in the tree, and
// stands above its own host's agent, after which it cleans up if need be.
package guard

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/thishost"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// OverShell serves as a host of a job, with stdin and stdout as the link.
func OverShell(job string, host int) error {
	signals := catchSignals()
	link := tree.NewLink(proc.Pollable(0), proc.Pollable(1))
	link.Greet()
	client := remote.SSHConnection(os.Getenv("SSH_CONNECTION"))
	return serve(job, host, tree.Peer{Conn: link, IsReachable: proc.Connection{Near: client.Far, Far: client.Near}.IsReachable}, signals)
}

// CallBack serves as a host of a job that a scheduler has started.
func CallBack(errand remote.GuardArgs) error {
	signals := catchSignals()
	parent, host, err := errand.Connect()
	if err != nil {
		return err
	}
	return serve(errand.Job, host, parent, signals)
}

// catchSignals also keeps ranks from inheriting an ignored HUP or PIPE, as PBS leaves them.
func catchSignals() <-chan os.Signal {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return thishost.CatchSignals()
}

func serve(job string, host int, parent tree.Peer, signals <-chan os.Signal) error {
	proc.ReserveThreads(runtime.NumCPU()) // a guard is not told how many ranks its host has
	hello, err := thishost.Describe(true)
	if err != nil {
		return err
	}
	relay := NewRelay(host, parent, func(hub *tree.Hub) tree.Starter { return remote.NewStarter(job, hub, false) })
	relay.Report(hello)
	go func() {
		for sig := range signals {
			relay.Report(&msg.Signal{Signal: sig.(syscall.Signal), Guard: true})
		}
	}()
	relay.Serve()
	return nil
}
