package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// A hostValue is "[HOST=]VALUE". With no host it holds for all others.
type hostValue struct{ host, value string }

func splitHostValue(text string) hostValue {
	host, value, found := strings.Cut(text, "=")
	if _, err := hostlist.ParseOption(host); !found || err != nil || strings.Contains(host, " ") {
		return hostValue{value: text}
	}
	return hostValue{host, value}
}

// lookUp returns the last value for host, or else the last for all.
func lookUp(values []hostValue, host string) (value string, ok bool) {
	for _, v := range slices.Backward(values) {
		if strings.EqualFold(v.host, host) {
			return v.value, true
		}
		if v.host == "" && !ok {
			value, ok = v.value, true
		}
	}
	return value, ok
}

func parseCPUs(text string) (idset.Set, error) {
	cpus, err := idset.Parse(text)
	if err == nil && len(cpus) == 0 {
		err = fmt.Errorf("%q names no CPU; write a list such as 0-3,8", text)
	}
	return cpus, err
}

// narrow applies --cpus to the machine of a host.
func (c *command) narrow(host string, machine *topo.Machine) (*topo.Machine, error) {
	list, ok := lookUp(c.cpus, host)
	if !ok {
		return machine, nil
	}
	cpus, _ := parseCPUs(list) // its option has checked it
	narrowed := machine.Grant(cpus)
	if len(narrowed.Granted) == 0 {
		return nil, fmt.Errorf("--cpus %s grants none of the machine's CPUs, which are %v; name some of those", strings.TrimPrefix(host+"="+list, "="), machine.Granted)
	}
	return narrowed, nil
}

// readMachine takes a file's name, or a synthetic description in its place.
func readMachine(source string) (*topo.Machine, error) {
	text := source
	if _, err := os.Stat(source); err == nil || !strings.Contains(source, ":") || strings.Contains(source, "/") {
		if text, err = textfile.Read("topology", source); err != nil {
			return nil, err
		}
	}
	machine, err := topo.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the topology %.200s: %w", source, err)
	}
	return machine, nil
}

// isDescribed reports whether the hosts are those of --topology, which are neither contacted nor looked up.
func (c *command) isDescribed() bool { return len(c.topologies) > 0 }

// describedCluster returns the hosts of the request. Those that are described alike share a Machine.
func (c *command) describedCluster() (place.Cluster, error) {
	here := alloc.NewLocalHost()
	local := c.launchHost(here)
	nameOf := func(host hostlist.Host) hostlist.Host {
		if host = c.spec.Allocation.Spelling(host); host.Key() == "localhost" || here.IsCalled(host) && here.IsCalled(local) {
			return local
		}
		return host
	}
	numbers, machines := map[string]int{}, map[[2]string]*topo.Machine{}
	var hosts []place.Host
	for _, list := range c.spec.Lists() {
		for _, entry := range list.Entries {
			host := nameOf(entry.Host)
			if _, seen := numbers[host.Key()]; seen {
				continue
			}
			machine, err := c.describe(host.Name, machines)
			if err != nil {
				return place.Cluster{}, err
			}
			described, drawn := place.Host{Name: host.Name, Machine: machine, Local: host.Key() == local.Key()}, idset.Set(nil)
			if described.Local {
				drawn = alloc.TaskCPUs(machine, alloc.Binding(c.get))
			}
			c.spec.Allocation.Confine(&described, entry.Host, drawn)
			numbers[host.Key()], hosts = len(hosts), append(hosts, described)
		}
	}
	var unused []string
	for _, v := range slices.Concat(c.topologies, c.cpus) {
		if _, used := numbers[nameOf(hostlist.Host{Name: v.host}).Key()]; v.host != "" && !used {
			unused = append(unused, v.host)
		}
	}
	if unused != nil {
		c.note("--topology or --cpus describes " + words.List(slices.Compact(unused)) + ", which the job does not name among its hosts")
	}
	return place.Cluster{Hosts: hosts, Index: func(host hostlist.Host) int {
		if number, known := numbers[nameOf(host).Key()]; known {
			return number
		}
		return -1
	}}, nil
}

// launchHost returns the host on which a described job would be started. A
// batch script runs on the first of its allocation. A job that names no host runs on the first that is described.
func (c *command) launchHost(here *alloc.LocalHost) hostlist.Host {
	var named []hostlist.Host
	if c.spec.Request.MoreSlots != nil {
		for _, entry := range c.spec.Allocation.Hosts.Entries {
			named = append(named, entry.Host)
		}
	}
	for _, v := range slices.Concat(c.topologies, c.cpus) {
		if host := (hostlist.Host{Name: v.host}); v.host != "" && (c.spec.Request.Apps[0].Hosts.Source == "" || here.IsCalled(host)) {
			named = append(named, host)
		}
	}
	if named == nil {
		return hostlist.Host{Name: here.Hostname}
	}
	return named[max(0, slices.IndexFunc(named, here.IsCalled))]
}

// describe returns a host's machine. known holds those of earlier hosts, by topology and CPUs.
func (c *command) describe(host string, known map[[2]string]*topo.Machine) (machine *topo.Machine, err error) {
	source, ok := lookUp(c.topologies, host)
	if !ok {
		return nil, fmt.Errorf("no --topology describes %s; add --topology %[1]s=FILE, or one with no host for all the rest", host)
	}
	cpus, _ := lookUp(c.cpus, host)
	whole, own := [2]string{source}, [2]string{source, cpus}
	if known[whole] == nil {
		if known[whole], err = readMachine(source); err != nil {
			return nil, err
		}
	}
	if known[own] == nil {
		known[own], err = c.narrow(host, known[whole])
	}
	return known[own], err
}
