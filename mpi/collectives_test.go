package mpi_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/mpi"
	"github.com/rankrun/rankrun/mpi/mpitest"
)

// An affine is a map of the integers. To compose them is associative, and does not commute.
type affine struct{ times, plus uint32 }

func compose(dst, a, b []affine) {
	for i := range dst {
		dst[i] = affine{a[i].times * b[i].times, a[i].plus*b[i].times + b[i].plus}
	}
}

// A triple has 24 bytes, so the parts of a message can end inside one.
type triple [3]affine

func composeTriples(dst, a, b []triple) {
	for i := range dst {
		compose(dst[i][:], a[i][:], b[i][:])
	}
}

// A fixture is an element type, with an operator and some input for each rank. Reference results are worked out from
// that on one goroutine.
type fixture[T comparable] struct {
	element func(rank, i int) T
	op      mpi.Op[T]
}

func tripleOf(rank, i int) triple { return triple{affineOf(rank, i), {1, 2}, affineOf(i, rank)} }

func affineOf(rank, i int) affine { return affine{uint32(2*rank + 4*i + 3), uint32(rank<<20 + i + 1)} }

func (k fixture[T]) input(rank, first, n int) []T {
	data := make([]T, n)
	for i := range data {
		data[i] = k.element(rank, first+i)
	}
	return data
}

func (k fixture[T]) sum(ranks, n int) []T {
	sum := k.input(0, 0, n)
	for rank := 1; rank < ranks; rank++ {
		k.op(sum, sum, k.input(rank, 0, n))
	}
	return sum
}

// A trial is one rank's part in the collectives of one size.
type trial[T comparable] struct {
	fixture[T]
	*mpi.Comm
	n       int
	inPlace bool
	err     error
}

func (t *trial[T]) want(call string, err error, got, want []T) {
	if err == nil && !slices.Equal(got, want) {
		err = errors.New("the result is wrong")
	}
	if err != nil && t.err == nil {
		t.err = fmt.Errorf("%s of %d %T, in place %v: %w", call, t.n, t.element(0, 0), t.inPlace, err)
	}
}

// buffers returns this rank's input, and as much room for a result.
func (t *trial[T]) buffers(n int) (in, out []T) {
	in = t.input(t.Rank(), 0, n)
	if t.inPlace {
		return in, in
	}
	return in, make([]T, n)
}

// parts returns the ranks' counts, which vary if asked, and where this rank's part starts.
func (t *trial[T]) parts(vary bool) (counts []int, first, total int) {
	for rank := range t.Size() {
		count := t.n / t.Size()
		if vary {
			count = (count + 1) * (rank % 3)
		}
		counts = append(counts, count)
		if rank == t.Rank() {
			first = total
		}
		total += count
	}
	return counts, first, total
}

func (t *trial[T]) gathered(counts []int) (all []T) {
	for rank, count := range counts {
		all = append(all, t.input(rank, 0, count)...)
	}
	return all
}

// gathering returns this rank's part, and room for all.
func (t *trial[T]) gathering(count, first, total int) (in, out []T) {
	in, out = t.input(t.Rank(), 0, count), make([]T, total)
	if t.inPlace {
		in = append(out[first:first], in...)
	}
	return in, out
}

func (t *trial[T]) rooted(root int) {
	onRoot := func(data []T) []T {
		if t.Rank() != root {
			return data[:0]
		}
		return data
	}
	in, out := t.buffers(t.n)
	t.want("Reduce", mpi.Reduce(t.Comm, in, onRoot(out), t.op, root), onRoot(out), t.sum(t.Size(), len(onRoot(out))))
	in, _ = t.buffers(t.n)
	t.want("Bcast", mpi.Bcast(t.Comm, in, root), in, t.input(root, 0, t.n))

	counts, first, total := t.parts(false)
	own := counts[t.Rank()]
	in, out = t.gathering(own, first, total)
	t.want("Gather", mpi.Gather(t.Comm, in, onRoot(out), root), onRoot(out), onRoot(t.gathered(counts)))
	in, out = t.buffers(total)
	part := out[first:][:own]
	t.want("Scatter", mpi.Scatter(t.Comm, onRoot(in), part, root), part, t.input(root, first, own))

	counts, first, total = t.parts(true)
	own = counts[t.Rank()]
	in, out = t.gathering(own, first, total)
	t.want("Gatherv", mpi.Gatherv(t.Comm, in, onRoot(out), counts, root), onRoot(out), onRoot(t.gathered(counts)))
	in, out = t.buffers(total)
	part = out[first:][:own]
	t.want("Scatterv", mpi.Scatterv(t.Comm, onRoot(in), counts, part, root), part, t.input(root, first, own))
}

