package mpi_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/rankrun/rankrun/mpi"
	"github.com/rankrun/rankrun/mpi/mpitest"
)

// Started by itself, a program is a job of one rank. Under rankrun -n 4, it would print 10.
func Example() {
	world, err := mpi.Init()
	if err != nil {
		log.Fatal(err)
	}
	sum := []int{world.Rank() + 1}
	if err := mpi.Allreduce(world, sum, sum, mpi.Sum); err != nil {
		log.Fatal(err)
	}
	if world.Rank() == 0 {
		fmt.Println(sum[0])
	}
	if err := mpi.Finalize(); err != nil {
		log.Fatal(err)
	}
	// Output: 1
}

// Probe tells how much room a message needs.
func ExampleProbe() {
	err := mpitest.Job{Ranks: 2}.Run(func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			return mpi.Send(world, []byte("hello"), 1, 7)
		}
		status, err := mpi.Probe[byte](world, mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		text := make([]byte, status.Count)
		_, err = mpi.Recv(world, text, status.Source, status.Tag)
		fmt.Printf("%s from rank %d\n", text, status.Source)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: hello from rank 0
}

// An operator of one's own finds the highest peak, and where it is.
func ExampleOp() {
	type peak struct {
		Height float64
		Rank   int
	}
	higher := func(dst, a, b []peak) {
		for i := range dst {
			if b[i].Height > a[i].Height {
				dst[i] = b[i]
			} else {
				dst[i] = a[i]
			}
		}
	}
	err := mpitest.Job{Ranks: 4}.Run(func(world *mpi.Comm) error {
		best := []peak{{[]float64{2, 9, 4, 1}[world.Rank()], world.Rank()}}
		err := mpi.Reduce(world, best, best, higher, 0)
		if world.Rank() == 0 {
			fmt.Printf("%+v\n", best[0])
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {Height:9 Rank:1}
}

// A context puts a limit on a wait.
func ExampleComm_WithContext() {
	err := mpitest.Job{Ranks: 1}.Run(func(world *mpi.Comm) error {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
		defer cancel()
		_, err := mpi.Recv(world.WithContext(ctx), make([]int, 1), 0, 0)
		return err
	})
	fmt.Println(err)
	// Output: rank 0: mpi: Recv: context deadline exceeded
}
