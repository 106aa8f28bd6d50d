package fleetstate

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file starts the hosts, up to the moment at which the work can begin.

// startup takes each host from its start through Hello to Welcome, and begins the work when all are there. Which node
// starts a host, and which relays for it, is left to the treeBuilder.
type startup struct {
	*Fleet
	needs     Needs
	tree      *treeBuilder
	beginWork func()

	primaries  map[string]*Host // by Hello.MachineID
	topologies []*topo.Machine  // the latest distinct ones, which like hosts share to save memory
	isComplete bool
}

// signalTaskDue says that a job of one host has run for long enough to be given a task of the scheduler's.
type signalTaskDue struct {
	step.IsEvent
	host int
}

// progressDue renews the line about a slow start.
type progressDue struct{ step.IsEvent }

func newStartup(f *Fleet, needs Needs, beginWork func()) *startup {
	s := &startup{Fleet: f, needs: needs, beginWork: beginWork, primaries: map[string]*Host{}}
	s.tree = newTreeBuilder(f, s.welcome)
	return s
}

// begin starts the local agent, if there is one. The other hosts follow when that is done, because the launcher may
// leave its session then, and its remote shells must not stay behind in the old one.
func (s *startup) begin() {
	var local *Host
	for _, h := range s.Roster.Hosts {
		switch {
		case h.ended:
		case h.IsLocal:
			local = h
		default:
			s.tree.add(h)
		}
	}
	if local != nil {
		s.Queue.Add(StartLocalAgent{Host: local.Number, AmongHosts: len(s.Roster.Hosts) > 1})
	} else {
		s.tree.grow()
	}
}

// handle takes an event that concerns the start, and reports whether e was one.
func (s *startup) handle(e step.Event) bool {
	switch e := e.(type) {
	case LocalAgentStarted:
		s.localAgentStarted(s.Roster.Hosts[e.Host], e)
	case LaunchMethodFound:
		s.tree.methodFound(e)
	case signalTaskDue:
		s.addExtraTask(s.Roster.Hosts[e.host])
	case progressDue:
		s.showProgress()
	default:
		return false
	}
	s.tree.grow()
	return true
}

// receive takes a message that concerns the start, and reports whether message was one.
func (s *startup) receive(sender *Host, message msg.Message) bool {
	switch m := message.(type) {
	case *msg.Hello:
		s.hello(sender, m)
	case *msg.StartProgress:
		h := s.Roster.Hosts[m.Host]
		h.progress = m.Stage
		s.Print.Verbose("%s: %s", h.Name, m.Stage)
	case *msg.NotReached:
		s.notReached(s.Roster.Hosts[m.Host], m.Reason)
	case *msg.Invited:
		s.tree.invited(s.Roster.Hosts[m.Host], m)
	case *msg.Adopted:
		s.tree.moveEnded(s.Roster.Hosts[m.Host], true)
	case *msg.MoveFailed:
		s.tree.moveEnded(sender, false)
	default:
		return false
	}
	s.tree.grow()
	return true
}

func (s *startup) localAgentStarted(h *Host, e LocalAgentStarted) {
	if e.Err != nil {
		s.Ending.Fail(exit.Errorf(exit.Failure, "cannot start on %s: %v", h.Name, e.Err), 0)
		return
	}
	// Some schedulers signal only the tasks that they have started, so even a job of one host needs such a task.
	// The delay spares short jobs its cost.
	if s.Options.Starter != nil && s.Options.Allocation.Stepless && len(s.tree.waiting) == 0 {
		s.Queue.After(250*time.Millisecond, signalTaskDue{host: h.Number})
	}
	s.hello(h, e.Hello)
}

// hello takes a host's first message.
func (s *startup) hello(h *Host, hello *msg.Hello) {
	if s.Ending.IsStopping() {
		return
	}
	if err := s.checkHello(h, hello); err != nil {
		s.Ending.Fail(err, 0)
		return
	}
	hello.Topology = s.share(hello.Topology)
	h.Hello = hello
	if h.primary == nil {
		h.primary = s.primaries[hello.MachineID]
	}
	cpus := alloc.TaskCPUs(hello.Topology, hello.Binding)
	if h.primary != nil {
		h.primary.TaskCPUs = h.primary.TaskCPUs.Union(cpus)
	} else {
		s.primaries[hello.MachineID] = h
		h.TaskCPUs = cpus
		s.requestCores(h)
	}
	if h.IsLocal {
		s.welcome(h)
	} else {
		s.tree.arrived(h)
	}
}

