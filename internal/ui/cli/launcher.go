package cli

import (
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file holds every call by which a subcommand starts processes on hosts.

// A launcher starts agents on the hosts of a Spec, has them do one thing, and stops them. Each method returns an
// exit status. If that is not 0, the reason has been printed.
type launcher interface {
	// run runs a job.
	run(spec *job.Spec) (status int)
	// plan returns where the job's ranks would go, or a nil plan. restrict changes what each host is taken to grant.
	plan(spec *job.Spec, restrict restriction) (plan *place.Plan, hosts []place.Host, status int)
	// check examines the hosts and the network that the job would use.
	check(spec *job.Spec) (cluster *facts.Cluster, status int)
	// clean removes what dead jobs have left on the hosts.
	clean(spec *job.Spec) (swept []job.Swept, status int)
	// visit calls visitor while the agents are running.
	visit(spec *job.Spec, visitor func(job.Visit)) (status int)
}

// A restriction returns a host's machine with fewer CPUs granted.
type restriction func(host string, machine *topo.Machine) (*topo.Machine, error)

type realLauncher struct{}

func (realLauncher) run(spec *job.Spec) int { return job.Run(spec).Status }

func (realLauncher) plan(spec *job.Spec, restrict restriction) (*place.Plan, []place.Host, int) {
	spec.Programs = nil
	spec.PlanOnly = true
	spec.Narrow = restrict
	result := job.Run(spec)
	return result.Plan, result.Hosts, result.Status
}

func (realLauncher) check(spec *job.Spec) (cluster *facts.Cluster, status int) {
	programs := spec.Programs
	spec.Programs = nil
	spec.Checks = true
	spec.Visitor = func(v job.Visit) { cluster = v.Check(programs) }
	status = job.Run(spec).Status
	return cluster, status
}

// clean runs a job of no ranks, since every agent sweeps its host when it starts.
func (realLauncher) clean(spec *job.Spec) ([]job.Swept, int) {
	result := job.Run(spec)
	return result.Swept, result.Status
}

func (realLauncher) visit(spec *job.Spec, visitor func(job.Visit)) int {
	spec.Visitor = visitor
	return job.Run(spec).Status
}
