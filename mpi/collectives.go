package mpi

import (
	"errors"
	"unsafe"

	"github.com/rankrun/rankrun/mpi/internal/core"
)

// This file holds the collectives. Each turns its slices into bytes, and leaves the work to package core.

// Barrier returns once all ranks have called it.
//
// It is a collective, as are the functions that follow. All ranks of a communicator must make the same
// collectives, in the same order, with the same root and sizes. If one fails, the later ones on that communicator
// do too.
func (c *Comm) Barrier() error { return wrap("Barrier", c.inner().Barrier()) }

// Bcast copies the root's buf into that of every other rank.
func Bcast[T any](c *Comm, buf []T, root int) error {
	element, err := typeOf[T]()
	if err == nil {
		err = c.inner().Bcast(bytesOf(buf), element, root)
	}
	return wrap("Bcast", err)
}

func reduction[T any](in, out []T, op Op[T]) (core.Reduction, error) {
	element, err := typeOf[T]()
	if op == nil {
		err = errors.New("the operator is nil")
	}
	// Slices of all types are passed in the same way, so the operator can be cast. A closure would be allocated.
	untypedOp := *(*core.Op)(unsafe.Pointer(&op))
	return core.Reduction{In: bytesOf(in), Out: bytesOf(out), Type: element, Op: untypedOp}, err
}

// Reduce combines the ranks' in, element by element and in the order of the ranks, into the root's out.
// That may be in itself. The other ranks' out is not used.
func Reduce[T any](c *Comm, in, out []T, op Op[T], root int) error {
	r, err := reduction(in, out, op)
	if err == nil {
		err = c.inner().Reduce(&r, root)
	}
	return wrap("Reduce", err)
}

// Allreduce is a Reduce into every rank's out. All get the same bits, but for those within a NaN,
// on every run with the same ranks on each host.
func Allreduce[T any](c *Comm, in, out []T, op Op[T]) error {
	r, err := reduction(in, out, op)
	if err == nil {
		err = c.inner().Allreduce(&r)
	}
	return wrap("Allreduce", err)
}

// ReduceScatter is a Reduce of which rank i gets the next counts[i] elements, in out. That may be a part of in.
func ReduceScatter[T any](c *Comm, in, out []T, counts []int, op Op[T]) error {
	r, err := reduction(in, out, op)
	if err == nil {
		err = c.inner().ReduceScatter(&r, counts)
	}
	return wrap("ReduceScatter", err)
}

// Scan gives each rank the Reduce of the ranks up to itself. out may be in.
func Scan[T any](c *Comm, in, out []T, op Op[T]) error {
	r, err := reduction(in, out, op)
	if err == nil {
		err = c.inner().Scan(&r)
	}
	return wrap("Scan", err)
}

func transfer[T any](in, out []T, varies bool, inCounts, outCounts []int) (core.Transfer, error) {
	element, err := typeOf[T]()
	return core.Transfer{
		In:        bytesOf(in),
		Out:       bytesOf(out),
		InCounts:  inCounts,
		OutCounts: outCounts,
		Varies:    varies,
		Type:      element,
	}, err
}

// Gather puts the ranks' in, one after another, into the root's out. The root's in may be its own part of that.
// The other ranks' out is not used.
func Gather[T any](c *Comm, in, out []T, root int) error {
	t, err := transfer(in, out, false, nil, nil)
	if err == nil {
		err = c.inner().Gather(&t, root)
	}
	return wrap("Gather", err)
}

// Gatherv is a Gather in which rank i gives counts[i] elements. Only the root needs counts.
func Gatherv[T any](c *Comm, in, out []T, counts []int, root int) error {
	t, err := transfer(in, out, true, nil, counts)
	if err == nil {
		err = c.inner().Gather(&t, root)
	}
	return wrap("Gatherv", err)
}

// Scatter gives each rank its part of the root's in, as out. The root's out may be its own part.
// The other ranks' in is not used.
func Scatter[T any](c *Comm, in, out []T, root int) error {
	t, err := transfer(in, out, false, nil, nil)
	if err == nil {
		err = c.inner().Scatter(&t, root)
	}
	return wrap("Scatter", err)
}

// Scatterv is a Scatter in which rank i gets counts[i] elements. Only the root needs counts.
func Scatterv[T any](c *Comm, in []T, counts []int, out []T, root int) error {
	t, err := transfer(in, out, true, counts, nil)
	if err == nil {
		err = c.inner().Scatter(&t, root)
	}
	return wrap("Scatterv", err)
}

// Allgather is a Gather into every rank's out.
func Allgather[T any](c *Comm, in, out []T) error {
	t, err := transfer(in, out, false, nil, nil)
	if err == nil {
		err = c.inner().Allgather(&t)
	}
	return wrap("Allgather", err)
}

// Allgatherv is a Gatherv into every rank's out.
func Allgatherv[T any](c *Comm, in, out []T, counts []int) error {
	t, err := transfer(in, out, true, nil, counts)
	if err == nil {
		err = c.inner().Allgather(&t)
	}
	return wrap("Allgatherv", err)
}

// Alltoall sends part j of rank i's in to part i of rank j's out. out may be in.
func Alltoall[T any](c *Comm, in, out []T) error {
	t, err := transfer(in, out, false, nil, nil)
	if err == nil {
		err = c.inner().Alltoall(&t)
	}
	return wrap("Alltoall", err)
}

// Alltoallv is an Alltoall in which the parts have inCounts and outCounts elements.
func Alltoallv[T any](c *Comm, in []T, inCounts []int, out []T, outCounts []int) error {
	t, err := transfer(in, out, true, inCounts, outCounts)
	if err == nil {
		err = c.inner().Alltoall(&t)
	}
	return wrap("Alltoallv", err)
}
