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

// A Relay is a node of the tree. It passes frames between its parent and its
// children, of which its host's agent is one, and joins their fences.
type Relay struct {
	host    int
	hub     *tree.Hub
	starter tree.Starter
	codec   *msg.Codec
	ended   chan struct{}
	end     func()

	mu        sync.Mutex
	parent    tree.Peer
	direct    bool          // the parent's kernel can be asked whether the link holds
	limit     time.Duration // on being out of reach; 0 for none
	suspended bool          // the job has said that it stops
	joiner    *kvs.FenceMerger

	ordering sync.Mutex // held while the starter takes an order
}

// NewRelay returns the node of a host, with the Starter that newStarter makes for its Hub.
func NewRelay(host int, parent tree.Peer, newStarter func(*tree.Hub) tree.Starter) *Relay {
	r := &Relay{host: host, parent: parent, limit: time.Minute, codec: msg.NewCodec(), joiner: kvs.NewFenceMerger(), ended: make(chan struct{})}
	r.end = sync.OnceFunc(func() { close(r.ended) })
	r.hub = tree.NewHub(host, r.passUp)
	r.starter = newStarter(r.hub)
	return r
}

// Report sends m to the job.
func (r *Relay) Report(m msg.Message) { r.hub.Report(m) }

// Serve returns once the parent has gone, and so has all that was started here.
func (r *Relay) Serve() {
	// An agent that is cut off needs its grace period, and then the time for its kills.
	const patience = 15 * time.Second
	go r.listen()
	r.watch()
	r.ordering.Lock() // for good
	r.starter.Release(patience)
}

func (r *Relay) uplink() tree.Peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.parent
}

func (r *Relay) passUp(f tree.Frame) {
	if _, isFence := r.codec.Kind(f.Body).(*msg.FenceIn); !isFence {
		r.uplink().Post(f)
		return
	}
	m, err := f.Decode(r.codec)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil { // the job says so
		r.parent.Post(f)
	} else if joined := r.joiner.Add(f.Host, m.(*msg.FenceIn)); joined != nil {
		r.parent.Post(tree.Frame{Host: r.host, Body: r.codec.Append(nil, joined)})
	}
}

func (r *Relay) listen() {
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

// concerns reports whether this node must decode a frame from the job.
func (r *Relay) concerns(f tree.Frame) bool {
	switch r.codec.Kind(f.Body).(type) {
	case *msg.Assignments, *msg.Forget:
		return true
	case *msg.Heartbeat, *msg.Start, *msg.Invite, *msg.Drop, *msg.GiveUp, *msg.Move, *msg.Welcome, *msg.Suspend, *msg.Signal:
		return f.IsFor(r.host)
	}
	return false
}

func (r *Relay) passDown(f tree.Frame) error {
	if !r.concerns(f) {
		r.hub.Route(f)
		return nil
	}
	m, err := f.Decode(r.codec)
	switch m := m.(type) {
	case nil:
	case *msg.Start, *msg.Invite, *msg.Drop:
		r.ordering.Lock()
		defer r.ordering.Unlock()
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

func (r *Relay) note(m msg.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m := m.(type) {
	case *msg.Assignments:
		r.joiner.Assign(m)
	case *msg.Forget:
		r.joiner.Forget(m.World)
	case *msg.Heartbeat:
		r.direct = m.Direct
	case *msg.Welcome:
		r.limit = m.Silence
	case *msg.Suspend:
		r.suspended = true
	case *msg.Signal:
		r.suspended = false
	}
}

func (r *Relay) startAgent(m *msg.Welcome) {
	if m.Idle {
		return
	}
	r.ordering.Lock()
	defer r.ordering.Unlock()
	if err := r.starter.StartAgent(r.host); err != nil {
		r.Report(&msg.Lost{Host: r.host, Reason: fmt.Sprint("its agent could not be started: ", err)})
	} else if m.Detach {
		_, _ = syscall.Setsid() // then the next job sweeps
	}
}

// giveUp kills the agent, and says what it was blocked on. The agent may be unable to say so itself.
func (r *Relay) giveUp() {
	paths := hung.PathsBelow()
	r.Report(&msg.GaveUp{Paths: paths})
	r.starter.Handle(&msg.Drop{Host: r.host})
}

// move changes to the parent that the job has chosen. Nothing is under way on the old link, which its far end closes.
func (r *Relay) move(m *msg.Move) {
	const limit = 3 * time.Second
	patience := tree.NewIdleTimeout(context.Background(), limit)
	defer patience.Stop()
	conn, _, err := dial.Connect(patience, m.Key, m.Addresses, remote.MoveToken(r.host))
	if err != nil {
		r.Report(&msg.MoveFailed{})
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.parent = remote.PeerOf(conn, nil)
}

// watch beats until the link to the parent has closed, or has been cut for too long.
func (r *Relay) watch() {
	var silence tree.Silence
	for beats := time.Tick(tree.HeartbeatInterval); ; {
		select {
		case <-r.ended:
			return
		case <-beats:
		}
		r.hub.Heartbeat()
		r.Report(&msg.Heartbeat{})
		r.mu.Lock()
		parent, limit, suspended := r.parent, r.limit, r.suspended
		if !r.direct {
			parent.IsReachable = func() bool { return suspended }
		}
		r.mu.Unlock()
		if silence.Tick(parent); limit > 0 && silence.Unreachable >= limit {
			r.Report(&msg.AgentStopping{Reason: "its agent heard nothing from rankrun for " + words.Duration(limit) + ", which is the --link-timeout"})
			return
		}
	}
}
