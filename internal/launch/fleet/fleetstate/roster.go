package fleetstate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file turns host lists into the fleet's hosts.

// A Roster is the list of a fleet's hosts. It finds them by name, and describes them for placement.
type Roster struct {
	Hosts []*Host // by number; extra tasks come last

	options    *HostOptions
	localNames map[hostlist.Host]bool
	byLogin    map[hostlist.Host]*Host
	unreached  []facts.Unreached // the optional hosts that could not be started
	active     int               // hosts that have not ended
	awaited    int               // hosts that are to be started, and have not been welcomed
	onEnd      func(*Host)
}

func newRoster(options *HostOptions, launcher Launcher, needs Needs, onEnd func(*Host)) *Roster {
	r := &Roster{
		options: options, localNames: map[hostlist.Host]bool{}, byLogin: map[hostlist.Host]*Host{}, onEnd: onEnd,
	}
	r.AddLocalNames(launcher.LocalNames)
	r.addListedHosts(launcher.Hostname)
	switch needs.Hosts {
	case HostsWithRanks:
		r.markHostsWithoutRanks(needs.Spares)
	case ReachableHosts:
		for _, h := range r.Hosts {
			h.isOptional = true
		}
	case AllHosts:
	}
	for _, h := range r.Hosts {
		if !h.ended {
			r.active++
			r.awaited++
		}
	}
	return r
}

// AddLocalNames notes further names that mean the launcher's host.
func (r *Roster) AddLocalNames(names map[hostlist.Host]bool) {
	for name, isLocal := range names {
		r.localNames[name] = isLocal
	}
}

// loginKey is the same for all spellings of a login that differ only in case.
func loginKey(login hostlist.Host) hostlist.Host {
	login.Name = login.Key()
	return login
}

// addListedHosts makes a Host for each login. All names of the launcher's own host share one.
func (r *Roster) addListedHosts(hostname string) {
	var local *Host
	for _, list := range r.options.Lists() {
		for _, entry := range list.Entries {
			h := r.byLogin[loginKey(entry.Host)]
			switch {
			case h != nil:
			case !r.isLocal(entry.Host):
				h = r.add(&Host{Name: entry.Name, login: entry.Host})
			case local == nil:
				local = r.add(&Host{Name: hostname, login: entry.Host, IsLocal: true})
				h = local
			default:
				h = local
			}
			h.slots += max(1, entry.Slots)
			r.byLogin[loginKey(entry.Host)] = h
		}
	}
}

func (r *Roster) add(h *Host) *Host {
	h.Number = len(r.Hosts)
	r.Hosts = append(r.Hosts, h)
	return h
}

// isLocal reports whether the ranks of a host may be the launcher's own descendants.
func (r *Roster) isLocal(login hostlist.Host) bool {
	return !r.options.needsTask(login) && (r.options.Allocation.IsSelf(login) || r.localNames[login])
}

// markHostsWithoutRanks finds the hosts that get no rank, where the slots in the lists tell that before any host has
// been asked. In Hydra's lists such hosts are not started at all, as under Hydra, unless spares are wanted. Otherwise,
// and in a scheduler's allocation, they are optional, and serve only ranks that are spawned.
func (r *Roster) markHostsWithoutRanks(wantsSpares bool) {
	request, lists := r.options.Request, r.options.Lists()
	followsHydra := !slices.ContainsFunc(lists, func(l *hostlist.List) bool { return !request.Wraps(l) })
	fillsSlots := r.options.Starter != nil && request.Mapping.Pattern == place.Unmapped && request.LAMA == nil
	// Ranks that get GPUs go where those are, which is not known yet.
	if !followsHydra && !fillsSlots || request.UsesGPUs() || slices.ContainsFunc(lists, (*hostlist.List).CountsCores) {
		return
	}
	request.Policy = place.Policy{Mapping: place.Mapping{NoLocal: request.Mapping.NoLocal}} // no binding
	plan, err := place.Place(request, r.Cluster(nil))
	if err != nil { // the real placement will report it
		return
	}
	hasRanks := make([]bool, len(r.Hosts))
	for _, number := range plan.Hosts {
		hasRanks[number] = true
	}
	for _, h := range r.Hosts {
		h.isOptional = !hasRanks[h.Number]
		h.ended = h.isOptional && followsHydra && !wantsSpares
	}
}

