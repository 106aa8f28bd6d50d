// Package mpitest runs the ranks of a job as goroutines, inside one go test.
//
// Each rank starts, runs the test's function and finalizes. Only the launcher is replaced: the ranks use real shared
// memory, and TCP on the loopback address. They share the process, so they must not call mpi.Init, Finalize or Abort.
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
	hosts := make([]int32, j.Ranks)
	for i := range hosts {
		hosts[i] = int32(i / cmp.Or(j.PerHost, j.Ranks))
	}
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(j.Timeout, time.Minute))
	defer cancel()
	allAlive, rankEnded := context.WithCancelCause(ctx)
	defer rankEnded(nil)
	launcher := &memoryLauncher{ranks: j.Ranks, allAlive: allAlive, released: make(chan struct{})}
	errs := make([]error, j.Ranks)
	var running sync.WaitGroup
	for i := range hosts {
		running.Go(func() {
			defer rankEnded(fmt.Errorf("%w: rank %d has ended", mpi.ErrRankDead, i))
			config := core.Config{Rank: i, Hosts: hosts, Launcher: launcher, InProcess: true}
			if err := runRank(ctx, config, rank); err != nil {
				errs[i] = fmt.Errorf("rank %d: %w", i, err)
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}

func runRank(ctx context.Context, config core.Config, rank func(*mpi.Comm) error) error {
	world, err := core.Start(config)
	if err != nil {
		return err
	}
	defer world.Close() // This also runs after t.Fatal, which ends the goroutine.
	stop := context.AfterFunc(ctx, func() { world.Stop(fmt.Errorf("the job's Timeout has passed: %w", ctx.Err())) })
	defer stop()
	if err := rank((*mpi.Comm)(world)); err != nil {
		return err
	}
	return world.Finalize()
}

// A memoryLauncher is a core.Launcher for ranks in one process.
type memoryLauncher struct {
	ranks    int
	allAlive context.Context // ends when a rank does, or at the timeout
	values   sync.Map

	mu       sync.Mutex
	arrived  int
	released chan struct{} // closed when all ranks have reached the current barrier
}

func (l *memoryLauncher) Put(key, value string) error {
	l.values.Store(key, value)
	return nil
}

func (l *memoryLauncher) Get(key string) (string, error) {
	if value, ok := l.values.Load(key); ok {
		return value.(string), nil
	}
	return "", errors.New("no rank has put " + key)
}

func (l *memoryLauncher) Barrier() error {
	l.mu.Lock()
	released := l.released
	l.arrived++
	if l.arrived%l.ranks == 0 {
		close(released)
		l.released = make(chan struct{})
	}
	l.mu.Unlock()
	select {
	case <-released:
	case <-l.allAlive.Done():
	}
	// A complete barrier succeeds even if a rank has ended, since that rank may have passed it first.
	select {
	case <-released:
		return nil
	default:
		return context.Cause(l.allAlive)
	}
}
