package job

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/launch/agent"
	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// The tree grows as hosts arrive. Where a host can start others, it starts its
// own children. Elsewhere the first host starts them all, and tells those that
// it has no room for to call a host that has.

// A node is a host's place in the tree.
type node struct {
	parent   *host // nil for the job
	children []*host
	depth    int
	stage    string
	moving   bool // to its parent, from the job
	welcomed bool
	doubted  bool // its silence has been reported
}

// A delegation is what is known of hosts' power to start one another.
type delegation int

const (
	untried delegation = iota
	onTrial            // by one start, so that a site sees one failed login and not hundreds
	works
	fails
)

// A layout is the tree while it grows.
type layout struct {
	way        msg.LaunchMethod
	waiting    []*host // not yet started
	homeless   []*host // the job's children that are to move
	relays     []*host // those with room, the nearest to the job first
	started    int     // hosts that the job has started, less those that failed
	kept       int     // and that stay its children
	moving     int
	delegation delegation
	moved      bool // some host has
	rooted     bool // hosts cannot call each other, so none moves
}

func (j *job) startHosts() {
	j.enrol()
	hosts := j.needed()
	j.active, j.awaited, j.window = len(hosts), len(hosts), windowFor(len(hosts))
	j.unreturned = make([]int, len(j.hosts))
	if j.FlatStart || j.Starter != nil && !j.Batch.Delegates || slices.ContainsFunc(hosts, func(h *host) bool { return h.login.User != "" }) {
		j.delegation = fails
	}
	j.waiting = slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return h.local })
	if i := slices.IndexFunc(hosts, func(h *host) bool { return h.local }); i >= 0 {
		j.startLocal(hosts[i])
	}
	j.grow()
}

func (j *job) startLocal(h *host) {
	hello, err := (*msg.Hello)(nil), j.starter.StartAgent(h.number)
	if err == nil {
		hello, err = agent.DescribeHost(len(j.hosts) > 1)
	}
	if err != nil {
		j.fail(exit.Errorf(exit.Failure, "cannot start on %s: %v", h.name, err), 0)
		return
	}
	if j.Batch != nil && j.Batch.BySession && !hasTerminal() {
		_, _ = syscall.Setsid() // to outlive the agent and sweep; a group's leader cannot, and then the next job does
	}
	if j.Starter != nil && j.Allocation.Stepless && len(j.waiting) == 0 {
		// Short jobs are spared the cost.
		j.after(250*time.Millisecond, func() {
			j.addSpare(h)
			j.grow()
		})
	}
	j.greet(h, hello)
}

func hasTerminal() bool {
	tty, err := os.Open("/dev/tty")
	return err == nil && tty.Close() == nil
}

// findWay runs before the first start of another host.
func (j *job) findWay() (err error) {
	j.way = msg.LaunchMethod{Command: j.Starter, Timeout: j.Shell.Timeout, Listen: msg.ListenConfig{Key: dial.NewKey(), Ports: j.Ports}}
	j.way.Self, _ = os.Executable() // with no path, rankrun is sent
	began := time.Now()
	j.after(time.Second, func() { j.showProgress(began) })
	if j.Starter == nil {
		j.way.Command, err = j.Shell.Find()
		return err
	}
	j.way.Scheduler = j.Batch.Name
	finders := []func() (string, error){os.UserHomeDir, hung.Getwd}
	if j.HomeHangs {
		slices.Reverse(finders)
	}
	for _, find := range finders {
		if directory, err := find(); err == nil && !slices.Contains(j.way.Directories, directory) {
			j.way.Directories = append(j.way.Directories, directory)
		}
	}
	return nil
}

// grow starts and moves as many hosts as there are parents for.
func (j *job) grow() {
	if j.stopping {
		return
	}
	j.rehouse()
	if len(j.waiting) == 0 {
		return
	}
	if j.way.Command == nil {
		if err := j.findWay(); err != nil {
			j.fail(exit.From(err, exit.Failure), 0)
			return
		}
	}
	if j.delegation == fails {
		j.start(nil, len(j.waiting))
	}
	j.start(nil, j.Fanout-j.started)
	for len(j.waiting) > 0 && j.delegation != onTrial && j.freeRelay() != nil {
		count := j.Fanout - len(j.relays[0].children)
		if j.delegation == untried {
			count, j.delegation = 1, onTrial
		}
		j.start(j.relays[0], count)
	}
}

// start has parent start up to count of the hosts that wait.
func (j *job) start(parent *host, count int) {
	if count = min(count, len(j.waiting)); count > 0 {
		hosts := j.waiting[:count]
		j.waiting = j.waiting[count:]
		j.order(parent, j.startOrder(parent, hosts))
	}
}

func (j *job) startOrder(parent *host, hosts []*host) *msg.Start {
	const loginPatience = 5 * time.Second // after which the first host tries
	m := &msg.Start{Method: j.way}
	for _, h := range hosts {
		h.adopt(parent)
		m.Targets = append(m.Targets, j.Allocation.Target(h.number, h.login))
	}
	if parent == nil {
		j.started += len(hosts)
	} else if j.Starter == nil {
		m.Method.Timeout = min(m.Method.Timeout, loginPatience)
	}
	return m
}

