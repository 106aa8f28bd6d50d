package cli

import (
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/fleet"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds the calls by which a subcommand starts processes on hosts, except those of package find.

// A launcher starts agents on the hosts of a Spec, has them do one thing, and stops them. If a method returns an
// exit status that is not 0, the reason has been printed.
type launcher interface {
	// startEarly starts the agent that a job is likely to need on this host. It may return nil.
	startEarly() *remote.EarlyAgent
	// run runs a job.
	run(spec *job.Spec) (status int)
	// plan returns where the job's ranks would go, or a nil plan. restrict changes what each host is taken to grant.
	plan(spec *job.Spec, restrict restriction) (plan *place.Plan, hosts []place.Host, status int)
	// check examines the hosts and the network that the job would use.
	check(spec *job.Spec) (cluster *facts.Cluster, status int)
	// clean removes what dead jobs have left on the hosts.
	clean(spec *job.Spec) (hosts []fleetstate.Cleaned, status int)
}

// A restriction returns a host's machine with fewer CPUs granted.
type restriction func(host string, machine *topo.Machine) (*topo.Machine, error)

type realLauncher struct{}

func (realLauncher) startEarly() *remote.EarlyAgent { return fleet.StartEarlyAgent() }

func (realLauncher) run(spec *job.Spec) int { return job.Run(spec) }

func (realLauncher) plan(spec *job.Spec, restrict restriction) (*place.Plan, []place.Host, int) {
	spec.Narrow = restrict
	return fleet.Plan(&spec.Config)
}

func (realLauncher) check(spec *job.Spec) (*facts.Cluster, int) {
	return fleet.Check(&spec.Config, spec.Programs)
}

func (realLauncher) clean(spec *job.Spec) ([]fleetstate.Cleaned, int) {
	return fleet.Clean(&spec.Config)
}
