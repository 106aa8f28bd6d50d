package job

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A host is one name that the job starts a guard or an agent for.
type host struct {
	number int
	name   string
	login  hostlist.Host
	local  bool
	hello  *msg.Hello
	twin   *host     // it only relays, or holds cores: this one's agent serves the machine
	spare  bool      // a further task on its twin, without which the job goes on
	drawn  idset.Set // the CPUs that Grid Engine has given its tasks
	done   *msg.Done
	over   bool // nothing more will come from its agent
	node

	emptied   bool     // its processes have ended after a scheduler's TERM
	abandoned bool     // the job has given up on it
	blockedOn []string // the files that its processes were then blocked on

	slots         int  // that the job's lists give it, where they count them
	idle          bool // it gets no rank unless one is spawned, so the job can do without it
	live, started int  // ranks
}

// A roster is the hosts of a job.
type roster struct {
	hosts     []*host
	byLogin   map[hostlist.Host]*host
	machines  map[string]*host
	shapes    []*topo.Machine // hosts that are alike share one
	here      *alloc.LocalHost
	unknown   *topo.Machine     // stands for that of a host which has not said Hello
	unreached []facts.Unreached // why idle hosts could not be started
	active    int               // hosts that are not over
	awaited   int               // hosts that have not been welcomed
}

func loginKey(login hostlist.Host) hostlist.Host {
	login.Name = login.Key()
	return login
}

// enrol makes a host for each login. The names of the launcher's own host share one.
func (j *job) enrol() {
	j.here, j.byLogin, j.machines = alloc.NewLocalHost(), map[hostlist.Host]*host{}, map[string]*host{}
	j.unknown = topo.Single()
	var local *host
	for _, list := range j.Lists() {
		for _, entry := range list.Entries {
			if h := j.byLogin[loginKey(entry.Host)]; h != nil {
				h.slots += max(1, entry.Slots)
				continue
			}
			h := &host{number: len(j.hosts), name: entry.Name, login: entry.Host, local: j.isLocal(entry.Host)}
			switch {
			case h.local && local != nil:
				h = local
			case h.local:
				h.name, local = j.here.Hostname, h
				fallthrough
			default:
				j.hosts = append(j.hosts, h)
			}
			h.slots += max(1, entry.Slots)
			j.byLogin[loginKey(entry.Host)] = h
		}
	}
}

// isLocal reports whether the ranks of a host may be this process's own descendants.
func (j *job) isLocal(login hostlist.Host) bool {
	if j.Starter != nil && j.Allocation.Has(login) && j.Allocation.Outside {
		return false
	}
	return j.Allocation.IsSelf(login) || j.here.Is(login)
}

// needed returns the hosts to start. Hydra contacts only those that get a
// rank, and its lists say which do without asking them. So does an allocation,
// but there the others are tried too, for ranks that are spawned.
func (j *job) needed() []*host {
	if j.Visitor != nil {
		for _, h := range j.hosts {
			h.idle = true
		}
	}
	lists := j.Lists()
	wraps := !slices.ContainsFunc(lists, func(l *hostlist.List) bool { return !j.Request.Wraps(l) })
	bySlots := j.Starter != nil && j.Request.Mapping.Pattern == (place.Mapping{}).Pattern && j.Request.LAMA == nil
	if !wraps && !bySlots || len(j.Programs) == 0 && !j.PlanOnly || slices.ContainsFunc(lists, (*hostlist.List).CountsCores) {
		return j.hosts
	}
	unbound := j.Request
	unbound.Policy = place.Policy{Mapping: place.Mapping{NoLocal: unbound.Mapping.NoLocal}}
	plan, err := place.Place(unbound, j.cluster())
	if err != nil {
		return j.hosts
	}
	for _, h := range j.hosts {
		h.idle = true
	}
	var hosts []*host
	for _, number := range plan.Hosts {
		if h := j.hosts[number]; h.idle {
			h.idle, hosts = false, append(hosts, h)
		}
	}
	if !wraps {
		return j.hosts
	}
	for _, h := range j.hosts {
		h.over = h.idle
	}
	return hosts
}

