// Panic dies on its last rank, which reads past the end of its part of a grid.
package main

import (
	"fmt"
	"log"

	"github.com/rankrun/rankrun/mpi"
)

func main() {
	world, err := mpi.Init()
	check(err)
	cells := make([]float64, world.Size()-world.Rank())
	check(world.Barrier())
	fmt.Println(boundary(cells))
	check(world.Barrier())
	check(mpi.Finalize())
}

func boundary(cells []float64) float64 { return cells[0] + cells[1] }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
