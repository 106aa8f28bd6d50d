// Gotimer is correct, but for a while each rank has only one goroutine, which waits for the other rank.
package main

import (
	"log"
	"time"

	"github.com/rankrun/rankrun/mpi"
)

func main() {
	world, err := mpi.Init()
	check(err)
	other := 1 - world.Rank()
	time.AfterFunc(7*time.Second, func() { check(mpi.Send(world, []int{1}, other, 0)) })
	_, err = mpi.Recv(world, []int{0}, other, 0)
	check(err)
	check(mpi.Finalize())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
