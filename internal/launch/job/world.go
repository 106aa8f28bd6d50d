package job

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/wireup/pmi"
)

// A world is one MPI_COMM_WORLD of the job.
type world struct {
	jobinfo.World
	programs []jobinfo.App
	plan     *place.Plan
	hosts    []int               // by rank
	byHost   map[*host]idset.Set // made on first use
	record
}

func (j *job) world(id int) *world {
	if id < jobinfo.FirstWorld || id-jobinfo.FirstWorld >= len(j.worlds) {
		return nil
	}
	return j.worlds[id-jobinfo.FirstWorld]
}

// worldEnded frees spawned worlds, so that a task farm does not grow without bound. The latest
// few are kept, since a rank may still ask for the address of a child whose message it has yet to read.
func (j *job) worldEnded(w *world) {
	const kept = 64
	if w.ID == jobinfo.FirstWorld {
		return
	}
	j.endedWorlds = append(j.endedWorlds, w.ID)
	if len(j.endedWorlds) > kept {
		id := j.endedWorlds[0]
		j.endedWorlds, j.worlds[id-jobinfo.FirstWorld] = j.endedWorlds[1:], nil
		j.hub.Broadcast(&msg.Forget{World: id})
	}
}

func (j *job) hostOf(rank jobinfo.Proc) (int, bool) {
	w := j.world(rank.World)
	if w == nil || rank.Rank < 0 || rank.Rank >= w.Size {
		return 0, false
	}
	return w.hosts[rank.Rank], true
}

// launchFirst starts the ranks of the command line, once all agents are there.
func (j *job) launchFirst() {
	if j.Visitor != nil {
		go j.visit()
		return
	}
	if len(j.Programs) == 0 && !j.PlanOnly {
		j.stop(&msg.Stop{Finished: true})
		return
	}
	plan, err := place.Place(j.Request, j.cluster())
	if err != nil {
		j.fail(exit.From(err, exit.Failure), 0)
		return
	}
	if j.PlanOnly {
		j.plan = plan
		j.stop(&msg.Stop{Finished: true, ListClaims: plan.Claim != place.NoClaim})
		return
	}
	j.warnOfUngranted(plan)
	if j.ShowPlan {
		j.console.Print(report.PlanText(plan, j.namedHosts()))
	}
	w := j.addWorld(j.Programs, plan, max(plan.Slots, len(plan.Hosts)))
	readers := j.Input.Intersect(idset.Range(0, w.Size-1))
	if len(readers) == 0 && len(j.Input) > 0 {
		j.fail(exit.Errorf(exit.Usage, "--stdin names rank %v, but the job's ranks are %v", j.Input, idset.Range(0, w.Size-1)), 0)
		return
	}
	if !j.Format.HasFiles() {
		j.startFirst(w, readers)
		return
	}
	origin := j.origin(j.hosts[w.hosts[0]], jobinfo.Proc{World: w.ID}, jobinfo.Stdout)
	go func() {
		err := j.console.Check(origin)
		j.within(func() {
			if err != nil {
				j.fail(exit.From(err, exit.Failure), 0)
			} else if !j.stopping {
				j.startFirst(w, readers)
			}
		})
	}()
}

// startFirst launches the first world, whose output is known to have somewhere to go.
func (j *job) startFirst(w *world, readers idset.Set) {
	inherited := readers.Len() == 1 && j.hosts[w.hosts[readers[0].Lo]].local && !isTerminal(0)
	local := 0
	for _, number := range w.hosts {
		if j.hosts[number].local {
			local++
		}
	}
	proc.ReserveThreads(local)
	j.beginWatch(w)
	j.launch(w, readers, inherited)
	if len(readers) > 0 && !inherited {
		j.forwardInput(w, readers)
	}
}

// warnOfUngranted names the hosts on which Grid Engine has given the job no core, although it has elsewhere.
func (j *job) warnOfUngranted(plan *place.Plan) {
	if j.Starter == nil || !j.Allocation.Bound && !slices.ContainsFunc(j.hosts, func(h *host) bool { return h.drawn != nil }) {
		return
	}
	var names []string
	for number := range idset.Of(plan.Hosts...).All() {
		if h := j.hosts[number]; h.drawn == nil {
			names = append(names, h.name)
		}
	}
	if names != nil {
		j.note("Grid Engine had too few free cores for -binding on %s, so ranks there may share cores with other jobs\n"+
			"Ask for fewer cores with -binding, or for hosts of your own. A further rankrun of this job holds cores too.", words.List(names))
	}
}

