// Unbalanced is slow because it gives each rank an equal range of numbers to test, and large numbers take longer.
package main

import (
	"fmt"
	"log"

	"github.com/rankrun/rankrun/mpi"
)

func main() {
	const rounds, perRank = 60, 20_000
	world, err := mpi.Init()
	check(err)
	total := []int64{0}
	for range rounds {
		from := world.Rank() * perRank
		check(mpi.Allreduce(world, []int64{countPrimes(from, from+perRank)}, total, mpi.Sum))
	}
	if world.Rank() == 0 {
		fmt.Println(total[0], "primes")
	}
	check(mpi.Finalize())
}

func countPrimes(from, to int) (count int64) {
	for n := max(from, 2); n < to; n++ {
		divisor := 2
		for n%divisor != 0 && divisor < n/4 {
			divisor++
		}
		if n%divisor != 0 || n == divisor {
			count++
		}
	}
	return count
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
