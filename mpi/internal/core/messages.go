package core

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unsafe"
)

// A Message is the arguments of a send or a receive.
type Message struct {
	Data      []byte
	Type      Type
	Peer, Tag int
}

// A Status describes a message.
type Status struct{ Source, Tag, Count int }

func (c *Comm) check(m *Message, role role) error {
	least := 0
	if role >= receives {
		least = Any
	}
	switch {
	case m.Peer < least || m.Peer >= len(c.members):
		return fmt.Errorf("there is no rank %d: the communicator has ranks 0 to %d", m.Peer, len(c.members)-1)
	case m.Tag < least || m.Tag > math.MaxInt32:
		return fmt.Errorf("the tag %d is not between 0 and %d", m.Tag, math.MaxInt32)
	}
	return c.usable()
}

// start takes a message that has passed its check.
func (c *Comm) start(r *Request, name string, role role, m *Message) *Request {
	r.group, r.name, r.role, r.rank, r.data, r.size1 = c.group, name, role, Any, m.Data, m.Type.Size
	r.context, r.tag, r.element = c.id, int32(m.Tag), m.Type.ID
	if m.Peer != Any {
		r.rank = int(c.members[m.Peer])
	}
	if role >= receives {
		c.receive(r)
	} else {
		c.send(r)
	}
	c.noteMessage(name, role, m)
	return r
}

func (r *Request) status() Status {
	if r.role < receives || r.rank == Any {
		return Status{}
	}
	s := Status{Source: r.group.placeOf(r.rank), Tag: int(r.tag)}
	if r.size1 > 0 {
		s.Count = int(r.size) / r.size1
	}
	return s
}

// watchPeer links to the rank that a request waits for, to hear of its end.
func (e *Engine) watchPeer(r *Request) {
	if !r.done && r.rank != Any {
		e.connect(e.peer(r.rank))
	}
}

// complete waits for the request of a blocking call, and recycles it.
func (c *Comm) complete(r *Request) (Status, error) {
	if !r.done {
		r.waiting = wait{call: r.name}
		over, watch := func() bool { return c.isOver(r) }, func() { c.watchPeer(r) }
		if err := c.await(c.ctx, over, watch); err != nil {
			if _, unmatched := c.posted.find(func(other *Request) bool { return other == r }); r.role == receives && unmatched == nil {
				_ = c.await(context.Background(), over, watch) // its message would be lost
			} else {
				c.abandon(r, err)
				c.idleSteps++
				c.giveUp()
			}
		}
	}
	status, err := r.status(), r.err
	c.recycle(r)
	return status, err
}

func (c *Comm) block(name string, role role, m *Message) (Status, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.check(m, role); err != nil {
		return Status{}, err
	}
	if role == sends && c.sendAtOnce(c.members[m.Peer], &header{context: c.id, size: int64(len(m.Data)), tag: int32(m.Tag), element: m.Type.ID}, m.Data) {
		c.noteMessage(name, role, m)
		return Status{}, nil
	}
	return c.complete(c.start(c.newRequest(), name, role, m))
}

// Send returns once m's bytes may be changed.
func (c *Comm) Send(m *Message) error {
	_, err := c.block("MPI_Send", sends, m)
	return err
}

// Ssend returns once m has a receive.
func (c *Comm) Ssend(m *Message) error {
	_, err := c.block("MPI_Ssend", sendsInStep, m)
	return err
}

// Recv waits for a message.
func (c *Comm) Recv(m *Message) (Status, error) { return c.block("MPI_Recv", receives, m) }

// Probe waits for a message, and leaves it.
func (c *Comm) Probe(m *Message) (Status, error) { return c.block("MPI_Probe", probes, m) }

// Sendrecv does both at once.
func (c *Comm) Sendrecv(out, in *Message) (Status, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := cmp.Or(c.check(out, sends), c.check(in, receives)); err != nil {
		return Status{}, err
	}
	if overlap(out.Data, in.Data) {
		out.Data = bytes.Clone(out.Data)
	}
	receive, send := c.start(c.newRequest(), "MPI_Sendrecv", receives, in), c.start(c.newRequest(), "MPI_Sendrecv", sends, out)
	status, err := c.complete(receive)
	// A send that is cancelled goes on from a copy. To fail over it would lose the message that has come.
	if _, errSend := c.complete(send); err == nil && !errors.Is(errSend, c.ctx.Err()) {
		err = errSend
	}
	return status, err
}

// Begin starts a send or a receive. What is wrong with m is its Result.
func (c *Comm) Begin(r *Request, m *Message, isSend bool, err error) {
	name, role := "MPI_Irecv", receives
	if isSend {
		name, role = "MPI_Isend", sends
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.group, r.name, r.err = c.group, name, cmp.Or(err, c.check(m, role)); r.err != nil {
		r.done = true
	} else if c.start(r, name, role, m); !r.done {
		r.counted = true
		c.active++
		c.hurry()
	}
}

// Result returns the outcome of a request that Await has found done.
func (r *Request) Result() (Status, error) {
	r.group.mu.Lock()
	defer r.group.mu.Unlock()
	return r.status(), r.err
}

// Call names the call that has made the request.
func (r *Request) Call() string { return strings.TrimPrefix(r.name, "MPI_") }

// Await waits for all of some requests of one rank, or for any. It returns the index of one that is done.
func Await(ctx context.Context, call string, forAny bool, requests []*Request) (index int, err error) {
	e := requests[0].group.Engine
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waits++
	for _, r := range requests {
		r.waiting = wait{call: call, id: e.waits, forAny: forAny}
	}
	*e.nextEntry() = entry{call: call, peer: nobody, bytes: -1}
	err = e.await(ctx, func() bool {
		if forAny {
			index = slices.IndexFunc(requests, e.isOver)
			return index >= 0
		}
		for index < len(requests) && e.isOver(requests[index]) {
			index++
		}
		return index == len(requests)
	}, func() {
		for _, r := range requests {
			e.watchPeer(r)
		}
	})
	for _, r := range requests {
		r.waiting = wait{}
	}
	if err != nil {
		e.giveUp()
	}
	return index, err
}

// Test moves what can be moved, and reports whether r is done.
func (r *Request) Test() bool {
	const most, yieldEvery = 64, 16
	e := r.group.Engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for range most {
		if r.done || !e.poll() {
			break
		}
	}
	if !e.isOver(r) {
		r.waiting = wait{call: testCall, id: math.MaxUint64, forAny: true}
		e.watchPeer(r)
		if e.tests++; e.crowded || e.tests%yieldEvery == 0 {
			e.yield()
		}
	}
	return r.done
}

func overlap(a, b []byte) bool {
	x, y := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return len(a) > 0 && len(b) > 0 && x < y+uintptr(len(b)) && y < x+uintptr(len(a))
}
