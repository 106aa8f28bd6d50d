// Package fleet starts agents on a set of hosts, asks them questions, and stops them. It starts no rank. Its functions
// serve rankrun plan, check and clean, and looks at other launchers' jobs. Package job adds ranks to it.
//
// All decisions are made by the state machine in package fleetstate. This package is its Driver: it turns links,
// signals and timers into events, and carries out the effects. It may touch anything: child processes, the network,
// files, and the process's own signals, stdout and stderr.
//
// A Driver takes over the process's signals and children, so a process may run only one fleet. Each function prints
// why it has failed, and returns the exit status.
package fleet

import (
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/hostcheck"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// A Config says which hosts to start, and how.
type Config struct {
	fleetstate.HostOptions
	Shell     remote.Shell
	Ports     idset.Set // on which hosts may listen; nil for any
	HomeHangs bool

	EarlyAgent *remote.EarlyAgent // may be nil

	NewStarter func(*tree.Hub) tree.Starter // stands in for real hosts in a simulation; nil otherwise
}

// StartEarlyAgent starts this host's agent before a job's Config is known, and so gives the job its id.
func StartEarlyAgent() *remote.EarlyAgent { return remote.StartEarlyAgent(newJobID()) }

// Clean removes the remains of dead jobs from the hosts.
func Clean(config *Config) (hosts []fleetstate.Cleaned, status int) {
	d := NewDriver(config, console.Format{})
	machine, cleaning := fleetstate.NewCleaning(&config.HostOptions, d.Launcher())
	status = d.Run(machine, inspection{})
	return cleaning.Result(), status
}

// Plan places the request's ranks on the real hosts. The plan is nil if that has failed.
func Plan(config *Config) (plan *place.Plan, hosts []place.Host, status int) {
	d := NewDriver(config, console.Format{})
	machine, planning := fleetstate.NewPlanning(&config.HostOptions, d.Launcher())
	status = d.Run(machine, inspection{})
	plan, hosts = planning.Result()
	return plan, hosts, status
}

// Check examines the hosts, and the network between them, as the ranks of apps would find them.
func Check(config *Config, apps []jobinfo.App) (cluster *facts.Cluster, status int) {
	return inspect(config, true, func(d *Driver, hosts fleetstate.Inspect) *facts.Cluster {
		progress := newProgress(d.console, config.Quiet)
		defer progress.end()
		return hostcheck.Thorough(d.Ask, hosts, apps, progress.show)
	})
}

// Visit calls look while agents run on the hosts that could be reached, and returns its result.
func Visit[T any](config *Config, look func(Hosts) T) (result T, status int) {
	return inspect(config, false, func(d *Driver, hosts fleetstate.Inspect) T {
		return look(Hosts{ask: d.Ask, agents: hosts.Agents, unreached: hosts.Unreached})
	})
}

// inspect runs a procedure on a goroutine of its own. If the fleet fails, it does not wait for the result.
func inspect[T any](
	config *Config, asForJob bool, procedure func(*Driver, fleetstate.Inspect) T,
) (result T, status int) {
	d := NewDriver(config, console.Format{})
	results := make(chan T, 1)
	machine := fleetstate.NewInspection(&config.HostOptions, d.Launcher(), asForJob)
	status = d.Run(machine, inspection{start: func(hosts fleetstate.Inspect) {
		d.Go(func() step.Event {
			results <- procedure(d, hosts)
			return fleetstate.InspectionDone{}
		})
	}})
	if status == 0 {
		result = <-results
	}
	return result, status
}

// inspection is the Executor of the kinds of work that start no rank. Their only effect is Inspect.
type inspection struct{ start func(fleetstate.Inspect) }

func (i inspection) Execute(effect step.Effect) { i.start(effect.(fleetstate.Inspect)) }
func (inspection) Close()                       {}