func (j *job) addWorld(programs []jobinfo.App, plan *place.Plan, universe int) *world {
	renumbered, numbers := make([]int, len(plan.Hosts)), map[int]int{}
	for rank, host := range plan.Hosts {
		if _, seen := numbers[host]; !seen {
			numbers[host] = len(numbers)
		}
		renumbered[rank] = numbers[host]
	}
	w := &world{programs: programs, plan: plan, hosts: plan.Hosts, World: jobinfo.World{
		ID: jobinfo.FirstWorld + len(j.worlds), Size: len(plan.Hosts), Universe: universe, Hosts: len(numbers),
		AppSizes: plan.AppSizes, Mapping: pmi.Mapping(renumbered),
	}}
	w.ended = make([]bool, w.Size)
	j.worlds = append(j.worlds, w)
	return w
}

// launch tells every host of a world, since ranks anywhere may connect to it.
func (j *job) launch(w *world, readers idset.Set, inherited bool) {
	seats := make([][]jobinfo.Assignment, len(j.hosts))
	rank := 0
	for app, size := range w.AppSizes {
		for range size {
			h := j.hosts[w.hosts[rank]]
			seats[h.number] = append(seats[h.number], jobinfo.Assignment{Rank: rank, App: app, LocalRank: len(seats[h.number]), NodeRank: h.started, CPUs: w.plan.CPUs[rank]})
			h.started++
			h.live++
			rank++
		}
	}
	j.live += w.Size
	for _, warning := range w.plan.Warnings {
		if !j.Quiet && (w.ID == jobinfo.FirstWorld || !j.warnedOfCPUs) {
			j.say("%s", warning)
		}
	}
	j.warnedOfCPUs = j.warnedOfCPUs || len(w.plan.Warnings) > 0
	networks := j.checkLaunch(w, seats)
	var idle []int
	alike, hosts := map[*topo.Machine][]int{}, j.cluster().Hosts
	for _, h := range j.hosts {
		switch own, machine := seats[h.number], hosts[h.number].Machine; {
		case h.over:
		case len(own) == 0:
			idle = append(idle, h.number)
		default:
			j.hub.Send(&msg.Assignments{World: w.ID, Ranks: own, Oversubscribed: w.plan.Crowded[h.number], Network: networks[h.name]}, h.number)
			j.describe(h, own, machine)
			if !j.ReportBindings && machine == h.hello.Topology && !slices.ContainsFunc(own, func(s jobinfo.Assignment) bool { return s.CPUs != nil }) {
				machine = nil // the ranks inherit their agent's mask
			}
			alike[machine] = append(alike[machine], h.number)
		}
	}
	j.hub.Send(&msg.Launch{World: w.World}, idle...)
	launch := msg.Launch{
		World: w.World, Apps: w.programs, Input: readers, InputInherited: inherited, Terminal: j.terminal(), MergeStderr: j.MergeStderr,
		Recorder: j.Recorder, Tune: j.mayTune(), Verbose: j.Verbose,
	}
	for machine, numbers := range alike {
		j.hub.Send(j.withBinding(launch, machine, w.plan), numbers...)
	}
}

// mayTune also heeds hosts without ranks, since some may be spawned there.
func (j *job) mayTune() bool {
	if j.HomeHangs { // the libraries' parameter files cannot be read
		return false
	}
	for _, h := range j.hosts {
		if !j.NoTune && h.hello != nil && h.hello.Hardware != "" {
			j.tell("ranks search for fabrics as usual, since %s has %s", h.name, h.hello.Hardware)
			return false
		}
	}
	return !j.NoTune
}

func (j *job) withBinding(launch msg.Launch, machine *topo.Machine, plan *place.Plan) *msg.Launch {
	if machine != nil {
		launch.Topology, launch.ReportBindings = machine, j.ReportBindings
		launch.Claim, launch.Movable = plan.Claim != place.NoClaim, plan.Claim == place.Movable
		launch.MustBind = (j.Request.Binding.Given || launch.Claim) && !j.Request.Binding.IfSupported
	}
	return &launch
}

func (j *job) describe(h *host, seats []jobinfo.Assignment, machine *topo.Machine) {
	if j.Verbose {
		var ranks []int
		for _, seat := range seats {
			ranks = append(ranks, seat.Rank)
		}
		j.say("%s: starting %s on CPU %v", h.name, words.Ranks(idset.Of(ranks...)), machine.Granted)
	}
}

// terminal returns the size of the screen that ranks' stdout goes to, or nil.
func (j *job) terminal() *jobinfo.Terminal {
	size, err := unix.IoctlGetWinsize(1, unix.TIOCGWINSZ)
	if err != nil || j.Format.Redirected() {
		return nil
	}
	return &jobinfo.Terminal{Rows: size.Row, Columns: size.Col}
}

func isTerminal(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}
