package mpi_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/mpi"
	"github.com/rankrun/rankrun/mpi/mpitest"
)

func bothTransports(t *testing.T, ranks int, rank func(*mpi.Comm) error) {
	t.Helper()
	for name, perHost := range map[string]int{"shared memory": 0, "TCP": 1} {
		t.Run(name, func(t *testing.T) { run(t, mpitest.Job{Ranks: ranks, PerHost: perHost}, rank) })
	}
}

// pair runs two ranks that do different things.
func pair(t *testing.T, first, second func(*mpi.Comm) error) {
	t.Helper()
	bothTransports(t, 2, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			return first(c)
		}
		return second(c)
	})
}

func pattern(seed, n int) []int32 {
	data := make([]int32, n)
	for i := range data {
		data[i] = int32(seed<<20 + i)
	}
	return data
}

// An event is one message. All ranks take the events in one order, so the program is correct whether or not sends are
// buffered.
type event struct {
	From, To, Tag, Size int
	Send, Receive       string // the calls to use
	AnyTag              bool
}

func runEvents(ctx context.Context, c *mpi.Comm, events []event) error {
	var requests []*mpi.Request
	var checks []func() error
	for i, e := range events {
		var err error
		switch {
		case e.From != c.Rank():
		case e.Send == "Isend" || e.To == e.From:
			requests = append(requests, mpi.Isend(c, pattern(i, e.Size), e.To, e.Tag))
		case e.Send == "Ssend":
			err = mpi.Ssend(c, pattern(i, e.Size), e.To, e.Tag)
		default:
			err = mpi.Send(c, pattern(i, e.Size), e.To, e.Tag)
		}
		if err != nil {
			return err
		}
		if e.To != c.Rank() {
			continue
		}
		data := make([]int32, e.Size+i%2) // Every other buffer is longer than its message.
		tag := e.Tag
		if e.AnyTag {
			tag = mpi.AnyTag
		}
		check := func(status mpi.Status, err error) error {
			want := mpi.Status{Source: e.From, Tag: e.Tag, Count: e.Size}
			if err == nil && (status != want || !slices.Equal(data[:e.Size], pattern(i, e.Size))) {
				return fmt.Errorf("message %d came wrong, as %+v", i, status)
			}
			return err
		}
		if e.Receive == "Irecv" {
			r := mpi.Irecv(c, data, e.From, tag)
			requests = append(requests, r)
			checks = append(checks, func() error { return check(r.Wait(ctx)) })
			continue
		}
		if e.Receive == "Probe" {
			if status, err := mpi.Probe[int32](c, e.From, tag); status.Count != e.Size {
				return fmt.Errorf("message %d was probed as %+v: %w", i, status, err)
			}
		}
		if err := check(mpi.Recv(c, data, e.From, tag)); err != nil {
			return err
		}
	}
	err := mpi.Waitall(ctx, requests...)
	for _, check := range checks {
		err = cmp.Or(err, check())
	}
	return err
}

func TestRandomCorrectPrograms(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := mpitest.Job{
			Ranks:   rapid.IntRange(1, 5).Draw(t, "ranks"),
			PerHost: rapid.IntRange(0, 2).Draw(t, "per host"),
		}
		events := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) event {
			return event{
				From:    rapid.IntRange(0, job.Ranks-1).Draw(t, "from"),
				To:      rapid.IntRange(0, job.Ranks-1).Draw(t, "to"),
				Tag:     rapid.IntRange(0, 2).Draw(t, "tag"),
				Size:    rapid.SampledFrom([]int{0, 1, 4, 5, 2049, 16384, 16385, 100_003}).Draw(t, "size"),
				Send:    rapid.SampledFrom([]string{"Isend", "Ssend", "Send"}).Draw(t, "send"),
				Receive: rapid.SampledFrom([]string{"Irecv", "Recv", "Probe"}).Draw(t, "receive"),
				AnyTag:  rapid.Bool().Draw(t, "any tag"),
			}
		}), 10, 40).Draw(t, "events")
		if err := job.Run(func(c *mpi.Comm) error { return runEvents(context.Background(), c, events) }); err != nil {
			t.Fatal(err)
		}
	})
}