func (t *trial[T]) unrooted() {
	t.want("Barrier", t.Barrier(), nil, nil)
	in, out := t.buffers(t.n)
	t.want("Allreduce", mpi.Allreduce(t.Comm, in, out, t.op), out, t.sum(t.Size(), t.n))
	in, out = t.buffers(t.n)
	t.want("Scan", mpi.Scan(t.Comm, in, out, t.op), out, t.sum(t.Rank()+1, t.n))
	theirs := func(first, own int) (all []T) {
		for rank := range t.Size() {
			all = append(all, t.input(rank, first, own)...)
		}
		return all
	}

	counts, first, total := t.parts(false)
	own := counts[t.Rank()]
	in, out = t.gathering(own, first, total)
	t.want("Allgather", mpi.Allgather(t.Comm, in, out), out, t.gathered(counts))
	in, out = t.buffers(total)
	t.want("Alltoall", mpi.Alltoall(t.Comm, in, out), out, theirs(first, own))

	counts, first, total = t.parts(true)
	own = counts[t.Rank()]
	in, out = t.gathering(own, first, total)
	t.want("Allgatherv", mpi.Allgatherv(t.Comm, in, out, counts), out, t.gathered(counts))
	in, out = t.buffers(total)
	sum := t.sum(t.Size(), total)
	t.want("ReduceScatter", mpi.ReduceScatter(t.Comm, in, out[:own], counts, t.op), out[:own], sum[first:][:own])
	in, out = t.input(t.Rank(), 0, total), make([]T, own*t.Size())
	outCounts := slices.Repeat([]int{own}, t.Size())
	t.want("Alltoallv", mpi.Alltoallv(t.Comm, in, counts, out, outCounts), out, theirs(first, own))
}

// try runs all collectives at each size. It takes one root for a size, but all roots for the smallest or in a full run.
func (k fixture[T]) try(c *mpi.Comm, sizes ...int) error {
	for i, n := range sizes {
		t := &trial[T]{fixture: k, Comm: c, n: n, inPlace: (i+c.Size())%2 == 0}
		for root := range c.Size() {
			if n < 2 || root == i%c.Size() || isFull() {
				t.rooted(root)
			}
		}
		t.unrooted()
		if t.err != nil {
			return t.err
		}
	}
	return nil
}

func TestCollectivesAgainstAReference(t *testing.T) {
	affines := fixture[affine]{affineOf, compose}
	triples := fixture[triple]{tripleOf, composeTriples}
	for ranks := 1; ranks <= 17; ranks++ {
		for i, perHost := range []int{0, 1, 5} {
			// The sizes lie on either side of 1 KiB, 8 KiB and 128 KiB.
			sizes := []int{0, 1, 128, 129, 1024, 1025}
			if ranks%3 == i || ranks <= 3 || isFull() {
				sizes = append(sizes, 16383, 16384+ranks)
			}
			if ranks <= 3 { // With this size, each block of an Alltoall has 128 KiB.
				sizes = append(sizes, 16384*ranks)
			}
			t.Run(fmt.Sprintf("%d ranks, %d on each host", ranks, cmp.Or(perHost, ranks)), func(t *testing.T) {
				run(t, mpitest.Job{Ranks: ranks, PerHost: perHost, Timeout: 10 * time.Minute}, func(c *mpi.Comm) error {
					return cmp.Or(affines.try(c, sizes...), triples.try(c, 700))
				})
			})
		}
	}
}

