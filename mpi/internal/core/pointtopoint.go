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

// This file holds the point-to-point calls, blocking and nonblocking.

// A Message is the arguments of a send or a receive.
type Message struct {
	Data      []byte
	Type      Type
	Peer, Tag int // Peer is a comm rank
}

// A Status describes a message that has been received or probed.
type Status struct{ Source, Tag, Count int }

func (c *Comm) checkArguments(m *Message, role role) error {
	lowest := 0
	if role >= roleRecv {
		lowest = Any
	}
	switch {
	case m.Peer < lowest || m.Peer >= len(c.members):
		return fmt.Errorf("there is no rank %d: the communicator has ranks 0 to %d", m.Peer, len(c.members)-1)
	case m.Tag < lowest || m.Tag > math.MaxInt32:
		return fmt.Errorf("the tag %d is not between 0 and %d", m.Tag, math.MaxInt32)
	}
	return c.checkUsable()
}

// start posts and logs a call.
func (c *Comm) start(r *Request, callName string, role role, m *Message) *Request {
	c.post(r, callName, role, m)
	c.logMessage(callName, role, m)
	return r
}

// post fills in r from a message that has passed checkArguments, posts it, and returns it.
func (c *Comm) post(r *Request, callName string, role role, m *Message) *Request {
	r.comm, r.commID = c.communicator, c.id
	r.callName = callName
	r.role = role
	r.data = m.Data
	r.typeID, r.elementSize = m.Type.ID, m.Type.Size
	r.tag = int32(m.Tag)
	r.rank = Any
	if m.Peer != Any {
		r.rank = int(c.members[m.Peer])
	}
	if role >= roleRecv {
		c.postReceive(r)
	} else {
		c.postSend(r)
	}
	return r
}

// status is zero for a send, and for a receive from Any that has no message.
func (r *Request) status() Status {
	if r.role < roleRecv || r.rank == Any {
		return Status{}
	}
	s := Status{Source: r.comm.commRankOf(r.rank), Tag: int(r.tag)}
	if r.elementSize > 0 {
		s.Count = int(r.size) / r.elementSize
	}
	return s
}

// watchPeer connects to the rank that a request waits for, so that the wait ends if that rank dies.
func (e *Engine) watchPeer(r *Request) {
	if !r.done && r.rank != Any {
		e.connect(e.peer(r.rank))
	}
}

// complete waits for the request of a blocking call, and recycles it. If the context ends first, the request is
// abandoned. The exception is a receive that has matched a message: it is waited for, or the message would be lost.
func (c *Comm) complete(r *Request) (Status, error) {
	if !r.done {
		r.waiter = waiter{call: r.callName}
		isDone := func() bool { return c.checkDone(r) }
		beforeSleep := func() { c.watchPeer(r) }
		if err := c.await(c.ctx, r.rank, isDone, beforeSleep); err != nil {
			_, stillPosted := c.posted.find(func(other *Request) bool { return other == r })
			if r.role == roleRecv && stillPosted == nil {
				_ = c.await(context.Background(), r.rank, isDone, beforeSleep)
			} else {
				c.abandon(r, err)
				c.abandonedCount++
				c.logCancel()
			}
		}
	}
	status, err := r.status(), r.err
	c.recycle(r)
	return status, err
}

func (c *Comm) blockingCall(callName string, role role, m *Message) (Status, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.checkArguments(m, role); err != nil {
		return Status{}, err
	}
	if role == roleSend {
		h := header{commID: c.id, size: int64(len(m.Data)), tag: int32(m.Tag), typeID: m.Type.ID}
		if c.trySendInline(c.members[m.Peer], &h, m.Data) {
			c.logMessage(callName, role, m)
			return Status{}, nil
		}
	}
	if p := c.inlineSender(role, m); p != nil {
		c.logMessage(callName, role, m)
		if status, ok := c.tryRecvInline(p, m); ok {
			return status, nil
		}
		return c.complete(c.post(c.newRequest(), callName, role, m))
	}
	return c.complete(c.start(c.newRequest(), callName, role, m))
}

// inlineSender returns the peer of a receive that tryRecvInline may serve, or nil.
func (c *Comm) inlineSender(role role, m *Message) *peer {
	// An earlier receive has the first claim to a message, and a notice may mean that this one must fail.
	if role != roleRecv || m.Peer == Any || len(m.Data) > maxInline || c.posted.head != nil || len(c.notices) > 0 {
		return nil
	}
	if p := c.peers[c.members[m.Peer]]; c.mayPeek(p) && c.ctx.Err() == nil {
		return p
	}
	return nil
}