func TestManyGoroutines(t *testing.T) {
	const goroutines, messages = 8, 100
	bothTransports(t, 3, func(c *mpi.Comm) error {
		var running sync.WaitGroup
		errs := make([]error, goroutines)
		for tag := range goroutines {
			own, err := c.Dup()
			if err != nil {
				return err
			}
			running.Go(func() {
				for i := 0; i < messages && errs[tag] == nil; i++ {
					data, sum := pattern(i, 1+i%3*10000), []int{tag}
					status, err := mpi.Sendrecv(c, data, (c.Rank()+1)%3, tag, data, mpi.AnySource, tag)
					errs[tag] = cmp.Or(err, mpi.Allreduce(own, sum, sum, mpi.Sum))
					isIntact := slices.Equal(data, pattern(i, len(data)))
					if status.Source != (c.Rank()+2)%3 || !isIntact || sum[0] != 3*tag {
						errs[tag] = fmt.Errorf("message %d came wrong: %w", i, errs[tag])
					}
				}
			})
		}
		running.Wait()
		return errors.Join(errs...)
	})
}

func TestMessagesThatDoNotFit(t *testing.T) {
	for _, n := range []int{3, 1 << 20} {
		pair(t, func(c *mpi.Comm) error {
			return cmp.Or(
				mpi.Send(c, pattern(1, n), 1, 0),
				mpi.Send(c, pattern(2, n), 1, 0),
				mpi.Send(c, pattern(3, n), 1, 0))
		}, func(c *mpi.Comm) error {
			data := make([]int32, n)
			_, errShort := mpi.Recv(c, data[:n-1], 0, 0)
			_, errType := mpi.Recv(c, make([]float32, n), 0, 0)
			namesType := errors.Is(errType, mpi.ErrType) && strings.Contains(errType.Error(), "sent int32")
			if !errors.Is(errShort, mpi.ErrTruncated) || !namesType || slices.Max(data) != 0 {
				return fmt.Errorf("got %w and %w", errShort, errType)
			}
			if _, err := mpi.Recv(c, data, 0, 0); !slices.Equal(data, pattern(3, n)) {
				return fmt.Errorf("the next message came wrong: %w", err)
			}
			return nil
		})
	}
}

func TestBadArguments(t *testing.T) {
	mpitest.Run(t, 1, func(c *mpi.Comm) error {
		_, errRequest := mpi.Irecv(c, []int{0}, -5, 0).Wait(t.Context())
		for want, err := range map[string]error{
			"no rank 1":   mpi.Send(c, []int{0}, 1, 0),
			"no rank -1":  mpi.Send(c, []int{0}, mpi.AnySource, 0),
			"no rank -5":  errRequest,
			"tag -1":      mpi.Send(c, []int{0}, 0, mpi.AnyTag),
			"type string": mpi.Send(c, []string{""}, 0, 0),
			"*int":        mpi.Bcast(c, []struct{ p *int }{}, 0),
			"is nil":      mpi.Scan(c, []int{}, nil, nil),
			"no root 3":   mpi.Bcast(c, []int{}, 3),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want %q, got %v", want, err)
			}
		}
		return nil
	})
}

func TestCancelledWaitsLoseNothing(t *testing.T) {
	soon := func(c *mpi.Comm) (*mpi.Comm, context.Context) {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		t.Cleanup(cancel)
		return c.WithContext(ctx), ctx
	}
	pair(t, func(c *mpi.Comm) error {
		timed, ctx := soon(c)
		data, late := pattern(1, 1<<18), []int{0}
		requests := []*mpi.Request{nil, mpi.Irecv(c, late, 1, 1)}
		_, errRecv := mpi.Recv(timed, []int{0}, 1, 1)
		errSend := mpi.Ssend(timed, data, 1, 0)
		_, _, errWait := mpi.Waitany(ctx, requests)
		_, done, _ := requests[1].Test()
		clear(data) // The cancelled send must go on from a copy.
		timedOut := func(err error) bool { return errors.Is(err, context.DeadlineExceeded) }
		if done || !timedOut(errRecv) || !timedOut(errSend) || !timedOut(errWait) {
			return fmt.Errorf("got %w, %w and %w", errRecv, errSend, errWait)
		}
		_ = c.Barrier()
		if index, _, err := mpi.Waitany(t.Context(), requests); index != 1 || requests[1] != nil || late[0] != 7 {
			return fmt.Errorf("got request %d: %w", index, err)
		}
		return nil
	}, func(c *mpi.Comm) error {
		data := make([]int32, 1<<18)
		_ = c.Barrier()
		if _, err := mpi.Recv(c, data, 0, 0); !slices.Equal(data, pattern(1, len(data))) {
			return fmt.Errorf("the cancelled send came wrong: %w", err)
		}
		return mpi.Send(c, []int{7}, 0, 1)
	})
}

func TestRequestsMoveInTheBackground(t *testing.T) {
	received := make(chan struct{})
	pair(t, func(c *mpi.Comm) error {
		r := mpi.Isend(c, pattern(1, 1<<20), 1, 0)
		<-received
		return mpi.Waitall(t.Context(), r)
	}, func(c *mpi.Comm) error {
		_, err := mpi.Recv(c, make([]int32, 1<<20), 0, 0)
		received <- struct{}{}
		return err
	})
}