func isFull() bool { return os.Getenv("RANKRUN_FULL") != "" }

func run(t *testing.T, job mpitest.Job, rank func(*mpi.Comm) error) {
	t.Helper()
	if err := job.Run(rank); err != nil {
		t.Fatal(err)
	}
}

func TestFloatingPointResultsRepeat(t *testing.T) {
	uneven := fixture[float64]{element: func(rank, i int) float64 { return math.Exp(float64((rank*7+i)%40)) / 3 }}
	for _, n := range []int{3, 2000, 40000} {
		var results sync.Map
		for range 3 {
			run(t, mpitest.Job{Ranks: 7, PerHost: 3}, func(c *mpi.Comm) error {
				data := uneven.input(c.Rank(), 0, n)
				err := mpi.Allreduce(c, data, data, mpi.Sum)
				if first, _ := results.LoadOrStore(n, data); !slices.Equal(first.([]float64), data) {
					return errors.New("the sums differ")
				}
				return err
			})
		}
	}
}

func checkOp[T mpi.Real](t *rapid.T, values []T, op mpi.Op[T], plain func(a, b T) T) {
	n := rapid.IntRange(0, 100).Draw(t, "length")
	operands := rapid.SliceOfN(rapid.SampledFrom(values), n, n)
	a, b := operands.Draw(t, "a"), operands.Draw(t, "b")
	got := slices.Clone(a)
	op(got, got, b)
	for i := range got {
		if want := plain(a[i], b[i]); fmt.Sprint(got[i]) != fmt.Sprint(want) {
			t.Fatalf("%v and %v gave %v, not %v", a[i], b[i], got[i], want)
		}
	}
}

func checkOps[T mpi.Real](t *rapid.T, values ...T) {
	checkOp(t, values, mpi.Sum, func(a, b T) T { return a + b })
	checkOp(t, values, mpi.Prod, func(a, b T) T { return a * b })
	checkOp(t, values, mpi.Min, func(a, b T) T { return min(a, b) })
	checkOp(t, values, mpi.Max, func(a, b T) T { return max(a, b) })
}

func TestVectorsAgreeWithGo(t *testing.T) {
	nan, inf, minusZero := math.NaN(), math.Inf(1), math.Copysign(0, -1)
	rapid.Check(t, func(t *rapid.T) {
		checkOps(t, 0, minusZero, 1.5, -3, nan, inf, -inf)
		checkOps(t, 0, float32(minusZero), 1.5, -3, float32(nan), float32(inf))
		checkOps(t, 0, -1, 1<<32-1, math.MaxInt64)
		checkOps[uint32](t, 0, 7, 1<<16-1, math.MaxUint32)
	})
}

func TestCommunicators(t *testing.T) {
	run(t, mpitest.Job{Ranks: 7, PerHost: 3}, func(world *mpi.Comm) error {
		color := world.Rank()%3 - 1
		third, errSplit := world.Split(color, -world.Rank())
		host, errHost := world.SplitByHost()
		twin, errDup := world.Dup()
		if err := cmp.Or(errSplit, errHost, errDup); err != nil || (third == nil) != (color < 0) {
			return fmt.Errorf("got %v, %w", third, err)
		}
		if third != nil {
			got := make([]int, 2)
			err := mpi.Allgather(third, []int{world.Rank()}, got)
			if err != nil || !slices.Equal(got, []int{4 + color, 1 + color}) {
				return fmt.Errorf("the members are %v: %w", got, err)
			}
		}
		if host.Rank() != world.Rank()%3 || host.Size() != []int{3, 3, 1}[world.Rank()/3] {
			return fmt.Errorf("it is %d of %d on its host", host.Rank(), host.Size())
		}
		got := []int{0}
		_ = mpi.Send(twin, []int{1}, world.Rank(), 0)
		_ = mpi.Send(world, []int{2}, world.Rank(), 0)
		if _, err := mpi.Recv(world, got, mpi.AnySource, mpi.AnyTag); got[0] != 2 {
			return fmt.Errorf("a message has changed communicators: %w", err)
		}
		twin.Free()
		if twin.Barrier() == nil {
			return errors.New("a freed communicator works")
		}
		return nil
	})
}