// tryRecvInline is the fast path for a message that fits in its header's cache line. It needs no request. If the
// peer's next record does not come at once, or is not exactly the message that is expected, it takes nothing.
func (c *Comm) tryRecvInline(p *peer, m *Message) (Status, bool) {
	c.beginWait(p.rank)
	h, record := c.peek(p)
	c.endWait()
	if h == nil || h.commID != c.id || h.call != 0 || h.typeID != m.Type.ID || h.size != int64(len(m.Data)) ||
		int(h.tag) != m.Tag && m.Tag != Any {
		return Status{}, false
	}
	status := Status{Source: m.Peer, Tag: int(h.tag), Count: int(uint32(h.size) / uint32(m.Type.Size))}
	copy(m.Data, record[headerSize:])
	c.takePeeked(p, h.size)
	return status, true
}

// Send returns once m's data may be changed.
func (c *Comm) Send(m *Message) error {
	_, err := c.blockingCall("MPI_Send", roleSend, m)
	return err
}

// Ssend returns once a receive has matched m, and its data may be changed.
func (c *Comm) Ssend(m *Message) error {
	_, err := c.blockingCall("MPI_Ssend", roleSsend, m)
	return err
}

// Recv waits for a message, and stores it in m's data.
func (c *Comm) Recv(m *Message) (Status, error) { return c.blockingCall("MPI_Recv", roleRecv, m) }

// Probe waits for a message, and leaves it for a receive.
func (c *Comm) Probe(m *Message) (Status, error) { return c.blockingCall("MPI_Probe", roleProbe, m) }

// Sendrecv sends out and receives in, at the same time. Their data may overlap.
func (c *Comm) Sendrecv(out, in *Message) (Status, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := cmp.Or(c.checkArguments(out, roleSend), c.checkArguments(in, roleRecv)); err != nil {
		return Status{}, err
	}
	if overlap(out.Data, in.Data) {
		out.Data = bytes.Clone(out.Data)
	}
	receive := c.start(c.newRequest(), "MPI_Sendrecv", roleRecv, in)
	send := c.start(c.newRequest(), "MPI_Sendrecv", roleSend, out)
	status, err := c.complete(receive)
	_, errSend := c.complete(send)
	// A failed send fails the call, but a cancelled one does not. It goes on from a copy, and an error would make the
	// caller discard the message that has been received.
	if err == nil && !errors.Is(errSend, c.ctx.Err()) {
		err = errSend
	}
	return status, err
}

// Begin starts a nonblocking send or receive in r. If err is not nil or m is invalid, r is done at once, and its
// Result is that error.
func (c *Comm) Begin(r *Request, m *Message, isSend bool, err error) {
	callName, role := "MPI_Irecv", roleRecv
	if isSend {
		callName, role = "MPI_Isend", roleSend
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	r.comm = c.communicator
	r.callName = callName
	r.err = cmp.Or(err, c.checkArguments(m, role))
	if r.err != nil {
		r.done = true
		return
	}
	c.start(r, callName, role, m)
	if !r.done {
		r.background = true
		c.backgroundCount++
		c.tickFast()
	}
}

// Result returns the outcome of a request that Await or Test has found done.
func (r *Request) Result() (Status, error) {
	r.comm.mu.Lock()
	defer r.comm.mu.Unlock()
	return r.status(), r.err
}

// Call returns the Go name of the call that made the request.
func (r *Request) Call() string { return strings.TrimPrefix(r.callName, "MPI_") }

// Await waits for all the requests, which must belong to one rank. With forAny it waits for one, and returns its index.
func Await(ctx context.Context, call string, forAny bool, requests []*Request) (index int, err error) {
	e := requests[0].comm.Engine
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lastWaiterID++
	for _, r := range requests {
		r.waiter = waiter{call: call, id: e.lastWaiterID, forAny: forAny}
	}
	*e.nextEntry() = logEntry{call: call, peer: noPeer, bytes: -1}
	isDone := func() bool {
		if forAny {
			index = slices.IndexFunc(requests, e.checkDone)
			return index >= 0
		}
		for index < len(requests) && e.checkDone(requests[index]) {
			index++
		}
		return index == len(requests)
	}
	beforeSleep := func() {
		for _, r := range requests {
			e.watchPeer(r)
		}
	}
	err = e.await(ctx, peerOf(requests), isDone, beforeSleep)
	for _, r := range requests {
		r.waiter = waiter{}
	}
	if err != nil {
		e.logCancel()
	}
	return index, err
}

// Test makes what progress it can without waiting, and reports whether r is done. It sometimes yields the CPU, since
// a program may call it in a tight loop.
func (r *Request) Test() bool {
	const maxPolls, yieldEvery = 64, 16
	e := r.comm.Engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for range maxPolls {
		if r.done || !e.poll() {
			break
		}
	}
	if !e.checkDone(r) {
		r.waiter = waiter{call: testCall, id: testWaiterID, forAny: true}
		e.watchPeer(r)
		e.failedTests++
		if e.cpuShared || e.failedTests%yieldEvery == 0 {
			e.yield()
		}
	}
	e.showTest(r)
	return r.done
}

// overlap reports whether two slices share any memory.
func overlap(a, b []byte) bool {
	x, y := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return len(a) > 0 && len(b) > 0 && x < y+uintptr(len(b)) && y < x+uintptr(len(a))
}