// checkHello narrows a host's CPUs as the user has asked, and makes sure that it is the host that was meant.
func (s *startup) checkHello(h *Host, hello *msg.Hello) *exit.Error {
	if s.Options.Narrow != nil {
		narrowed, err := s.Options.Narrow(h.Name, hello.Topology)
		if err != nil {
			return exit.From(err, exit.Usage)
		}
		hello.Topology = narrowed
	}
	// A remote shell is not checked, since its configuration may lead any name to any host.
	if s.Options.Starter != nil && !h.IsLocal && !hello.IsAsNamed {
		if err := s.Options.Allocation.CheckLanding(h.login, hello.Hostname); err != nil {
			return exit.From(err, exit.Failure)
		}
	}
	return nil
}

// share returns an earlier host's topology if it equals m, and else m.
func (s *startup) share(m *topo.Machine) *topo.Machine {
	const maxKept = 32
	if i := slices.IndexFunc(s.topologies, func(t *topo.Machine) bool { return reflect.DeepEqual(t, m) }); i >= 0 {
		return s.topologies[i]
	}
	if len(s.topologies) == maxKept {
		s.topologies = s.topologies[1:]
	}
	s.topologies = append(s.topologies, m)
	return m
}

// requestCores starts extra tasks on a host, under a scheduler that grants cores to each task and not to each slot.
func (s *startup) requestCores(h *Host) {
	getsNoRank := s.needs.Hosts == HostsWithRanks && h.isOptional
	if s.Options.Starter == nil || !s.needs.Cores || getsNoRank {
		return
	}
	for range s.Options.Allocation.ExtraTasks(h.login, h.slots, h.Hello.Topology, h.TaskCPUs) {
		s.addExtraTask(h)
	}
}

// addExtraTask queues a further task on a host. It has no agent, so it counts as ended from the start.
func (s *startup) addExtraTask(h *Host) {
	if !s.Ending.IsStopping() {
		s.Roster.awaited++
		s.tree.add(s.Roster.add(&Host{Name: h.Name, login: h.login, primary: h, isExtraTask: true, ended: true}))
	}
}

// notReached takes a start that has failed.
func (s *startup) notReached(h *Host, reason string) {
	switch {
	case s.Ending.IsStopping():
	case h.parent != nil:
		s.tree.retryFromLauncher(h, reason)
	case h.isExtraTask || h.isOptional:
		s.Print.Verbose("%s", reason)
		if !h.isExtraTask {
			s.Roster.unreached = append(s.Roster.unreached, facts.Unreached{Name: h.Name, Reason: reason})
		}
		h.progress = ""
		s.Roster.end(h)
		s.tree.startFailed()
		s.countOff()
	default:
		s.Ending.Fail(exit.Errorf(exit.Failure, "%s", reason), 0)
	}
}

// welcome lets a host begin, once it has its final parent.
func (s *startup) welcome(h *Host) {
	o := s.Options
	s.Queue.Send(&msg.Welcome{
		NamespacePrefix: s.Launcher.NamespacePrefix,
		Window:          s.Output.window,
		Silence:         o.LinkTimeout,
		Grace:           o.Grace,
		TempDir:         o.TempDir,
		Umask:           s.Launcher.Umask,
		Batch:           o.Batch != nil,
		Idle:            !h.IsPrimary(),
		Detach:          o.Starter != nil && o.Batch.BySession,
	}, h.Number)
	h.welcomed = true
	if !h.IsPrimary() {
		s.Roster.end(h)
	}
	s.countOff()
}

// countOff notes that one host is no longer awaited, and begins the work after the last.
func (s *startup) countOff() {
	s.Roster.awaited--
	if s.Roster.awaited == 0 && !s.isComplete && !s.Ending.IsStopping() {
		s.isComplete = true
		s.Queue.Add(ShowStatus{})
		if s.needs.Devices {
			s.findDevices()
		} else {
			s.beginWork()
		}
	}
}

// showProgress keeps a line about a slow start up to date.
func (s *startup) showProgress() {
	if s.isComplete || s.Ending.IsStopping() {
		return
	}
	ready := 0
	for _, h := range s.Roster.Hosts {
		if h.welcomed {
			ready++
		}
	}
	all := words.Count(ready+s.Roster.awaited, "host")
	s.Queue.Add(ShowStatus{Line: fmt.Sprintf("rankrun: %d of %s ready after %.0f s; waiting for %s",
		ready, all, s.Queue.Since(s.Began).Seconds(), words.List(s.Roster.starting()))})
	s.Queue.After(time.Second/2, progressDue{})
}