// greet takes a host's Hello.
func (j *job) greet(h *host, hello *msg.Hello) {
	if j.stopping {
		return
	}
	if j.Narrow != nil {
		narrowed, err := j.Narrow(h.name, hello.Topology)
		if err != nil {
			j.fail(exit.From(err, exit.Usage), 0)
			return
		}
		hello.Topology = narrowed
	}
	if found := (hostlist.Host{Name: hello.Hostname}); j.Starter != nil && j.Allocation.Doubtful && !h.local && found.Short() != h.login.Short() {
		j.fail(exit.Errorf(exit.Failure, "the task for %s has started on %s, because PBS_NODEFILE is not the file that PBS wrote\n"+
			"Leave that variable as it is, and pick hosts with --hostfile.", h.name, found.Name), 0)
		return
	}
	h.hello, hello.Topology = hello, j.share(hello.Topology)
	if h.twin == nil {
		h.twin = j.machines[hello.Machine]
	}
	drawn := alloc.TaskCPUs(hello.Topology, hello.Binding)
	if h.twin != nil {
		h.twin.drawn = h.twin.drawn.Union(drawn)
	} else {
		j.machines[hello.Machine], h.drawn = h, drawn
		j.drawCores(h)
	}
	j.house(h)
}

// share returns an earlier host's machine if it is like m.
func (j *job) share(m *topo.Machine) *topo.Machine {
	const most = 32
	if i := slices.IndexFunc(j.shapes, func(known *topo.Machine) bool { return reflect.DeepEqual(known, m) }); i >= 0 {
		return j.shapes[i]
	}
	j.shapes = append(j.shapes[max(0, len(j.shapes)+1-most):], m)
	return m
}

// drawCores has Grid Engine start further tasks on h, since it grants cores to tasks and not to slots.
func (j *job) drawCores(h *host) {
	if j.Starter == nil || !j.Checks && (h.idle || len(j.Programs) == 0 && !j.PlanOnly) {
		return
	}
	for range j.Allocation.ExtraTasks(h.login, h.slots, h.hello.Topology, h.drawn) {
		j.addSpare(h)
	}
}

// addSpare queues a further task on h.
func (j *job) addSpare(h *host) {
	spare := &host{number: len(j.hosts), name: h.name, login: h.login, twin: h, spare: true, over: true}
	j.hosts, j.waiting = append(j.hosts, spare), append(j.waiting, spare)
	j.awaited++
}

// welcome lets a host begin, once it has its place in the tree.
func (j *job) welcome(h *host) {
	m := &msg.Welcome{
		NamespacePrefix: j.family, Window: j.window, Silence: j.LinkTimeout, Grace: j.Grace, TempDir: j.TempDir, Umask: j.umask,
		Batch: j.Batch != nil, Idle: h.twin != nil, Detach: j.Starter != nil && j.Batch.BySession,
	}
	j.hub.Send(m, h.number)
	if h.welcomed = true; m.Idle {
		j.retire(h)
	}
	j.arrive()
}

// arrive counts off a host that was awaited.
func (j *job) arrive() {
	if j.awaited--; j.awaited == 0 && !j.stopping && len(j.worlds) == 0 {
		j.console.Status("")
		j.launchFirst()
	}
}

func (j *job) retire(h *host) {
	if !h.over {
		h.over = true
		j.active--
		for id := range j.open {
			j.answered(h, id, nil)
		}
	}
}

// cluster describes the hosts as they are now.
func (j *job) cluster() place.Cluster {
	hosts := make([]place.Host, len(j.hosts))
	for i, h := range j.hosts {
		if hosts[i] = (place.Host{Name: h.name, Busy: h.live, Local: h.local, Machine: j.unknown}); h.hello != nil {
			hosts[i].Machine = h.hello.Topology
			j.Allocation.Confine(&hosts[i], h.login, h.drawn)
		}
	}
	return place.Cluster{Hosts: hosts, Index: func(login hostlist.Host) int {
		if h := j.find(login); h != nil {
			return h.number
		}
		if h := j.findByName(login); h != nil { // as a rankfile may call it
			return h.number
		}
		return -1
	}}
}

// namedHosts is the cluster's hosts without the spare tasks, which come last.
func (j *job) namedHosts() []place.Host {
	hosts := j.cluster().Hosts
	if i := slices.IndexFunc(j.hosts, func(h *host) bool { return h.spare }); i >= 0 {
		return hosts[:i]
	}
	return hosts
}

// find returns the host that serves a login, or nil.
func (j *job) find(login hostlist.Host) *host {
	h := cmp.Or(j.byLogin[loginKey(login)], j.byLogin[loginKey(j.Allocation.Spelling(login))])
	if h != nil && h.twin != nil {
		return h.twin
	}
	return h
}