func TestLostRankIsAnError(t *testing.T) {
	errGone := errors.New("gone")
	for _, perHost := range []int{0, 1} {
		for name, call := range map[string]func(*mpi.Comm) error{
			"Recv":    func(c *mpi.Comm) error { _, err := mpi.Recv(c, []int{0}, 2, 0); return err },
			"any":     func(c *mpi.Comm) error { _, err := mpi.Recv(c, []int{0}, mpi.AnySource, 0); return err },
			"Send":    func(c *mpi.Comm) error { return mpi.Send(c, make([]byte, 1<<22), 2, 0) },
			"Barrier": (*mpi.Comm).Barrier,
		} {
			var lost atomic.Int32
			_ = mpitest.Job{Ranks: 4, PerHost: perHost}.Run(func(c *mpi.Comm) error {
				if err := c.Barrier(); c.Rank() != 2 && errors.Is(cmp.Or(err, call(c)), mpi.ErrRankDead) {
					lost.Add(1)
				}
				return errGone
			})
			if lost.Load() != 3 {
				t.Errorf("%s, with %d on each host: %d ranks have noticed", name, perHost, lost.Load())
			}
		}
	}
}

func TestRankThatWasNeverHeardFromIsMissed(t *testing.T) {
	for _, perHost := range []int{0, 1} {
		var lost atomic.Int32
		_ = mpitest.Job{Ranks: 4, PerHost: perHost}.Run(func(c *mpi.Comm) error {
			if c.Rank() != 2 {
				if _, err := mpi.Recv(c, []int{0}, mpi.AnySource, 0); errors.Is(err, mpi.ErrRankDead) {
					lost.Add(1)
				}
			}
			return errors.New("gone")
		})
		if lost.Load() != 3 {
			t.Errorf("with %d on each host, %d ranks have noticed", perHost, lost.Load())
		}
	}
}

func TestChildOutlivesItsParentsContext(t *testing.T) {
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		ctx, cancel := context.WithCancel(context.Background())
		child, err := c.WithContext(ctx).Dup()
		cancel()
		if err != nil {
			return err
		}
		time.Sleep(time.Duration(c.Rank()) * 50 * time.Millisecond)
		return child.Barrier()
	})
}

func TestCancelledSendrecvKeepsWhatHasCome(t *testing.T) {
	pair(t, func(c *mpi.Comm) error {
		if _, err := mpi.Probe[int](c, 1, 0); err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_, err := mpi.Sendrecv(c.WithContext(ctx), make([]int, 1<<17), 1, 0, []int{0}, 1, 0)
		return cmp.Or(err, c.Barrier(), c.Barrier())
	}, func(c *mpi.Comm) error {
		if err := cmp.Or(mpi.Send(c, []int{1}, 0, 0), c.Barrier()); err != nil {
			return err
		}
		_, err := mpi.Recv(c, make([]int, 1<<17), 0, 0)
		return cmp.Or(err, c.Barrier())
	})
}

func TestDeadlockEndsAtTheTimeout(t *testing.T) {
	job := mpitest.Job{Ranks: 2, Timeout: 2 * time.Second}
	err := job.Run(func(c *mpi.Comm) error { return mpi.Ssend(c, []int{0}, 1-c.Rank(), 0) })
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "Ssend: the job's Timeout") {
		t.Error(err)
	}
}

func TestCallsDoNotAllocate(t *testing.T) {
	for _, n := range []int{1, 8 << 10, 64 << 10} {
		bothTransports(t, 2, func(c *mpi.Comm) (err error) {
			const runs = 200
			in, out := make([]float64, n), make([]float64, n)
			step := func() {
				_, errSwap := mpi.Sendrecv(c, in, 1-c.Rank(), 0, out, 1-c.Rank(), 0)
				err = cmp.Or(err, errSwap, mpi.Allreduce(c, in, out, mpi.Sum), mpi.Reduce(c, in, out, mpi.Max, 0))
			}
			if c.Rank() == 1 {
				for range runs + 1 {
					step()
				}
			} else if count := testing.AllocsPerRun(runs, step); count > 0 {
				return fmt.Errorf("a step of %d elements makes %v allocations", n, count)
			}
			return err
		})
	}
}

func TestNothingOfTheLauncherIsImported(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".", "./mpitest").Output()
	imports := func(path string) bool { return bytes.Contains(output, []byte(path)) }
	if err != nil || !imports("rankrun/mpi") || imports("rankrun/internal") {
		t.Errorf("%v\n%s", err, output)
	}
}
