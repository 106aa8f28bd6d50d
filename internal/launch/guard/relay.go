package guard

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/link/dial"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/wireup/kvs"
)

// This file passes frames through a guard, and watches the link to its parent.

// A Relay is a node of the tree. It passes frames between its parent and its
// children, of which its host's agent is one, and joins their fences.
type Relay struct {
	host    int
	hub     *tree.Hub
	starter tree.Starter
	codec   *msg.Codec
	ended   chan struct{}
	end     func()

	mu          sync.Mutex // guards the fields of this group
	parent      tree.Peer
	isDirect    bool          // the link is one TCP connection, so the kernel can say whether the parent is reachable
	linkTimeout time.Duration // how long the parent may be unreachable; 0 for no limit
	isSuspended bool          // the launcher has said that it is about to be stopped
	fences      *kvs.FenceMerger

	starterMu sync.Mutex // held during each call of the starter
}

// NewRelay returns the node of a host, with the Starter that newStarter makes for its Hub.
func NewRelay(host int, parent tree.Peer, newStarter func(*tree.Hub) tree.Starter) *Relay {
	r := &Relay{
		host: host, codec: msg.NewCodec(), ended: make(chan struct{}),
		parent: parent, linkTimeout: time.Minute, fences: kvs.NewFenceMerger(),
	}
	r.end = sync.OnceFunc(func() { close(r.ended) })
	r.hub = tree.NewHub(host, r.passUp)
	r.starter = newStarter(r.hub)
	return r
}

// Report sends m to the launcher.
func (r *Relay) Report(m msg.Message) { r.hub.Report(m) }

// Serve returns once the parent has gone, and so has all that was started here.
func (r *Relay) Serve() {
	// An agent that is cut off needs its grace period, and then the time for its kills.
	const releaseTimeout = 15 * time.Second
	go r.readParent()
	r.watchParent()
	r.starterMu.Lock() // It is never unlocked, so nothing more is started.
	r.starter.Release(releaseTimeout)
}

func (r *Relay) uplink() tree.Peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.parent
}

// passUp sends a child's frame to the parent. Fences are held back until the whole subtree has entered them.
func (r *Relay) passUp(f tree.Frame) {
	if _, isFence := r.codec.Kind(f.Body).(*msg.FenceIn); !isFence {
		r.uplink().Post(f)
		return
	}
	m, err := f.Decode(r.codec)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil { // The launcher reports the bad frame.
		r.parent.Post(f)
	} else if joined := r.fences.Add(f.Host, m.(*msg.FenceIn)); joined != nil {
		r.parent.Post(tree.Frame{Host: r.host, Body: r.codec.Append(nil, joined)})
	}
}

// readParent handles the frames from the parent until its link ends.
func (r *Relay) readParent() {
	defer r.end()
	for {
		f, err := r.uplink().Next()
		if err == nil {
			err = r.passDown(f)
		}
		if err != nil {
			return
		}
	}
}

// concerns reports whether this node must decode a frame from the launcher.
func (r *Relay) concerns(f tree.Frame) bool {
	switch r.codec.Kind(f.Body).(type) {
	case *msg.Assignments, *msg.Forget:
		return true
	case *msg.Heartbeat, *msg.Start, *msg.Invite, *msg.Drop, *msg.GiveUp, *msg.Move,
		*msg.Welcome, *msg.Suspend, *msg.Signal:
		return f.IsFor(r.host)
	}
	return false
}

// passDown acts on a frame from the parent, and routes it on unless it is an order for this node.
func (r *Relay) passDown(f tree.Frame) error {
	if !r.concerns(f) {
		r.hub.Route(f)
		return nil
	}
	m, err := f.Decode(r.codec)
	switch m := m.(type) {
	case nil:
	case *msg.Start, *msg.Invite, *msg.Drop:
		r.starterMu.Lock()
		defer r.starterMu.Unlock()
		r.starter.Handle(m)
	case *msg.GiveUp:
		go r.giveUp()
	case *msg.Move:
		r.move(m)
	case *msg.Heartbeat:
		r.note(m)
	case *msg.Welcome:
		r.note(m)
		r.startAgent(m)
		r.hub.Route(f)
	default:
		r.note(m)
		r.hub.Route(f)
	}
	return err
}

// note keeps what a message to the hosts means for the relay itself.
func (r *Relay) note(m msg.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m := m.(type) {
	case *msg.Assignments:
		r.fences.Assign(m)
	case *msg.Forget:
		r.fences.Forget(m.World)
	case *msg.Heartbeat:
		r.isDirect = m.Direct
	case *msg.Welcome:
		r.linkTimeout = m.Silence
	case *msg.Suspend:
		r.isSuspended = true
	case *msg.Signal:
		r.isSuspended = false
	}
}

func (r *Relay) startAgent(m *msg.Welcome) {
	if m.Idle {
		return
	}
	r.starterMu.Lock()
	defer r.starterMu.Unlock()
	if err := r.starter.StartAgent(r.host); err != nil {
		r.Report(&msg.Lost{Host: r.host, Reason: fmt.Sprint("its agent could not be started: ", err)})
	} else if m.Detach {
		_, _ = syscall.Setsid() // It fails in a group leader, and the next job then sweeps.
	}
}

// giveUp kills the agent, and says what it was blocked on. The agent may be unable to say so itself.
func (r *Relay) giveUp() {
	paths := hung.PathsBelow()
	r.Report(&msg.GaveUp{Paths: paths})
	r.starter.Handle(&msg.Drop{Host: r.host})
}

// move connects to the new parent that the launcher has chosen. No frame is under way on the old link at that time, and
// its far end closes it.
func (r *Relay) move(m *msg.Move) {
	const connectTimeout = 3 * time.Second
	ctx := tree.NewIdleTimeout(context.Background(), connectTimeout)
	defer ctx.Stop()
	conn, _, err := dial.Connect(ctx, m.Key, m.Addresses, remote.MoveToken(r.host))
	if err != nil {
		r.Report(&msg.MoveFailed{})
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.parent = remote.PeerOf(conn, nil)
}

// watchParent sends heartbeats until the link to the parent has closed, or has been cut for too long.
func (r *Relay) watchParent() {
	var silence tree.Silence
	ticks := time.Tick(tree.HeartbeatInterval)
	for {
		select {
		case <-r.ended:
			return
		case <-ticks:
		}
		r.hub.Heartbeat()
		r.Report(&msg.Heartbeat{})
		r.mu.Lock()
		parent, limit, suspended := r.parent, r.linkTimeout, r.isSuspended
		if !r.isDirect {
			parent.IsReachable = func() bool { return suspended }
		}
		r.mu.Unlock()
		silence.Tick(parent)
		if limit > 0 && silence.Unreachable >= limit {
			reason := fmt.Sprintf("its agent heard nothing from rankrun for %s, which is the --link-timeout",
				words.Duration(limit))
			r.Report(&msg.AgentStopping{Reason: reason})
			return
		}
	}
}