// sender returns the host with a number, or nil for the launcher.
func (r *Roster) sender(number int) *Host {
	if number == msg.Root {
		return nil
	}
	return r.Hosts[number]
}

// end notes that nothing more will come from a host's agent.
func (r *Roster) end(h *Host) {
	if !h.ended {
		h.ended = true
		r.active--
		r.onEnd(h)
	}
}

// starting names the hosts whose start is under way, each with its stage.
func (r *Roster) starting() (names []string) {
	for _, h := range r.Hosts {
		if !h.welcomed && h.progress != "" {
			names = append(names, fmt.Sprintf("%s (%s)", h.Name, h.progress))
		}
	}
	return names
}

// Cluster describes the hosts for placement. busy has the number of ranks that run on each, and may be nil.
// The result refers to the Roster, so it must be used within the present step.
func (r *Roster) Cluster(busy map[int]int) place.Cluster {
	unknown := topo.Single() // stands for the machine of a host that has not said Hello
	hosts := make([]place.Host, len(r.Hosts))
	for i, h := range r.Hosts {
		hosts[i] = place.Host{Name: h.Name, Busy: busy[i], Local: h.IsLocal, Machine: unknown}
		if h.Hello != nil {
			hosts[i].Machine = h.Hello.Topology
			r.options.Allocation.Confine(&hosts[i], h.login, h.TaskCPUs)
		}
	}
	return place.Cluster{Hosts: hosts, Index: r.index}
}

func (r *Roster) index(login hostlist.Host) int {
	if h := r.Find(login); h != nil {
		return h.Number
	}
	if h := r.FindRunning(login); h != nil { // a rankfile may use another name than the host lists
		return h.Number
	}
	return -1
}

// ListedHosts returns the hosts of Cluster, without the extra tasks.
func (r *Roster) ListedHosts() []place.Host {
	hosts := r.Cluster(nil).Hosts
	if first := slices.IndexFunc(r.Hosts, func(h *Host) bool { return h.isExtraTask }); first >= 0 {
		return hosts[:first]
	}
	return hosts
}

// Find returns the primary host of a login in the host lists, or nil.
func (r *Roster) Find(login hostlist.Host) *Host {
	h := cmp.Or(r.byLogin[loginKey(login)], r.byLogin[loginKey(r.options.Allocation.Spelling(login))])
	if h != nil && h.primary != nil {
		return h.primary
	}
	return h
}

// FindRunning returns the running host that a name means, or nil. It may be the user's name for it, or its own.
func (r *Roster) FindRunning(login hostlist.Host) *Host {
	if h := r.Find(login); h != nil && !h.ended {
		return h
	}
	for _, h := range r.Hosts {
		if h.ended || h.Hello == nil {
			continue
		}
		isNamed := strings.EqualFold(h.Hello.Hostname, login.Name) || h.login.Key() == login.Key()
		if isNamed || h.IsLocal && r.localNames[login] {
			return h
		}
	}
	return nil
}

// An Agent names a running agent, for use outside the StateMachine.
type Agent struct {
	Host     int
	Name     string // the user's name for its host
	Hostname string // the host's own
}

// Agents returns those that are there to be asked.
func (r *Roster) Agents() (agents []Agent) {
	for _, h := range r.Hosts {
		if h.hasAgent() {
			agents = append(agents, Agent{Host: h.Number, Name: h.Name, Hostname: h.Hello.Hostname})
		}
	}
	return agents
}
