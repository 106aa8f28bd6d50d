package mpi

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rankrun/rankrun/mpi/internal/core"
)

// This file holds the point-to-point calls, and requests.

// A receive or a probe may name these in place of a source and a tag. Tags run from 0 to 2³¹−1.
const (
	AnySource = core.Any
	AnyTag    = core.Any
)

// A Status describes a message that has been received or probed.
type Status struct {
	Source, Tag int
	Count       int // of elements
}

// setMessage fills in m. It fails if elements of type T cannot be sent.
func setMessage[T any](m *core.Message, buf []T, peer, tag int) (err error) {
	m.Data, m.Peer, m.Tag = bytesOf(buf), peer, tag
	m.Type, err = typeOf[T]()
	return err
}

// Send sends buf to rank dest, and returns once buf may be changed. It may wait for the receive, or not: a
// correct program works either way. Messages from one goroutine to one rank do not overtake each other.
func Send[T any](c *Comm, buf []T, dest, tag int) error {
	var m core.Message
	err := setMessage(&m, buf, dest, tag)
	if err == nil {
		err = c.inner().Send(&m)
	}
	return wrap("Send", err)
}

// Ssend is a Send that always waits until the receive has begun.
func Ssend[T any](c *Comm, buf []T, dest, tag int) error {
	var m core.Message
	err := setMessage(&m, buf, dest, tag)
	if err == nil {
		err = c.inner().Ssend(&m)
	}
	return wrap("Ssend", err)
}

// Recv waits for a message from rank source with a tag, and puts it at the start of buf.
func Recv[T any](c *Comm, buf []T, source, tag int) (Status, error) {
	var m core.Message
	if err := setMessage(&m, buf, source, tag); err != nil {
		return Status{}, wrap("Recv", err)
	}
	status, err := c.inner().Recv(&m)
	return Status(status), wrap("Recv", err)
}

// Sendrecv sends and receives at once, so that ranks which exchange cannot wait for each other.
// The buffers may be the same.
func Sendrecv[S, R any](c *Comm, send []S, dest, sendTag int, recv []R, source, recvTag int) (Status, error) {
	var out, in core.Message
	errSend := setMessage(&out, send, dest, sendTag)
	errRecv := setMessage(&in, recv, source, recvTag)
	if err := cmp.Or(errSend, errRecv); err != nil {
		return Status{}, wrap("Sendrecv", err)
	}
	status, err := c.inner().Sendrecv(&out, &in)
	return Status(status), wrap("Sendrecv", err)
}

// Probe waits for a message that Recv would take, and describes it without taking it. Its Count is the message's
// size in elements of type T; only Recv checks the type.
func Probe[T any](c *Comm, source, tag int) (Status, error) {
	var m core.Message
	if err := setMessage[T](&m, nil, source, tag); err != nil {
		return Status{}, wrap("Probe", err)
	}
	status, err := c.inner().Probe(&m)
	return Status(status), wrap("Probe", err)
}

// A Request is a send or a receive that is under way. Its buffer must be left alone until it is done.
// It moves on in the background. A wrong argument is its error.
type Request struct{ inner core.Request }

func begin[T any](c *Comm, buf []T, peer, tag int, isSend bool) *Request {
	var m core.Message
	err := setMessage(&m, buf, peer, tag)
	r := &Request{}
	c.inner().Begin(&r.inner, &m, isSend, err)
	return r
}

// Isend begins a Send.
func Isend[T any](c *Comm, buf []T, dest, tag int) *Request { return begin(c, buf, dest, tag, true) }

// Irecv begins a Recv.
func Irecv[T any](c *Comm, buf []T, source, tag int) *Request {
	return begin(c, buf, source, tag, false)
}

func (r *Request) result() (Status, error) {
	status, err := r.inner.Result()
	return Status(status), wrap(r.inner.Call(), err)
}

// Wait returns the request's outcome once it is done, as often as it is called.
// If ctx ends first, the request goes on.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	if _, err := core.Await(ctx, "MPI_Wait", false, []*core.Request{&r.inner}); err != nil {
		return Status{}, wrap("Wait", err)
	}
	return r.result()
}

// Test is a Wait that returns at once.
func (r *Request) Test() (status Status, done bool, err error) {
	done = r.inner.Test()
	if done {
		status, err = r.result()
	}
	return status, done, err
}

// await waits for all requests that are not nil, or with forAny for one, and then returns the index of that one.
// In every other case the index is -1.
func await(ctx context.Context, call string, forAny bool, requests []*Request) (int, error) {
	var onStack [16]*core.Request // A short list needs no allocation.
	inner := onStack[:0]
	for _, r := range requests {
		if r != nil {
			inner = append(inner, &r.inner)
		}
	}
	if len(inner) == 0 {
		return -1, nil
	}
	index, err := core.Await(ctx, call, forAny, inner)
	if err != nil || !forAny {
		return -1, err
	}
	return slices.IndexFunc(requests, func(r *Request) bool { return r != nil && &r.inner == inner[index] }), nil
}

// Waitall waits for all requests that are not nil, and joins their errors. Wait then gives each one's Status.
func Waitall(ctx context.Context, requests ...*Request) error {
	if _, err := await(ctx, "MPI_Waitall", false, requests); err != nil {
		return wrap("Waitall", err)
	}
	var failures []error
	for _, r := range requests {
		if r == nil {
			continue
		}
		if _, err := r.result(); err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}

// Waitany waits for one of the requests, sets it to nil in the slice, and returns its index and its outcome.
// The index is -1 if all are nil, or if ctx has ended.
func Waitany(ctx context.Context, requests []*Request) (int, Status, error) {
	index, err := await(ctx, "MPI_Waitany", true, requests)
	if index < 0 {
		return -1, Status{}, wrap("Waitany", err)
	}
	status, err := requests[index].result()
	requests[index] = nil
	return index, status, err
}
