package fleetstate

import (
	"cmp"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file decides which node starts each host, and which relays for it.

// A treeBuilder arranges the hosts in a tree of links, in which no node has more than fanout children.
//
// Where hosts can start one another, each starts its own children. Elsewhere the launcher starts all hosts, and tells
// those that it has no room for to move: to connect to a host that has room. If hosts cannot connect to one another
// either, all stay the launcher's children.
type treeBuilder struct {
	*Fleet
	welcome func(*Host) // called when a host has its final parent
	fanout  int

	method     *msg.LaunchMethod // nil until the driver has found it
	methodWait *Wait             // nil until the method has been asked for
	delegation delegation

	waiting    []*Host // not yet started
	unassigned []*Host // started by the launcher and arrived, but without a final parent
	relays     []*Host // that may have room for children, the nearest to the launcher first

	started       int // hosts that the launcher has started, less those that failed
	kept          int // those of them that stay its children
	moving        int
	someHaveMoved bool
	movesFail     bool // the first move has failed, so no other is tried
}

// A delegation is what is known about whether hosts can start one another.
type delegation int

const (
	delegationUntried delegation = iota
	delegationOnTrial            // by one start only, so that a site sees one failed login and not hundreds
	delegationWorks
	delegationFails
)

func newTreeBuilder(f *Fleet, welcome func(*Host)) *treeBuilder {
	t := &treeBuilder{Fleet: f, welcome: welcome, fanout: cmp.Or(f.Options.Fanout, defaultFanout(f))}
	o := f.Options
	namesUser := slices.ContainsFunc(f.Roster.Hosts, func(h *Host) bool { return !h.ended && h.login.User != "" })
	if o.FlatStart || o.Starter != nil && !o.Batch.Delegates || namesUser {
		t.delegation = delegationFails
	}
	return t
}

// defaultFanout spares a job of a few dozen hosts the tree, in which a host starts only after its parent has, or
// connects twice. That is not done where a scheduler's starter programs would all count against the first host's
// limits.
func defaultFanout(f *Fleet) int {
	const inTree, maxWithoutTree = 16, 64
	if len(f.Roster.Hosts) > maxWithoutTree || f.Options.Starter != nil && f.Options.Batch.Delegates {
		return inTree
	}
	return maxWithoutTree
}

// add queues a host, to be started by grow.
func (t *treeBuilder) add(h *Host) { t.waiting = append(t.waiting, h) }

// grow starts and moves as many hosts as there are parents for.
func (t *treeBuilder) grow() {
	t.assignParents()
	if t.Ending.IsStopping() || len(t.waiting) == 0 {
		return
	}
	if t.method == nil {
		t.askForMethod()
		return
	}
	if t.delegation == delegationFails {
		t.startWaiting(nil, len(t.waiting))
	}
	t.startWaiting(nil, t.fanout-t.started)
	for len(t.waiting) > 0 && t.delegation != delegationOnTrial {
		relay := t.relayWithRoom()
		if relay == nil {
			return
		}
		count := t.fanout - len(relay.children)
		if t.delegation == delegationUntried {
			t.delegation = delegationOnTrial
			count = 1
		}
		t.startWaiting(relay, count)
	}
}

func (t *treeBuilder) askForMethod() {
	if t.methodWait == nil {
		t.methodWait = t.Await(FindLaunchMethod{}, "the directories on PATH, in its search for the remote shell")
		t.Queue.After(time.Second, progressDue{})
	}
}

func (t *treeBuilder) methodFound(e LaunchMethodFound) {
	t.methodWait.End()
	if e.Err != nil {
		t.Ending.Fail(exit.From(e.Err, exit.Failure), 0)
		return
	}
	t.method = &e.Method
}

// startWaiting has parent start up to count of the hosts that wait.
func (t *treeBuilder) startWaiting(parent *Host, count int) {
	count = min(count, len(t.waiting))
	if count > 0 {
		t.start(parent, t.waiting[:count])
		t.waiting = t.waiting[count:]
	}
}

// start has parent start some hosts. A nil parent is the launcher.
func (t *treeBuilder) start(parent *Host, hosts []*Host) {
	const delegatedLoginTimeout = 5 * time.Second // short, because the launcher tries next
	order := &msg.Start{Method: *t.method}
	for _, h := range hosts {
		h.setParent(parent)
		order.Targets = append(order.Targets, t.Options.Allocation.Target(h.Number, h.login))
	}
	if parent == nil {
		t.started += len(hosts)
	} else if t.Options.Starter == nil {
		order.Method.Timeout = min(order.Method.Timeout, delegatedLoginTimeout)
	}
	t.orderNode(parent, order)
}

// retryFromLauncher starts a host that its parent could not.
func (t *treeBuilder) retryFromLauncher(h *Host, reason string) {
	t.Print.Verbose("%s cannot start %s, so the first host does\n%s", h.parent.Name, h.Name, reason)
	if t.delegation == delegationOnTrial {
		t.delegation = delegationFails
	}
	t.start(nil, []*Host{h})
}

// startFailed frees the room of a host that the launcher could not start.
func (t *treeBuilder) startFailed() { t.started-- }

// arrived takes a host that has said Hello.
func (t *treeBuilder) arrived(h *Host) {
	if h.parent == nil {
		t.unassigned = append(t.unassigned, h)
		return
	}
	if t.delegation == delegationOnTrial {
		t.delegation = delegationWorks
	}
	t.confirmParent(h)
}

// relayWithRoom returns the relay nearest to the launcher that has room for a child, or nil.
func (t *treeBuilder) relayWithRoom() *Host {
	for ; len(t.relays) > 0; t.relays = t.relays[1:] {
		if len(t.relays[0].children) < t.fanout {
			return t.relays[0]
		}
	}
	return nil
}

// assignParents keeps each unassigned host as the launcher's child while there is room, and else moves it.
func (t *treeBuilder) assignParents() {
	for len(t.unassigned) > 0 && !t.Ending.IsStopping() {
		h, relay := t.unassigned[0], t.relayWithRoom()
		stays := t.kept < t.fanout || t.movesFail
		if !stays && relay == nil && t.moving > 0 {
			return // a host that is moving will have room soon
		}
		t.unassigned = t.unassigned[1:]
		if stays || relay == nil {
			t.kept++
			t.confirmParent(h)
			continue
		}
		t.moving++
		h.isMoving = true
		h.setParent(relay)
		t.orderNode(relay, &msg.Invite{Host: h.Number, Listen: t.method.Listen})
	}
}

// invited tells a host where its new parent listens.
func (t *treeBuilder) invited(h *Host, m *msg.Invited) {
	if len(m.Addresses) == 0 {
		t.moveEnded(h, false)
		return
	}
	t.Queue.Send(&msg.Move{Key: t.method.Listen.Key, Addresses: m.Addresses}, h.Number)
}

// moveEnded takes the outcome of a move. It ignores a host that was not moving, since every new link is announced.
func (t *treeBuilder) moveEnded(h *Host, hasMoved bool) {
	if !h.isMoving {
		return
	}
	h.isMoving = false
	t.moving--
	if hasMoved {
		t.someHaveMoved = true
	} else {
		t.Print.Verbose("%s cannot call %s, so it keeps its link to the first host", h.Name, h.parent.Name)
		t.movesFail = !t.someHaveMoved
		t.kept++
		h.setParent(nil)
	}
	t.confirmParent(h)
}

// confirmParent makes a host's present parent final, so that the host may take children of its own.
func (t *treeBuilder) confirmParent(h *Host) {
	if t.Ending.IsStopping() {
		return
	}
	if h.parent != nil {
		t.Print.Verbose("%s: linked through %s", h.Name, h.parent.Name)
	}
	compareDepth := func(relay *Host, depth int) int { return relay.depth - depth }
	afterEqualDepth, _ := slices.BinarySearchFunc(t.relays, h.depth+1, compareDepth)
	t.relays = slices.Insert(t.relays, afterEqualDepth, h)
	t.welcome(h)
}
