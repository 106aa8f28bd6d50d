// Heat solves the heat equation on a square plate whose top edge is hot. Each rank has a strip of rows.
package main

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/rankrun/rankrun/mpi"
)

const side, tolerance = 96, 1e-3

func main() {
	world, err := mpi.Init()
	if err == nil {
		err = solve(world)
	}
	if err == nil {
		err = mpi.Finalize()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func solve(world *mpi.Comm) error {
	rank, size := world.Rank(), world.Size()
	if size > side {
		return fmt.Errorf("the plate has %d rows, which is too few for %d ranks", side, size)
	}
	rows := side*(rank+1)/size - side*rank/size
	// The first and the last row are the neighbours', or the plate's edges.
	now, next := make([][side]float64, rows+2), make([][side]float64, rows+2)
	for column := 0; rank == 0 && column < side; column++ {
		now[0][column], next[0][column] = 100, 100
	}
	steps := 0
	for change := []float64{math.Inf(1)}; change[0] > tolerance; steps++ {
		if err := exchange(world, now); err != nil {
			return err
		}
		change[0] = relax(next, now)
		if err := mpi.Allreduce(world, change, change, mpi.Max); err != nil {
			return err
		}
		now, next = next, now
	}
	heat := []float64{0}
	for _, row := range now[1 : rows+1] {
		for _, temperature := range row {
			heat[0] += temperature
		}
	}
	err := mpi.Reduce(world, heat, heat, mpi.Sum, 0)
	if err == nil && rank == 0 {
		fmt.Printf("after %d steps the plate's mean temperature is %.3f\n", steps, heat[0]/side/side)
	}
	return err
}

// exchange gives the strip's outer rows to its neighbours, and takes theirs.
func exchange(world *mpi.Comm, strip [][side]float64) error {
	var requests []*mpi.Request
	if above := world.Rank() - 1; above >= 0 {
		requests = append(requests, mpi.Irecv(world, strip[0][:], above, 0))
		requests = append(requests, mpi.Isend(world, strip[1][:], above, 0))
	}
	if below, last := world.Rank()+1, len(strip)-1; below < world.Size() {
		requests = append(requests, mpi.Irecv(world, strip[last][:], below, 0))
		requests = append(requests, mpi.Isend(world, strip[last-1][:], below, 0))
	}
	return mpi.Waitall(context.Background(), requests...)
}

// relax sets each inner point of next to the mean of its four neighbours in now, and returns the greatest change.
func relax(next, now [][side]float64) (change float64) {
	for i := 1; i < len(now)-1; i++ {
		for j := 1; j < side-1; j++ {
			next[i][j] = (now[i-1][j] + now[i+1][j] + now[i][j-1] + now[i][j+1]) / 4
			change = max(change, math.Abs(next[i][j]-now[i][j]))
		}
	}
	return change
}
