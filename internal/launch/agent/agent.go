package agent

import (
	"os"
	"syscall"

	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/agent/cores"
	"github.com/rankrun/rankrun/internal/launch/thishost"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// This file holds the agent's entry point, which connects the driver to the real process and host.

// A config is an agent's identity, and those of its surroundings that tests replace.
type config struct {
	id       string // see scratch.AgentID
	host     int
	hostname string

	link   *tree.Link
	linkFD int // the descriptor that link writes to

	newReaper    func() *proc.Reaper
	catchSignals func() <-chan os.Signal
	scratchHost  func(tempDir string) scratch.Host
	claimPrefix  string
}

// Run serves as host number host of a job, until the job ends. Its parent has sent Hello for it, so that the
// launcher's messages are already on their way while it starts.
func Run(job string, host int) {
	const linkIn, linkOut = remote.LinkFD, remote.LinkFD + 1
	syscall.CloseOnExec(linkIn)
	syscall.CloseOnExec(linkOut)
	hostname, _ := os.Hostname() // An empty name serves too.
	status := newDriver(config{
		id:           scratch.AgentID(job, host),
		host:         host,
		hostname:     hostname,
		link:         tree.NewLink(proc.Pollable(linkIn), proc.Pollable(linkOut)),
		linkFD:       linkOut,
		newReaper:    proc.NewReaper,
		catchSignals: thishost.CatchSignals,
		scratchHost:  scratch.ThisHost,
		claimPrefix:  cores.HostPrefix,
	}).run()
	if status != 0 {
		os.Exit(status)
	}
}
