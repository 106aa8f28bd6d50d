// Package guard is the first process of a job on each host other than the launcher's. It holds the link to the
// launcher, relays for the hosts below it in the tree, and is the parent of its own host's agent.
//
// The order of events is:
//
//  1. The guard gets its link: stdin and stdout under a remote shell (OverShell), or a TLS connection that it opens
//     itself under a scheduler (ConnectBack).
//  2. It describes its host in a Hello. When Welcome comes back, it starts the agent.
//  3. Its Relay passes frames both ways, and carries out the launcher's orders about its children (relay.go).
//  4. When the link ends, or has been cut for too long, it closes its children's links, waits for them to end, and
//     kills whatever is left.
//
// A guard starts and kills processes, uses the network, and takes over its process's signals. It makes no decision
// about the job. It exists so that ranks are cleaned up even if their agent is killed or hangs.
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
	connection := proc.Connection{Near: client.Far, Far: client.Near}
	return serve(job, host, tree.Peer{Conn: link, IsReachable: connection.IsReachable}, signals, false)
}

// ConnectBack serves as a host of a job that a scheduler has started.
func ConnectBack(args remote.GuardArgs) error {
	signals := catchSignals()
	isAsNamed := args.IsOnNamedHost() // It may ask DNS, so it comes before the link, which must not be silent.
	parent, host, err := args.Connect()
	if err != nil {
		return err
	}
	return serve(args.Job, host, parent, signals, isAsNamed)
}

// catchSignals returns the signals that are reported to the launcher. It catches SIGPIPE too, because PBS starts a task
// with HUP and PIPE ignored, and ranks would inherit that unless a handler is installed.
func catchSignals() <-chan os.Signal {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return thishost.CatchSignals()
}

func serve(job string, host int, parent tree.Peer, signals <-chan os.Signal, isAsNamed bool) error {
	proc.ReserveThreads(runtime.NumCPU()) // a guard is not told how many ranks its host has
	hello, err := thishost.Describe(true)
	if err != nil {
		return err
	}
	hello.IsAsNamed = isAsNamed
	relay := NewRelay(host, parent, func(hub *tree.Hub) tree.Starter { return remote.ForGuard(job, hub) })
	relay.Report(hello)
	go func() {
		for sig := range signals {
			relay.Report(&msg.Signal{Signal: sig.(syscall.Signal), Guard: true})
		}
	}()
	relay.Serve()
	return nil
}
