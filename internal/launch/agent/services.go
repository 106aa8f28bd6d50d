package agent

import (
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/launch/agent/agentstate"
	"github.com/rankrun/rankrun/internal/launch/agent/cores"
	"github.com/rankrun/rankrun/internal/launch/agent/gpus"
	"github.com/rankrun/rankrun/internal/launch/agent/monitor"
	"github.com/rankrun/rankrun/internal/launch/agent/rankio"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// This file prepares the host once Welcome has come, and puts together the parts that carry out effects.

// services are the parts that carry out effects. The fields never change, and each part guards its own state.
type services struct {
	hostname string
	post     poster

	space       *scratch.Space
	claims      *cores.Claims
	monitor     *monitor.Monitor
	output      *rankio.Output
	input       *rankio.Input
	sockets     *sockets
	canary      *canary
	children    *childWaiter
	rankStarter *rankStarter
	answerer    *answerer
}

// prepare carries out agentstate.Prepare.
func (d *driver) prepare(welcome *msg.Welcome) {
	probe.RaiseLockedMemory()
	// A scheduler's daemon does not pass on the user's umask.
	if welcome.Batch {
		syscall.Umask(welcome.Umask)
	}
	listener, err := listenPMIx()
	if err != nil {
		d.post(agentstate.Prepared{Failure: fmt.Sprintf("cannot listen on 127.0.0.1, where ranks call in: %v", err)})
		return
	}
	directories := d.scratchHost(welcome.TempDir)
	space, err := directories.Create(d.id)
	if err != nil {
		poster(d.post).notice("%s: %v", d.hostname, err)
	}
	s := newServices(d.config, d.post, welcome, space)
	d.mu.Lock()
	d.services = s
	d.mu.Unlock()

	go d.forwardSignals()
	go s.sweep(directories)
	d.post(agentstate.Prepared{PMIxPort: listener.port})
	s.sockets.acceptPMIx(listener)
}

func newServices(c config, post poster, welcome *msg.Welcome, space *scratch.Space) *services {
	reaper := c.newReaper()
	output := rankio.NewOutput(c.link, c.linkFD, c.host, welcome.Window)
	s := &services{
		hostname: c.hostname,
		post:     post,
		space:    space,
		claims:   cores.NewClaims(c.claimPrefix),
		monitor:  monitor.New(c.hostname, reaper, output.Tails, post.send),
		output:   output,
		input:    rankio.NewInput(),
		canary:   &canary{post: post, reaper: reaper},
	}
	s.sockets = newSockets(c.hostname, post, s.output, sync.OnceValue(s.makeTempDir))
	s.children = &childWaiter{post: post, reaper: reaper, output: s.output}
	hostGPUs, storePort := &gpus.Host{}, &probe.StorePort{}
	s.answerer = &answerer{
		gpus:     hostGPUs,
		hostname: c.hostname,
		tempDir:  welcome.TempDir,
		post:     post,
		reaper:   reaper,
		monitor:  s.monitor,

		storePort: storePort,
	}
	s.rankStarter = &rankStarter{
		agentID:  c.id,
		hostname: c.hostname,
		secret:   welcome.NamespacePrefix,
		post:     post,
		reaper:   reaper,
		space:    space,
		monitor:  s.monitor,
		output:   s.output,
		input:    s.input,
		sockets:  s.sockets,
		canary:   s.canary,
		gpus:     hostGPUs,

		storePort: storePort,
	}
	return s
}

// forwardSignals posts the signals that the agent receives. One that comes before this kills the agent, and then its
// parent cleans up.
func (d *driver) forwardSignals() {
	for sig := range d.catchSignals() {
		d.post(agentstate.Signalled{Signal: sig.(syscall.Signal)})
	}
}

func (s *services) sweep(directories scratch.Host) {
	jobs, err := directories.Sweep()
	if err != nil {
		s.post.notice("gave up looking for the files of dead jobs on %s: %v", s.hostname, err)
	}
	s.post(agentstate.Swept{Jobs: jobs})
}

func (s *services) makeTempDir() string {
	path, err := s.space.Temp()
	if err != nil {
		s.post.notice("%s: %v", s.hostname, err)
	}
	return path
}

func (s *services) removeScratch(finished bool) agentstate.ScratchRemoved {
	if err := s.space.Remove(finished); err != nil {
		return agentstate.ScratchRemoved{Failure: err.Error()}
	}
	return agentstate.ScratchRemoved{}
}

func (s *services) claimCores(launch *msg.Launch) []jobinfo.Assignment {
	ranks, shared := s.claims.Assign(launch)
	if shared != nil {
		s.post.notice("%s", place.SharingWarning(s.hostname, shared, launch.Movable))
	}
	return ranks
}

func (s *services) inspectExit(e agentstate.InspectExit) agentstate.ExitInspected {
	// The report of a rank's end must not wait for its program's file system.
	const linkageTimeout = time.Second
	result := agentstate.ExitInspected{Proc: e.Proc}
	program := s.rankStarter.takeProgram(e.Proc)
	if e.ReadLinkage {
		result.LinkedLibrary, _ = hung.Within(linkageTimeout, program.Path, func() (string, error) {
			return program.Linkage().MPILibrary, nil
		})
	}
	result.ShmIsLow = monitor.IsShmLow(e.Status)
	exit := s.monitor.Exited(e.Proc, e.Status, e.Stage)
	result.Failure, result.LastCalls, result.Comms = exit.Failure, exit.LastCalls, exit.Comms
	result.HasFinalized = exit.HasFinalized
	return result
}
