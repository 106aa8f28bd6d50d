// Package mpi passes messages between the processes of a parallel job, in the
// model of the MPI standard. It needs no cgo and no MPI library.
//
// Start a program with rankrun, with MPICH's mpiexec or with srun --mpi=pmi2.
// Started by itself, it is a job of one rank. Ranks of one host share memory,
// and others use TCP. All ranks must be Go programs, on Linux.
//
// A message is a slice of any type that holds no pointer: numbers, and arrays
// and structs of them. Types match if they are built in the same way of
// the same kinds of number, whatever their names; int is not int64.
//
// All functions are safe for concurrent use, except that a communicator is in
// one collective at a time.
//
// A program calls [Init], then passes messages, and then calls [Finalize]. The
// package uses the launcher's socket, shared memory, TCP and a timer that keeps
// messages moving. It writes no files.
package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/rankrun/rankrun/mpi/internal/core"
	"github.com/rankrun/rankrun/mpi/internal/launcher"
)

// This file holds the start and the end of a rank, and communicators.

// The errors that [errors.Is] can find.
var (
	// ErrTruncated means that a message is longer than its receive's buffer. The message is dropped, and the buffer is
	// not changed.
	ErrTruncated = core.ErrTruncated
	// ErrType means that a message has another element type than its receive. The message is dropped.
	ErrType = core.ErrType
	// ErrMismatch means that ranks have made different collective calls. The error names both calls.
	ErrMismatch = core.ErrMismatch
	// ErrRankDead means that a call depends on a rank which has ended without Finalize, or cannot be reached.
	ErrRankDead = core.ErrRankDead
	// ErrFinalized is the error of any call after Finalize.
	ErrFinalized = core.ErrFinalized
)

// A Comm is a communicator: some ranks, numbered from 0, whose messages are apart from those of any other.
type Comm core.Comm

func (c *Comm) inner() *core.Comm { return (*core.Comm)(c) }

// process is global because a process has one launcher, and Finalize and Abort take no communicator.
var process struct {
	sync.Mutex
	begun    bool
	world    *core.Comm
	launcher *launcher.Client
}

// Init joins the job, and returns the communicator of all its ranks. It waits until all have called it.
// A process may call it once.
func Init() (*Comm, error) {
	process.Lock()
	defer process.Unlock()
	if process.begun {
		return nil, errors.New("mpi: Init has been called already")
	}
	process.begun = true
	client, err := launcher.Connect(os.Getenv)
	if err != nil {
		return nil, wrap("Init", err)
	}
	config := core.Config{Hosts: []int32{0}, OnlyTCP: launcher.OnlyTCP(os.Getenv)}
	if launcher.IsVerbose(os.Getenv) {
		config.Verbose = os.Stderr
	}
	process.launcher = client
	if client != nil {
		if err := join(client, &config); err != nil {
			return nil, wrap("Init", err)
		}
	}
	process.world, err = core.Start(config)
	return (*Comm)(process.world), wrap("Init", err)
}

// join fills in the parts of config that come from the launcher.
func join(client *launcher.Client, config *core.Config) (err error) {
	config.Rank = client.Rank
	config.Launcher = client
	// The page comes first, so that a rank which waits in Init can be seen to.
	config.Page = core.OpenPage(os.Getenv("RANKRUN_RECORDER"), client.Size)
	if err := client.Init(); err != nil {
		return err
	}
	if config.Hosts, err = client.Hosts(); err != nil {
		return err
	}
	if spansHosts := slices.Min(config.Hosts) != slices.Max(config.Hosts); spansHosts {
		config.Addresses, err = launcher.Addresses(os.Getenv)
	}
	return err
}

// Finalize leaves the job, once all ranks have called it. A rank that exits without it is taken to have failed.
// It returns [ErrMismatch] if a collective's message has come for which this rank has made no call.
//
// It may be deferred. During a panic, recovered or not, it waits for the others for only 3 s, so that the panic can
// end the job.
func Finalize() error {
	process.Lock()
	world, client := process.world, process.launcher
	process.Unlock()
	if world == nil {
		return errors.New("mpi: Finalize: Init has not succeeded")
	}
	if isPanicking() {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		world = world.WithContext(ctx)
	}
	err := world.Finalize()
	if (err == nil || errors.Is(err, ErrMismatch)) && client != nil {
		err = cmp.Or(client.Finalize(), err)
	}
	return wrap("Finalize", err)
}

// isPanicking looks for the runtime's panic function among the callers, since recover would stop the panic.
func isPanicking() bool {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for {
		frame, more := frames.Next()
		if !more {
			return false
		}
		if frame.Function == "runtime.gopanic" {
			return true
		}
	}
}

// Abort ends the whole job, with an exit status.
func Abort(status int) {
	// Init may hold the lock for as long as it waits for other ranks. The exit alone then ends the job.
	if process.TryLock() && process.launcher != nil {
		if process.world != nil {
			process.world.NoteAbort()
		}
		process.launcher.Abort(status)
	}
	os.Exit(status)
}

func wrap(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("mpi: %s: %w", call, err)
}

// Rank returns this process's number in c.
func (c *Comm) Rank() int { return c.inner().CommRank() }

// Size returns the number of ranks in c.
func (c *Comm) Size() int { return c.inner().Size() }

// WithContext returns the same communicator, with blocking calls that return ctx's error once it ends.
// One that need not wait may succeed even then.
//
// A receive that is cancelled has taken no message: if one has begun to arrive, the receive completes.
// A send that is cancelled may still be delivered, from a copy. A collective that is cancelled fails
// on all ranks that are still in it, and so do all later ones on that communicator.
// Communicators that are made from it do not inherit ctx.
func (c *Comm) WithContext(ctx context.Context) *Comm { return (*Comm)(c.inner().WithContext(ctx)) }

// Dup returns a new communicator of the same ranks. It is collective.
func (c *Comm) Dup() (*Comm, error) {
	child, err := c.inner().Dup()
	return (*Comm)(child), wrap("Dup", err)
}

// Split returns a new communicator of the ranks that give the same color, in the order of their keys and then of
// their ranks. It returns nil for a negative color. It is collective.
func (c *Comm) Split(color, key int) (*Comm, error) {
	child, err := c.inner().Split(color, key)
	return (*Comm)(child), wrap("Split", err)
}

// SplitByHost returns a new communicator of the ranks on this one's host. It is collective.
func (c *Comm) SplitByHost() (*Comm, error) { return c.Split(c.inner().Host(), 0) }

// Free lets go of a communicator from Dup or Split. It is not collective, and does nothing to the one from Init.
func (c *Comm) Free() { c.inner().Free() }
