package fleetstate

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds the interface of a fleet's work, and the kinds of work that start no rank.

// Work is what a fleet has been started for. Its methods run within a step, so they must not block.
type Work interface {
	// Begin is called once, when all hosts are ready. The work must end the fleet, through its Ending, when it is done.
	Begin()
	// Handle takes each Tick, and the events and messages that the fleet does not know. It reports whether it knew e.
	Handle(e step.Event) bool
	// HasRanks reports whether any rank has been launched.
	HasRanks() bool
	// IsBusy reports whether the launcher must not exit yet, although its hosts may have ended.
	IsBusy() bool
	// BeforeTerm is called on SIGTERM, before the hosts are told to stop.
	BeforeTerm()
	// BeforeStop is called just before each order to stop is sent to the hosts.
	BeforeStop()
	// PassInterrupt is called on SIGINT. It reports whether it has passed that on, so that it must not end the fleet.
	PassInterrupt() bool
	// AtTimeLimit must see to it that the fleet is interrupted.
	AtTimeLimit()
	// BeforeLastMessage may print warnings, after all output of the ranks.
	BeforeLastMessage()
}

// TimeLimitError returns the cause of a job that has reached --timeout. detail ends its sentence.
func (f *Fleet) TimeLimitError(detail string) *exit.Error {
	limit := words.Duration(f.Options.Timeout)
	return exit.Errorf(exit.Timeout, "ended the job at its time limit of %s%s", limit, detail)
}

// withoutRanks implements all of Work but Begin.
type withoutRanks struct{ fleet *Fleet }

func (withoutRanks) Handle(step.Event) bool { return false }
func (withoutRanks) HasRanks() bool         { return false }
func (withoutRanks) IsBusy() bool           { return false }
func (withoutRanks) PassInterrupt() bool    { return false }
func (withoutRanks) BeforeTerm()            {}
func (withoutRanks) BeforeStop()            {}
func (withoutRanks) BeforeLastMessage()     {}

func (w withoutRanks) AtTimeLimit() {
	w.fleet.Ending.Interrupt(w.fleet.TimeLimitError(", before its hosts were ready"))
}

// Cleaning is the Work of rankrun clean. It has nothing to order, because every agent removes the remains of dead jobs.
type Cleaning struct{ withoutRanks }

// NewCleaning returns a StateMachine that cleans all hosts, and its work.
func NewCleaning(options *HostOptions, launcher Launcher) (*StateMachine, *Cleaning) {
	c := &Cleaning{}
	return New(options, launcher, Needs{Hosts: AllHosts}, func(f *Fleet) Work {
		c.fleet = f
		return c
	}), c
}

// Begin implements Work.
func (c *Cleaning) Begin() { c.fleet.Ending.Finish(0, false) }

// Cleaned counts the dead jobs whose remains were removed from a host.
type Cleaned struct {
	Host string
	Jobs int
}

// Result lists the hosts that have finished.
func (c *Cleaning) Result() (hosts []Cleaned) {
	for _, h := range c.fleet.Roster.Hosts {
		if h.done != nil {
			hosts = append(hosts, Cleaned{Host: h.Name, Jobs: h.done.Cleaned})
		}
	}
	return hosts
}

// Planning is the Work of rankrun plan.
type Planning struct {
	withoutRanks
	plan *place.Plan
}

// NewPlanning returns a StateMachine that places the request's ranks and starts none, and its work.
func NewPlanning(options *HostOptions, launcher Launcher) (*StateMachine, *Planning) {
	p := &Planning{}
	return New(options, launcher, Needs{Hosts: HostsWithRanks, Cores: true, Devices: true}, func(f *Fleet) Work {
		p.fleet = f
		return p
	}), p
}

// Begin implements Work.
func (p *Planning) Begin() {
	plan, err := place.Place(p.fleet.Options.Request, p.fleet.Roster.Cluster(nil))
	if err != nil {
		p.fleet.Ending.Fail(exit.From(err, exit.Failure), 0)
		return
	}
	p.plan = plan
	p.fleet.Ending.Finish(0, plan.Claim != place.NoClaim)
}

// Result returns the plan, changed as the agents would change it to avoid the cores of other jobs. It returns nil if
// the fleet has failed, and may be called only once, after Exit.
func (p *Planning) Result() (*place.Plan, []place.Host) {
	if p.plan == nil || p.fleet.Ending.Status() != 0 {
		return nil, nil
	}
	hosts := p.fleet.Roster.ListedHosts()
	p.plan.Avoid(hosts, func(host int) idset.Set { return p.fleet.Roster.Hosts[host].done.Claimed })
	return p.plan, hosts
}

// Inspect has the driver run a procedure that asks the hosts questions. InspectionDone follows when it has returned.
type Inspect struct {
	step.IsEffect
	Agents    []Agent
	Unreached []facts.Unreached

	// These are set only if the inspection is made as for a job.
	Hosts   []facts.Host // for each of Agents: its name, its GPUs, and the ranks and CPUs that a job would have there
	Refusal string       // why the job's ranks could not be placed
}

// InspectionDone answers Inspect.
type InspectionDone struct{ step.IsEvent }

// inspecting is the Work of rankrun check, and of looking at another launcher's job.
type inspecting struct {
	withoutRanks
	asForJob   bool
	isUnderWay bool
}

// NewInspection returns a StateMachine whose work is one Inspect effect. With asForJob, the hosts are granted the cores
// that a job of the request would have.
func NewInspection(options *HostOptions, launcher Launcher, asForJob bool) *StateMachine {
	return New(options, launcher, Needs{Hosts: ReachableHosts, Cores: asForJob, Devices: asForJob},
		func(f *Fleet) Work {
			return &inspecting{withoutRanks: withoutRanks{f}, asForJob: asForJob}
		})
}

func (i *inspecting) Begin() {
	effect := Inspect{Agents: i.fleet.Roster.Agents(), Unreached: slices.Clone(i.fleet.Roster.unreached)}
	if i.asForJob {
		i.addPlacement(&effect)
	}
	i.isUnderWay = true
	i.fleet.Queue.Add(effect)
}

func (i *inspecting) addPlacement(effect *Inspect) {
	request, cluster := i.fleet.Options.Request, i.fleet.Roster.Cluster(nil)
	ranks := map[int]int{}
	if plan, err := place.Place(request, cluster); err == nil {
		for _, host := range plan.Hosts {
			ranks[host]++
		}
	} else if len(effect.Unreached) == 0 { // with hosts missing, a lack of slots is no finding of its own
		effect.Refusal = err.Error()
	}
	level := topo.Core
	if request.ThreadsAsCores {
		level = topo.Thread
	}
	for _, agent := range effect.Agents {
		machine := cluster.Hosts[agent.Host].Machine
		cores := len(machine.Holding(machine.Granted)[level])
		if machine.Quota > 0 {
			cores = min(cores, machine.Quota)
		}
		effect.Hosts = append(effect.Hosts, facts.Host{
			Name: agent.Name, Ranks: ranks[agent.Host], CPUs: machine.Granted, Cores: cores,
			GPUs: check.GPUsOf(machine),
		})
	}
}

func (i *inspecting) Handle(e step.Event) bool {
	if _, isDone := e.(InspectionDone); !isDone {
		return false
	}
	i.isUnderWay = false
	i.fleet.Ending.Finish(0, false)
	return true
}

// IsBusy keeps the launcher for the procedure even if no host could be reached, but not once the fleet has failed.
func (i *inspecting) IsBusy() bool { return i.isUnderWay && !i.fleet.Ending.IsStopping() }
