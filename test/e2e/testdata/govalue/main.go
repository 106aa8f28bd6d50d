// Govalue is gotimer with the timer behind a function value. It is correct, but
// for a while each rank has only one goroutine, which waits for the other rank.
package main

import (
	"log"
	"time"

	"github.com/rankrun/rankrun/mpi"
)

var afterFunc = time.AfterFunc

func main() {
	world, err := mpi.Init()
	check(err)
	other := 1 - world.Rank()
	afterFunc(7*time.Second, func() { check(mpi.Send(world, []int{1}, other, 0)) })
	_, err = mpi.Recv(world, []int{0}, other, 0)
	check(err)
	check(mpi.Finalize())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