// order sends m to a node of the tree.
func (j *job) order(node *host, m msg.Message) {
	if node == nil {
		j.starter.Handle(m)
	} else {
		j.hub.Send(m, node.number)
	}
}

// adopt gives h to parent.
func (h *host) adopt(parent *host) {
	if h.parent != nil {
		h.parent.children = slices.DeleteFunc(h.parent.children, func(child *host) bool { return child == h })
	}
	if h.parent, h.depth = parent, 0; parent != nil {
		parent.children, h.depth = append(parent.children, h), parent.depth+1
	}
}

// freeRelay returns the first of the relays, once that is one with room, or nil.
func (j *job) freeRelay() *host {
	for ; len(j.relays) > 0; j.relays = j.relays[1:] {
		if len(j.relays[0].children) < j.Fanout {
			return j.relays[0]
		}
	}
	return nil
}

// notReached takes a start that has failed.
func (j *job) notReached(h *host, reason string) {
	switch {
	case j.stopping:
	case h.parent != nil:
		j.tell("%s cannot start %s, so the first host does\n%s", h.parent.name, h.name, reason)
		if j.delegation == onTrial {
			j.delegation = fails
		}
		j.order(nil, j.startOrder(nil, []*host{h}))
	case h.spare || h.idle:
		j.tell("%s", reason)
		if !h.spare {
			j.unreached = append(j.unreached, facts.Unreached{Name: h.name, Reason: reason})
		}
		j.retire(h)
		h.stage = ""
		j.started--
		j.arrive()
	default:
		j.fail(exit.Errorf(exit.Failure, "%s", reason), 0)
	}
}

// house finds the lasting place of a host that has said Hello.
func (j *job) house(h *host) {
	switch {
	case h.local:
		j.welcome(h)
	case h.parent != nil:
		if j.delegation == onTrial {
			j.delegation = works
		}
		j.settle(h)
	default:
		j.homeless = append(j.homeless, h)
	}
}

func (j *job) rehouse() {
	for len(j.homeless) > 0 && !j.stopping {
		h, relay := j.homeless[0], j.freeRelay()
		stays := j.kept < j.Fanout || j.rooted
		if !stays && relay == nil && j.moving > 0 {
			return
		}
		if j.homeless = j.homeless[1:]; stays || relay == nil {
			j.kept++
			j.settle(h)
			continue
		}
		j.moving++
		h.adopt(relay)
		h.moving = true
		j.order(relay, &msg.Invite{Host: h.number, Listen: j.way.Listen})
	}
}

// endMove takes the outcome of a move.
func (j *job) endMove(h *host, moved bool) {
	j.moving--
	if h.moving, j.moved = false, j.moved || moved; !moved {
		j.tell("%s cannot call %s, so it keeps its link to the first host", h.name, h.parent.name)
		j.rooted = !j.moved
		j.kept++
		h.adopt(nil)
	}
	j.settle(h)
}

func (j *job) settle(h *host) {
	if j.stopping {
		return
	}
	if h.parent != nil {
		j.tell("%s: linked through %s", h.name, h.parent.name)
	}
	at, _ := slices.BinarySearchFunc(j.relays, h.depth+1, func(relay *host, depth int) int { return relay.depth - depth })
	j.relays = slices.Insert(j.relays, at, h)
	j.welcome(h)
}

// tend takes the messages that concern the tree, which a guard sends even when its agent is over. It reports whether e was one.
func (j *job) tend(e event) bool {
	switch m := e.message.(type) {
	case *msg.Hello:
		j.greet(j.hosts[e.host], m)
	case *msg.StartProgress:
		j.hosts[m.Host].stage = m.Stage
		j.tell("%s: %s", j.hosts[m.Host].name, m.Stage)
	case *msg.NotReached:
		j.notReached(j.hosts[m.Host], m.Reason)
	case *msg.Invited:
		if len(m.Addresses) == 0 {
			j.endMove(j.hosts[m.Host], false)
		} else {
			j.hub.Send(&msg.Move{Key: j.way.Listen.Key, Addresses: m.Addresses}, m.Host)
		}
	case *msg.Adopted:
		if h := j.hosts[m.Host]; h.moving {
			j.endMove(h, true)
		}
	case *msg.MoveFailed:
		if h := j.hosts[e.host]; h.moving {
			j.endMove(h, false)
		}
	case *msg.Silent:
		j.quiet(j.reporter(e), m)
	case *msg.Lost:
		j.linkEnded(j.reporter(e), m)
	case *msg.AgentStopping:
		j.lose(j.hosts[e.host], m.Reason)
	case *msg.Signal:
		j.receive(m.Signal, source{j.hosts[e.host], m.Guard})
	default:
		return false
	}
	j.grow()
	return true
}

func (j *job) reporter(e event) *host {
	if e.host == msg.Root {
		return nil
	}
	return j.hosts[e.host]
}