func isMismatch(err error, pattern string) bool {
	return errors.Is(err, mpi.ErrMismatch) && regexp.MustCompile(pattern).MatchString(err.Error())
}

func TestMismatchNamesBothCalls(t *testing.T) {
	data := func(n int) []float64 { return make([]float64, n) }
	allreduce := func(c *mpi.Comm) error { return mpi.Allreduce(c, data(4), data(4), mpi.Sum) }
	for want, odd := range map[string]func(*mpi.Comm) error{
		`Reduce \(collective 1, 4 of float64, root 0\)`: func(c *mpi.Comm) error {
			return mpi.Reduce(c, data(4), data(4), mpi.Sum, 0)
		},
		`Allreduce \(collective 1, 90000 of float64\)`: func(c *mpi.Comm) error {
			return mpi.Allreduce(c, data(90000), data(90000), mpi.Sum)
		},
		`Allreduce \(collective 1, 4 of int64\)`: func(c *mpi.Comm) error {
			return mpi.Allreduce(c, make([]int64, 4), make([]int64, 4), mpi.Sum)
		},
		`Bcast \(collective 1`: func(c *mpi.Comm) error { return mpi.Bcast(c, data(4), 1) },
		`Barrier`:              (*mpi.Comm).Barrier,
	} {
		for _, ranks := range []int{2, 6} {
			mpitest.Run(t, ranks, func(c *mpi.Comm) error {
				call := allreduce
				if c.Rank() == 1 {
					call = odd
				}
				err := cmp.Or(call(c), c.Barrier())
				if !isMismatch(err, want) || !strings.Contains(err.Error(), "Allreduce (collective 1") {
					return fmt.Errorf("want %s, got: %w", want, err)
				}
				return nil
			})
		}
	}
}

func TestFinalizeNamesAMismatchThatHasPassed(t *testing.T) {
	for want, call := range map[string]func(*mpi.Comm) error{
		`rank 0 called Bcast \(.*root 0\), and rank 1 called Bcast \(.*root 1\)`: func(c *mpi.Comm) error {
			return mpi.Bcast(c, []int{0}, c.Rank())
		},
		`rank 1 called Finalize, and rank 0 called Bcast`: func(c *mpi.Comm) error {
			if c.Rank() == 1 {
				return nil
			}
			return mpi.Bcast(c, []int{0}, 0)
		},
	} {
		for _, perHost := range []int{0, 1} {
			if err := (mpitest.Job{Ranks: 2, PerHost: perHost}).Run(call); !isMismatch(err, want) {
				t.Errorf("want %s, got: %v", want, err)
			}
		}
	}
}

func TestWrongArgumentFailsAllRanks(t *testing.T) {
	mpitest.Run(t, 4, func(c *mpi.Comm) error {
		err := mpi.Allgather(c, []int{1}, make([]int, 4-c.Rank()/3))
		if err == nil || !strings.Contains(err.Error(), "out has 3 elements, and must have 4") {
			return fmt.Errorf("got: %w", err)
		}
		return nil
	})
}

func TestRunningAheadTakesBoundedMemory(t *testing.T) {
	const maxGrowth = 8 << 20
	calls := 50_000
	if isFull() {
		calls = 1_000_000
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		in, out := []int{0}, []int{0}
		before := heap()
		if c.Rank() == 0 { // While it probes in vain, it buffers all that rank 1 is able to send.
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, _ = mpi.Probe[int](c.WithContext(ctx), 1, 0)
			if heap()-before > maxGrowth {
				return fmt.Errorf("the heap has grown by %d bytes", heap()-before)
			}
		}
		for in[0] = 0; in[0] < calls; in[0]++ {
			if err := mpi.Reduce(c, in, out, mpi.Sum, 0); err != nil || c.Rank() == 0 && out[0] != 2*in[0] {
				return fmt.Errorf("call %d gave %d: %w", in[0], out[0], err)
			}
		}
		return mpi.Allreduce(c, in, out, mpi.Sum)
	})
}
