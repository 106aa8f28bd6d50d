package tree

import (
	"fmt"
	"slices"
	"sync"

	"github.com/rankrun/rankrun/internal/msg"
)

// An Event is a message from a host or, with Err set, the end of its link.
type Event struct {
	Host    int
	Message msg.Message
	Err     error
}

// A Hub is the job's end of all links. It is safe for concurrent use.
type Hub struct {
	events chan Event
	codec  *msg.Codec

	mu     sync.Mutex
	routes map[int]*Link
	links  []*Link
}

// NewHub returns a Hub with no links.
func NewHub() *Hub {
	return &Hub{events: make(chan Event, 64), routes: map[int]*Link{}, codec: msg.NewCodec()}
}

// Events delivers what hosts send, each host's in order.
func (h *Hub) Events() <-chan Event { return h.events }

// Attach makes link the way to hosts.
func (h *Hub) Attach(link *Link, hosts ...int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.links = append(h.links, link)
	for _, host := range hosts {
		h.routes[host] = link
	}
	go h.listen(link, hosts)
}

func (h *Hub) listen(link *Link, hosts []int) {
	for {
		host, m, err := link.Receive()
		if err == nil && !slices.Contains(hosts, host) {
			err = fmt.Errorf("a message from host number %d came on another host's link", host)
		}
		if err != nil {
			for _, host := range hosts {
				h.events <- Event{Host: host, Err: err}
			}
			return
		}
		h.events <- Event{Host: host, Message: m}
	}
}

// Send queues m for each of hosts. It encodes m once.
func (h *Hub) Send(m msg.Message, hosts ...int) {
	frame := seal(h.codec.Append(make([]byte, frameHeader, 256), m), Everyone)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, host := range hosts {
		if link := h.routes[host]; link != nil {
			link.out.Post(putFrameHeader(frame, host, len(frame)-frameHeader-1))
		}
	}
}

// Broadcast queues m for all hosts, as one frame on each link.
func (h *Hub) Broadcast(m msg.Message) {
	frame := seal(h.codec.Append(make([]byte, frameHeader), m), Everyone)
	for _, link := range h.allLinks() {
		link.out.Post(frame)
	}
}

// Heard reports whether the link to host has carried anything since the last call.
func (h *Hub) Heard(host int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.routes[host] != nil && h.routes[host].Heard()
}

func (h *Hub) allLinks() []*Link {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.links
}

// Flush waits until all that was sent is written.
func (h *Hub) Flush() {
	for _, link := range h.allLinks() {
		link.Flush()
	}
}
