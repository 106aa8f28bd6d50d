package jobstate

import (
	"cmp"
	"slices"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file places ranks, and builds the messages that start them.

// launches places the first world, and tells the hosts to start each world.
type launches struct {
	shared
	stdio Stdio
	input *input
	watch *watch

	outputCheck *fleetstate.Wait
	torch       *msg.Torch
	hasWarned   bool // about some plan; a task farm would else repeat that for every spawn
}

// placeFirst places the ranks of the command line, and launches them once their output has somewhere to go.
func (l *launches) placeFirst() {
	plan, err := place.Place(l.Options.Request, l.worlds.cluster())
	if err != nil {
		l.Ending.Fail(exit.From(err, exit.Failure), 0)
		return
	}
	l.warnOfHostsWithoutCores(plan)
	if l.rankOptions.ShowPlan {
		l.Queue.Add(PrintPlan{Plan: plan, Hosts: l.Roster.ListedHosts()})
	}
	w := l.worlds.add(l.rankOptions.Programs, plan, cmp.Or(l.rankOptions.Universe, max(plan.Slots, len(plan.Hosts))))
	all := idset.Range(0, w.Size-1)
	unused := slices.IndexFunc(l.rankOptions.Wraps, func(wrap jobinfo.Wrap) bool { return wrap.Ranks[0].Lo >= w.Size })
	switch asked := l.rankOptions.Input; {
	case unused >= 0:
		const format = "--wrap names %s, but the job's ranks are %v"
		l.Ending.Fail(exit.Errorf(exit.Usage, format, words.Ranks(l.rankOptions.Wraps[unused].Ranks), all), 0)
	case len(asked) > 0 && len(l.stdinReaders()) == 0:
		l.Ending.Fail(exit.Errorf(exit.Usage, "--stdin names rank %v, but the job's ranks are %v", asked, all), 0)
	case l.stdio.HasOutputFiles:
		check := CheckOutputFiles{Source: l.source(l.Roster.Hosts[plan.Hosts[0]], w.ID)}
		l.outputCheck = l.Await(check, "the directory of the ranks' output files")
	default:
		l.findStore()
	}
}

func (l *launches) outputFilesChecked(err error) {
	l.outputCheck.End()
	if err != nil {
		l.Ending.Fail(exit.From(err, exit.Failure), 0)
	} else if !l.Ending.IsStopping() {
		l.findStore()
	}
}

// findStore launches the first world. Under --torch, it first finds out where its ranks can meet.
func (l *launches) findStore() {
	if !l.rankOptions.Torch {
		l.launchFirst()
		return
	}
	search := &storeSearch{shared: l.shared, done: func(torch *msg.Torch) {
		l.torch = torch
		l.worlds.hasUnrecordedRanks = true // A rank may fail before any host has seen PyTorch being loaded.
		l.launchFirst()
	}}
	search.begin()
}

// stdinReaders returns the ranks of the first world that read stdin.
func (l *launches) stdinReaders() idset.Set {
	return l.rankOptions.Input.Intersect(idset.Range(0, l.worlds.first().Size-1))
}

func (l *launches) launchFirst() {
	w, readers := l.worlds.first(), l.stdinReaders()
	isLocal := func(rank int) bool { return l.Roster.Hosts[w.plan.Hosts[rank]].IsLocal }
	localRanks := 0
	for rank := range w.Size {
		if isLocal(rank) {
			localRanks++
		}
	}
	if jobinfo.Debugged(l.rankOptions.Wraps) != nil {
		l.Print.Note("Ctrl-C goes to the debugger. To end the job, quit the debugger or press Ctrl-\\.")
	}
	l.Queue.Add(ReserveThreads{LocalRanks: localRanks})
	l.watch.watchWorld(w) // before the launch, so that whoever has seen a rank's output can find the job

	// One reader on the launcher's host can have the descriptor itself, unless that is a terminal.
	inherits := readers.Len() == 1 && isLocal(readers[0].Lo) && !l.stdio.StdinIsTerminal
	l.launch(w, readers, inherits)
	if len(readers) > 0 && !inherits {
		l.input.startForwarding(w, readers)
	}
}

// warnOfHostsWithoutCores names the hosts on which the scheduler has given the job no core, although it has elsewhere.
func (l *launches) warnOfHostsWithoutCores(plan *place.Plan) {
	hasCores := func(h *fleetstate.Host) bool { return h.TaskCPUs != nil }
	if l.Options.Starter == nil || !l.Options.Allocation.Bound && !slices.ContainsFunc(l.Roster.Hosts, hasCores) {
		return
	}
	var names []string
	for number := range idset.Of(plan.Hosts...).All() {
		if h := l.Roster.Hosts[number]; !hasCores(h) {
			names = append(names, h.Name)
		}
	}
	if advise := l.Options.Allocation.NoCoresAdvice; names != nil && advise != nil {
		l.Print.Note("%s", advise(words.List(names)))
	}
}

// launch sends each host its ranks of a world, and then the Launch. Hosts without ranks get a Launch too, since their
// ranks of other worlds may connect to this one.
func (l *launches) launch(w *world, readers idset.Set, inheritsStdin bool) {
	assignments := l.worlds.assign(w)
	l.warnOfPlan(w)
	networks := l.checkLaunch(w, assignments)
	cluster := l.worlds.cluster()

	var withoutRanks []int
	var groups []hostGroup
	groupOf := map[*topo.Machine]int{}
	for _, h := range l.Roster.Hosts {
		own := assignments[h.Number]
		if h.HasEnded() {
			continue
		}
		if len(own) == 0 {
			withoutRanks = append(withoutRanks, h.Number)
			continue
		}
		l.Queue.Send(&msg.Assignments{
			World: w.ID, Ranks: own, Oversubscribed: w.plan.Crowded[h.Number], Network: networks[h.Name],
		}, h.Number)
		machine := cluster.Hosts[h.Number].Machine
		l.logStart(h, own, machine)
		if !l.needsTopology(h, own, machine) {
			machine = nil
		}
		if _, exists := groupOf[machine]; !exists {
			groupOf[machine] = len(groups)
			groups = append(groups, hostGroup{machine: machine})
		}
		group := &groups[groupOf[machine]]
		group.hosts = append(group.hosts, h.Number)
	}

	l.Queue.Send(&msg.Launch{World: w.World}, withoutRanks...)
	launch := msg.Launch{
		World: w.World, Apps: w.programs, Input: readers, InputInherited: inheritsStdin, Terminal: l.stdio.Terminal,
		MergeStderr: l.rankOptions.MergeStderr, Recorder: l.rankOptions.Recorder, Tune: l.mayTune(),
		Verbose: l.Options.Verbose, GPUVisibility: l.rankOptions.GPUVisibility, Memory: l.rankOptions.Memory,
	}
	if w.ID == jobinfo.FirstWorld {
		launch.Wraps, launch.Profile, launch.Torch = l.rankOptions.Wraps, l.rankOptions.Profile, l.torch
	}
	for _, group := range groups {
		l.Queue.Send(l.withBinding(launch, group.machine, w.plan), group.hosts...)
	}
}

// A hostGroup is hosts that get the same Launch, which then crosses each link only once.
type hostGroup struct {
	machine *topo.Machine // nil if their ranks simply inherit their agent's CPUs
	hosts   []int
}

// needsTopology reports whether a host's agent has to bind its ranks or their memory, or to report their CPUs.
func (l *launches) needsTopology(h *fleetstate.Host, ranks []jobinfo.Assignment, machine *topo.Machine) bool {
	isBound := func(a jobinfo.Assignment) bool { return a.CPUs != nil }
	isConfined := machine != h.Hello.Topology // to other CPUs than its agent's
	hasMemoryPolicy := l.rankOptions.Memory.Mode != jobinfo.InheritedMemory
	return l.rankOptions.ReportBindings || isConfined || hasMemoryPolicy || slices.ContainsFunc(ranks, isBound)
}

func (l *launches) withBinding(launch msg.Launch, machine *topo.Machine, plan *place.Plan) *msg.Launch {
	if machine != nil {
		binding := l.Options.Request.Binding
		launch.Topology = machine
		launch.ReportBindings = l.rankOptions.ReportBindings
		launch.Claim = plan.Claim != place.NoClaim
		launch.Movable = plan.Claim == place.Movable
		launch.MustBind = (binding.Given || launch.Claim) && !binding.IfSupported
	}
	return &launch
}

func (l *launches) warnOfPlan(w *world) {
	if l.hasWarned {
		return
	}
	for _, warning := range w.plan.Warnings {
		l.Print.Note("%s", warning)
		l.hasWarned = true
	}
}

// mayTune reports whether ranks may be spared the search for fabrics and GPUs. Hosts without ranks count too, since
// ranks may be spawned there.
func (l *launches) mayTune() bool {
	if l.rankOptions.NoTune {
		return false
	}
	for _, h := range l.Roster.Hosts {
		if h.Hello != nil && h.Hello.Hardware != "" {
			l.Print.Verbose("ranks search for fabrics as usual, since %s has %s", h.Name, h.Hello.Hardware)
			return false
		}
	}
	return true
}

func (l *launches) logStart(h *fleetstate.Host, assignments []jobinfo.Assignment, machine *topo.Machine) {
	if !l.Options.Verbose {
		return
	}
	var ranks idset.Builder
	for _, a := range assignments {
		ranks.Add(a.Rank)
	}
	l.Print.Verbose("%s: starting %s on CPU %v", h.Name, words.Ranks(ranks.Set()), machine.Granted)
}
