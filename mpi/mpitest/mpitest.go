// Package mpitest runs the ranks of a job as goroutines, inside one go test. They use the real transports.
package mpitest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/rankrun/rankrun/mpi"
	"github.com/rankrun/rankrun/mpi/internal/core"
)

// A Job describes ranks to run.
type Job struct {
	Ranks int
	// PerHost ranks share each pretended host, and the hosts use TCP on the loopback address. 0 is one host.
	PerHost int
	// Timeout fails the calls of ranks that still wait after so long. 0 is one minute.
	Timeout time.Duration
}

// Run calls rank on each of n ranks, and fails the test with their errors.
func Run(t testing.TB, n int, rank func(world *mpi.Comm) error) {
	t.Helper()
	if err := (Job{Ranks: n}).Run(rank); err != nil {
		t.Fatal(err)
	}
}

// Run calls rank on each rank, and joins their errors. It must not call Init or Finalize.
// A rank that returns an error has ended, so that others which wait for it get [mpi.ErrRankDead].
func (j Job) Run(rank func(world *mpi.Comm) error) error {
	if j.Ranks < 1 {
		return fmt.Errorf("mpitest: a job needs at least one rank, not %d", j.Ranks)
	}
	hosts, errs := make([]int32, j.Ranks), make([]error, j.Ranks)
	for i := range hosts {
		hosts[i] = int32(i / cmp.Or(j.PerHost, j.Ranks))
	}
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(j.Timeout, time.Minute))
	defer cancel()
	whole, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	shared := &board{ranks: j.Ranks, ctx: whole, all: make(chan struct{})}
	var running sync.WaitGroup
	for i := range hosts {
		running.Go(func() {
			defer lose(fmt.Errorf("%w: rank %d has ended", mpi.ErrRankDead, i))
			if err := play(ctx, core.Config{Rank: i, Hosts: hosts, Launcher: shared, InProcess: true}, rank); err != nil {
				errs[i] = fmt.Errorf("rank %d: %w", i, err)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

func play(ctx context.Context, config core.Config, rank func(*mpi.Comm) error) error {
	world, err := core.Start(config)
	if err != nil {
		return err
	}
	defer world.Close() // also after t.Fatal
	defer context.AfterFunc(ctx, func() { world.Stop(fmt.Errorf("the job's Timeout has passed: %w", ctx.Err())) })()
	if err := rank((*mpi.Comm)(world)); err != nil {
		return err
	}
	return world.Finalize()
}

// A board stands for the launcher.
type board struct {
	ranks  int
	ctx    context.Context
	values sync.Map

	mu      sync.Mutex
	arrived int
	all     chan struct{}
}

func (b *board) Put(key, value string) error {
	b.values.Store(key, value)
	return nil
}

func (b *board) Get(key string) (string, error) {
	if value, ok := b.values.Load(key); ok {
		return value.(string), nil
	}
	return "", errors.New("no rank has put " + key)
}

func (b *board) Barrier() error {
	b.mu.Lock()
	all := b.all
	if b.arrived++; b.arrived%b.ranks == 0 {
		close(all)
		b.all = make(chan struct{})
	}
	b.mu.Unlock()
	select {
	case <-all:
	case <-b.ctx.Done():
	}
	select {
	case <-all: // a rank that has passed may have ended already
		return nil
	default:
		return context.Cause(b.ctx)
	}
}
