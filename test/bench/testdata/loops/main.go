// Loops prints the nanoseconds of one ping-pong's half, or of one Allreduce: the median of many batches.
// loops.c is the same in C.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/rankrun/rankrun/mpi"
)

const batches = 31

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	world, err := mpi.Init()
	check(err)
	bytes, errBytes := strconv.Atoi(os.Args[2])
	trips, errTrips := strconv.Atoi(os.Args[3])
	check(cmp.Or(errBytes, errTrips))
	in, out := slices.Repeat([]float64{1}, bytes/8), slices.Repeat([]float64{1}, bytes/8)
	rank, reduces := world.Rank(), os.Args[1] == "allreduce"
	var times []float64
	for range batches {
		began := time.Now()
		for range trips {
			if reduces {
				check(mpi.Allreduce(world, in, out, mpi.Sum))
				continue
			}
			if rank == 0 {
				check(mpi.Send(world, in, 1, 0))
			}
			_, err := mpi.Recv(world, out, 1-rank, 0)
			check(err)
			if rank == 1 {
				check(mpi.Send(world, in, 0, 0))
			}
		}
		times = append(times, float64(time.Since(began))/float64(trips))
	}
	slices.Sort(times)
	if rank == 0 {
		fmt.Println(int(times[batches/2] / map[bool]float64{true: 1, false: 2}[reduces]))
	}
	check(mpi.Finalize())
}
