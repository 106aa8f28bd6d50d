// Goranks does what its argument names, with the Go package.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/mpi"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	world, err := mpi.Init()
	check(err)
	map[string]func(*mpi.Comm){
		"hello": hello, "reduces": reduces, "killed": killed, "ring": ring, "sleeps": sleeps,
		"skips": skips, "differs": differs, "tag": tag, "polls": polls, "steps": steps,
		"retries": retries, "listens": listens, "panics": panics, "recovers": recovers,
		"abort": func(*mpi.Comm) { mpi.Abort(42) },
	}[os.Args[1]](world)
	check(mpi.Finalize()) // in Finalize
}

func hello(world *mpi.Comm) {
	sum := slices.Repeat([]int{world.Rank()}, 100_000)
	check(mpi.Allreduce(world, sum, sum, mpi.Sum))
	host, err := os.Hostname()
	check(err)
	fmt.Printf("rank %d of %d on %s: sum %d\n", world.Rank(), world.Size(), host, slices.Max(sum))
}

// reduces has a slow root, and prints whether every rank's heap has stayed small.
func reduces(world *mpi.Comm) {
	in, out, grown := make([]float64, 22), make([]float64, 22), []uint64{0}
	var stats runtime.MemStats
	for step := range 1000 {
		in[0] = float64(step)
		if world.Rank() == 0 {
			time.Sleep(time.Millisecond)
		}
		for range 5 {
			check(mpi.Reduce(world, in, out, mpi.Sum, 0))
		}
		check(mpi.Allreduce(world, in, out, mpi.Sum))
		if out[0] != float64(step*world.Size()) {
			log.Fatal("a wrong sum")
		}
	}
	runtime.ReadMemStats(&stats)
	grown[0] = stats.HeapSys >> 20
	check(mpi.Reduce(world, grown, grown, mpi.Max, 0))
	if world.Rank() == 0 {
		fmt.Println("the largest heap is under 32 MiB:", grown[0] < 32)
	}
}

// killed passes large messages round, until the last rank kills itself.
func killed(world *mpi.Comm) {
	signal.Ignore(syscall.SIGTERM)
	data := make([]float64, 1<<21)
	check(world.Barrier())
	if world.Rank() == world.Size()-1 {
		time.AfterFunc(300*time.Millisecond, func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) })
	}
	for {
		if err := mpi.Allreduce(world, data, data, mpi.Sum); err != nil {
			fmt.Println(errors.Is(err, mpi.ErrRankDead))
			os.Exit(3)
		}
	}
}

func ring(world *mpi.Comm) {
	if world.Rank() < 2 {
		_, _ = mpi.Recv(world, []int{0}, 1-world.Rank(), 7) // in ring
	}
	check(world.Barrier())
}

func sleeps(world *mpi.Comm) {
	if world.Rank() == 1 {
		time.Sleep(time.Hour) // in sleeps
	}
	check(world.Barrier())
}

func skips(world *mpi.Comm) {
	if world.Rank() != 1 {
		check(world.Barrier())
	}
}

// differs sends no message, so that the ranks cannot tell by themselves.
func differs(world *mpi.Comm) {
	root := 2
	if world.Rank() == 2 {
		root = 0
	}
	check(mpi.Bcast(world, []int{0}, root)) // in differs
}

func tag(world *mpi.Comm) {
	if world.Rank() < 2 {
		_, _ = mpi.Sendrecv(world, []int{0}, 1-world.Rank(), 17, []int{0}, 1-world.Rank(), 71) // in tag
	}
}

func polls(world *mpi.Comm) {
	r := mpi.Irecv(world, []int{0}, (world.Rank()+1)%world.Size(), 0)
	for done := false; !done; {
		_, done, _ = r.Test() // in polls
	}
}

func retries(world *mpi.Comm) {
	for {
		ctx, cancel := context.WithTimeout(context.Background(), 500*time.Millisecond)
		_, _ = mpi.Recv(world.WithContext(ctx), []int{0}, (world.Rank()+1)%world.Size(), 0) // in retries
		cancel()
	}
}

// listens has a goroutine that waits on every rank, and is not what holds the job up.
func listens(world *mpi.Comm) {
	go func() { _, _ = mpi.Recv(world, []int{0}, mpi.AnySource, 9) }()
	sleeps(world)
}

func panics(world *mpi.Comm) {
	defer func() { _ = mpi.Finalize() }()
	if world.Rank() == 1 {
		panic("the model has blown up")
	}
	_ = world.Barrier()
	time.Sleep(time.Hour)
}

func recovers(*mpi.Comm) {
	defer func() {
		fmt.Println(recover(), mpi.Finalize())
		os.Exit(0)
	}()
	panic("recovered")
}

func steps(world *mpi.Comm) {
	for step := 0; ; step++ {
		_, err := mpi.Sendrecv(world, []int{0}, 1-world.Rank(), 0, []int{0}, 1-world.Rank(), 0)
		check(err)
		if step == 10 {
			fmt.Println("under way")
		}
	}
}
