// Deadlock never ends: each rank receives from its left before it sends to its right.
package main

import (
	"log"

	"github.com/rankrun/rankrun/mpi"
)

func main() {
	world, err := mpi.Init()
	check(err)
	rank, size := world.Rank(), world.Size()
	mine, theirs := []float64{float64(rank)}, []float64{0}
	_, err = mpi.Recv(world, theirs, (rank+size-1)%size, 7)
	check(err)
	check(mpi.Send(world, mine, (rank+1)%size, 7))
	check(mpi.Finalize())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
