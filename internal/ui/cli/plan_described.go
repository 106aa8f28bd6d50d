package cli

import (
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/launch/agent/rankenv"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/logic/visible"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

// This file builds a cluster from --topology and --cpus, so that plan contacts no host and looks no name up.

// describedHosts makes the hosts of one job from their descriptions.
type describedHosts struct {
	options    *cmdline.Options
	spec       *job.Spec
	thisHost   *alloc.LocalHost
	launchHost hostlist.Host // where the job would be started, and so what "localhost" means

	numbers  map[string]int // by a host's key: its index in the cluster
	machines map[machineKey]*topo.Machine
	granted  map[*topo.Machine]*topo.Machine // the results of withGrantedGPUs for other hosts
}

// A machineKey is the description of a host. Hosts that are described alike share a Machine, which keeps a plan for
// thousands of them cheap.
type machineKey struct{ topology, cpus string }

func newDescribedHosts(o *cmdline.Options, spec *job.Spec) *describedHosts {
	d := &describedHosts{
		options:  o,
		spec:     spec,
		thisHost: alloc.NewLocalHost(),
		numbers:  map[string]int{},
		machines: map[machineKey]*topo.Machine{},
		granted:  map[*topo.Machine]*topo.Machine{},
	}
	d.launchHost = d.chooseLaunchHost()
	return d
}

// named returns the hosts that --topology and --cpus name.
func (d *describedHosts) named() (hosts []hostlist.Host) {
	for _, v := range slices.Concat(d.options.Plan.Topologies, d.options.Plan.CPUs) {
		if v.Host != "" {
			hosts = append(hosts, hostlist.Host{Name: v.Host})
		}
	}
	return hosts
}

// chooseLaunchHost prefers this host, if it is in the allocation or is described. Otherwise a batch script runs on the
// first host of its allocation, and a job that names no host runs on the first that is described.
func (d *describedHosts) chooseLaunchHost() hostlist.Host {
	var candidates []hostlist.Host
	if usesAllocation := d.spec.Request.MoreSlots != nil; usesAllocation {
		for _, entry := range d.spec.Allocation.Hosts.Entries {
			candidates = append(candidates, entry.Host)
		}
	}
	namesNoHost := d.spec.Request.Apps[0].Hosts.Source == ""
	for _, host := range d.named() {
		if namesNoHost || d.thisHost.IsCalled(host) {
			candidates = append(candidates, host)
		}
	}
	if candidates == nil {
		return hostlist.Host{Name: d.thisHost.Hostname}
	}
	return candidates[max(0, slices.IndexFunc(candidates, d.thisHost.IsCalled))]
}

// canonical returns the same name for all names of one host.
func (d *describedHosts) canonical(host hostlist.Host) hostlist.Host {
	host = d.spec.Allocation.Spelling(host)
	if host.Key() == "localhost" || d.thisHost.IsCalled(host) && d.thisHost.IsCalled(d.launchHost) {
		return d.launchHost
	}
	return host
}

// index returns a host's number in the cluster, or -1.
func (d *describedHosts) index(host hostlist.Host) int {
	if number, known := d.numbers[d.canonical(host).Key()]; known {
		return number
	}
	return -1
}

// cluster returns the hosts of the job's request, each once.
func (d *describedHosts) cluster() (place.Cluster, error) {
	var hosts []place.Host
	for _, list := range d.spec.Lists() {
		for _, entry := range list.Entries {
			if d.index(entry.Host) >= 0 {
				continue
			}
			host, err := d.describe(entry.Host)
			if err != nil {
				return place.Cluster{}, err
			}
			d.numbers[d.canonical(entry.Host).Key()] = len(hosts)
			hosts = append(hosts, host)
		}
	}
	return place.Cluster{Hosts: hosts, Index: d.index}, nil
}

// unused returns the hosts that are described and are not in the cluster, once that has been built.
func (d *describedHosts) unused() (names []string) {
	for _, host := range d.named() {
		if d.index(host) < 0 {
			names = append(names, host.Name)
		}
	}
	return slices.Compact(names)
}

// describe returns a host with the CPUs that the job would have there.
func (d *describedHosts) describe(listed hostlist.Host) (place.Host, error) {
	name := d.canonical(listed)
	machine, err := d.machineOf(name.Name)
	if err != nil {
		return place.Host{}, err
	}
	isLocal := name.Key() == d.launchHost.Key()
	host := place.Host{Name: name.Name, Machine: d.withGrantedGPUs(machine, isLocal), Local: isLocal}
	var taskCPUs idset.Set
	if host.Local {
		taskCPUs = alloc.TaskCPUs(machine, alloc.Binding(d.options.Process.Getenv))
	}
	d.spec.Allocation.Confine(&host, listed, taskCPUs)
	return host, nil
}

// withGrantedGPUs applies variables such as CUDA_VISIBLE_DEVICES. The launcher's own hold only on its host.
func (d *describedHosts) withGrantedGPUs(machine *topo.Machine, isLocal bool) *topo.Machine {
	grant := func(agentEnv []string) *topo.Machine {
		env := rankenv.Inherited(agentEnv, "", d.spec.GPUVariables)
		return machine.With(visible.Grant(machine.Devices, env).Devices)
	}
	if isLocal {
		return grant(d.spec.GPUVariables.Env)
	}
	if d.granted[machine] == nil {
		d.granted[machine] = grant(nil)
	}
	return d.granted[machine]
}

func (d *describedHosts) machineOf(host string) (machine *topo.Machine, err error) {
	options := d.options.Plan
	topology, found := options.Topologies.For(host)
	if !found {
		return nil, fmt.Errorf(
			"no --topology describes %s; add --topology %[1]s=FILE, or one with no host for all the rest", host)
	}
	whole := machineKey{topology: topology}
	if d.machines[whole] == nil {
		if d.machines[whole], err = readMachine(topology); err != nil {
			return nil, err
		}
	}
	cpus, _ := options.CPUs.For(host)
	restricted := machineKey{topology, cpus}
	if d.machines[restricted] == nil {
		d.machines[restricted], err = options.ApplyCPUs(host, d.machines[whole])
	}
	return d.machines[restricted], err
}
