package tree

import (
	"maps"
	"slices"
	"sync"

	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file routes frames between a node and its children.

// A Peer is a link, and what is known about its far end.
type Peer struct {
	Conn
	// IsReachable reports whether the far host's kernel is known to answer. It is nil where nothing can be known.
	IsReachable func() bool
	// Explain says why the link has ended. It may take a moment.
	Explain func(error) string
}

// A child is a Peer of a Hub.
type child struct {
	Peer
	host    int
	silence Silence // only for the goroutine that calls Heartbeat
}

// A Hub is a node's end of the links to its children. It is safe for concurrent use.
type Hub struct {
	self    int
	deliver func(Frame)
	codec   *msg.Codec

	mu       sync.Mutex
	children map[int]*child
	routes   map[int]*child // to every host below
	closed   bool
}

// NewHub returns the Hub of the node self. deliver takes what comes from below,
// each host's in order, and the Hub's own reports. It is called on many goroutines.
func NewHub(self int, deliver func(Frame)) *Hub {
	return &Hub{
		self: self, deliver: deliver, codec: msg.NewCodec(),
		children: map[int]*child{}, routes: map[int]*child{},
	}
}

// Report delivers m in the node's own name. It waits if deliver does.
func (h *Hub) Report(m msg.Message) { h.deliver(Frame{Host: h.self, Body: h.codec.Append(nil, m)}) }

// Attach makes host a child.
func (h *Hub) Attach(host int, peer Peer) {
	c := &child{Peer: peer, host: host}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		peer.Close()
		return
	}
	h.children[host] = c
	h.routes[host] = c
	// A child must learn at once that its link is direct, in case this node is stopped before its first heartbeat.
	if peer.IsReachable != nil {
		h.sendHeartbeat(c)
	}
	go h.receiveLoop(c)
}

func (h *Hub) sendHeartbeat(c *child) {
	c.Post(Frame{Host: c.host, Body: h.codec.Append(nil, &msg.Heartbeat{Direct: c.IsReachable != nil})})
}

// receiveLoop passes on a child's frames until its link ends. It then reports Lost twice: at once, and again with the
// reason, which may take a moment to find.
func (h *Hub) receiveLoop(c *child) {
	if c.host != h.self {
		h.Report(&msg.Adopted{Host: c.host})
	}
	for {
		f, err := c.Next()
		if err == nil {
			err = h.handleFrame(c, f)
		}
		if err == nil {
			continue
		}
		removed := h.remove(c)
		if removed {
			h.Report(&msg.Lost{Host: c.host})
			h.Report(&msg.Lost{Host: c.host, Reason: c.Explain(err)})
		}
		return
	}
}

// handleFrame delivers a frame from a child, and updates the routes if it reports an adoption. It ignores a frame about
// a host that has since moved or been dropped.
func (h *Hub) handleFrame(c *child, f Frame) error {
	h.mu.Lock()
	expected := h.routes[f.Host] == c && h.children[c.host] == c
	h.mu.Unlock()
	if !expected {
		return nil
	}
	switch h.codec.Kind(f.Body).(type) {
	case *msg.Heartbeat:
		return nil
	case *msg.Adopted, nil: // A frame of no known kind fails to decode, which ends the link.
		m, err := f.Decode(h.codec)
		if err != nil {
			return err
		}
		moved := m.(*msg.Adopted).Host
		h.Drop(moved)
		h.mu.Lock()
		h.routes[moved] = c
		h.mu.Unlock()
	}
	h.deliver(f)
	return nil
}

// remove closes a link, and reports whether it was still a child's.
func (h *Hub) remove(c *child) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c == nil || h.children[c.host] != c {
		return false
	}
	delete(h.children, c.host)
	c.Close()
	return true
}

// Drop closes the link of host, if it is a child. No Lost follows.
func (h *Hub) Drop(host int) {
	h.mu.Lock()
	c := h.children[host]
	h.mu.Unlock()
	h.remove(c)
}

// Close drops all children, and those that come later.
func (h *Hub) Close() {
	h.mu.Lock()
	h.closed = true
	h.mu.Unlock()
	for _, c := range h.allChildren() {
		h.remove(c)
	}
}

func (h *Hub) allChildren() []*child {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.children))
}

// Route passes a frame on, once on each link that leads to a host that it is for.
func (h *Hub) Route(f Frame) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch f.Host {
	case Everyone:
		for _, c := range h.children {
			c.Post(f)
		}
	case Several:
		shares := map[*child][]int{}
		for host := range f.To.All() {
			if c := h.routes[host]; c != nil {
				shares[c] = append(shares[c], host)
			}
		}
		for c, hosts := range shares {
			c.Post(frameFor(f.Body, hosts))
		}
	default:
		if c := h.routes[f.Host]; c != nil {
			c.Post(f)
		}
	}
}

// Send queues m for hosts.
func (h *Hub) Send(m msg.Message, hosts ...int) { h.Route(frameFor(h.codec.Append(nil, m), hosts)) }

// Broadcast queues m for all hosts.
func (h *Hub) Broadcast(m msg.Message) { h.Route(Frame{Host: Everyone, Body: h.codec.Append(nil, m)}) }

// Heartbeat sends each child a heartbeat, and reports those that have been silent. One goroutine must call it every
// HeartbeatInterval.
func (h *Hub) Heartbeat() {
	for _, c := range h.allChildren() {
		h.sendHeartbeat(c)
		c.silence.Tick(c.Peer)
		if c.silence.Quiet > HeartbeatInterval {
			h.Report(&msg.Silent{Host: c.host, For: c.silence.Quiet, Unreachable: c.silence.Unreachable})
		}
	}
}

// Flush waits until all that was sent is written.
func (h *Hub) Flush() {
	for _, c := range h.allChildren() {
		c.Flush()
	}
}
