package place

import (
	"cmp"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// This file chooses the GPUs of one host's ranks. Each function returns the GPUs' numbers by local rank.

// The distances between a GPU and some CPUs.
const (
	beside     = iota // one of the CPUs is near it, or its place is not known
	sameNUMA          // one of them is in its NUMA node
	sameSocket        // one of them is in its socket
	far
)

// nearCPUs returns the CPUs beside a GPU, granted or not.
func (v *view) nearCPUs(gpu int) idset.Set {
	if near := v.whole.GPUs[gpu].Near; len(near) > 0 {
		return near
	}
	return v.Granted
}

// numaCPUs returns the CPUs of the NUMA nodes that a GPU is attached to.
func (v *view) numaCPUs(gpu int) idset.Set {
	if v.gpuNodes[gpu] == nil {
		cpus := v.nearCPUs(gpu)
		for _, node := range v.whole.Holding(cpus)[topo.NUMA] {
			cpus = cpus.Union(v.whole.Set(v.whole.Objects[topo.NUMA][node]))
		}
		v.gpuNodes[gpu] = cpus
	}
	return v.gpuNodes[gpu]
}

// socketCPUs returns the CPUs of the socket that a GPU is attached to.
func (v *view) socketCPUs(gpu int) idset.Set { return v.numaCPUs(gpu).Union(v.whole.GPUs[gpu].Socket) }

func (v *view) distanceTo(gpu int, cpus idset.Set) int {
	switch {
	case len(v.nearCPUs(gpu).Intersect(cpus)) > 0:
		return beside
	case len(v.numaCPUs(gpu).Intersect(cpus)) > 0:
		return sameNUMA
	case len(v.socketCPUs(gpu).Intersect(cpus)) > 0:
		return sameSocket
	}
	return far
}

// firstNearIndex returns where a GPU's CPUs begin in the whole machine. If none is in it, that is after its last CPU.
func (v *view) firstNearIndex(gpu int) int {
	if index := slices.IndexFunc(v.whole.CPUs, v.nearCPUs(gpu).Has); index >= 0 {
		return index
	}
	return len(v.whole.CPUs)
}

// objectOf returns the number of the object of a level at which a GPU's CPUs begin, or else the last.
func (v *view) objectOf(gpu int, level topo.Level) int {
	number, _ := v.whole.At(level, min(v.firstNearIndex(gpu), len(v.whole.CPUs)-1))
	return number
}

// spreadOverGPUs serves --gpus-per-rank. It prefers GPUs beside granted cores, spreads the ranks over sockets and NUMA
// nodes, and numbers them in the order of their cores.
func (v *view) spreadOverGPUs(ranks, each int) [][]int {
	byCores := func(a, b int) int { return cmp.Or(cmp.Compare(v.firstNearIndex(a), v.firstNearIndex(b)), a-b) }
	gpus := slices.SortedFunc(slices.Values(v.gpus), byCores)
	if ranks*each > len(gpus) && len(gpus)%each != 0 {
		return cycleThrough(gpus, ranks, each)
	}
	var sets [][]int
	var leftOver []int
	for distance := beside; distance <= far; distance++ {
		level := slices.DeleteFunc(slices.Clone(gpus), func(gpu int) bool {
			return v.distanceTo(gpu, v.Granted) != distance
		})
		// The nearer GPUs that made no whole set are used up before any that is further away.
		if fill := each - len(leftOver); len(leftOver) > 0 {
			fill = min(fill, len(level))
			leftOver, level = append(leftOver, level[:fill]...), level[fill:]
			if len(leftOver) < each {
				continue
			}
			sets = append(sets, leftOver)
		}
		var found [][]int
		found, leftOver = v.groupGPUs(level, each)
		sets = append(sets, v.byNearCores(v.interleave(v.interleave(found, topo.NUMA), topo.Socket))...)
	}
	chosen := make([][]int, ranks)
	for rank := range chosen {
		chosen[rank] = sets[rank%len(sets)]
	}
	slices.SortStableFunc(chosen, func(a, b []int) int { return byCores(a[0], b[0]) })
	return chosen
}

// byNearCores orders sets of GPUs so that each next one adds the largest share of granted CPUs beside it. Sets that are
// equal in that keep their order.
func (v *view) byNearCores(sets [][]int) [][]int {
	shares := map[int]float64{} // by the first GPU of a set
	nearOf := func(set []int) idset.Set { return unionOver(set, v.nearCPUs).Intersect(v.Granted) }
	for _, alike := range partition(sets, func(set []int) string { return nearOf(set).String() }) {
		for before, set := range alike {
			shares[set[0]] = float64(nearOf(set).Len()) / float64(before+1)
		}
	}
	return slices.SortedStableFunc(slices.Values(sets), func(a, b []int) int {
		return cmp.Compare(shares[b[0]], shares[a[0]])
	})
}

// groupGPUs makes sets of a size from GPUs that are in the order of their cores: within NUMA nodes as far as possible,
// and then within sockets.
func (v *view) groupGPUs(gpus []int, size int) (sets [][]int, leftOver []int) {
	for _, level := range []topo.Level{topo.NUMA, topo.Socket, topo.Host} {
		leftOver = nil
		for _, part := range partition(gpus, func(gpu int) int { return v.objectOf(gpu, level) }) {
			whole := len(part) / size * size
			sets = slices.AppendSeq(sets, slices.Chunk(part[:whole], size))
			leftOver = append(leftOver, part[whole:]...)
		}
		gpus = leftOver
	}
	return sets, leftOver
}

// interleave takes one set from each object of a level in turn.
func (v *view) interleave(sets [][]int, level topo.Level) (mixed [][]int) {
	parts := partition(sets, func(set []int) int { return v.objectOf(set[0], level) })
	for turn := 0; len(mixed) < len(sets); turn++ {
		for _, part := range parts {
			if turn < len(part) {
				mixed = append(mixed, part[turn])
			}
		}
	}
	return mixed
}

// partition groups items by a key. Groups and items keep their order.
func partition[T any, K comparable](items []T, key func(T) K) (parts [][]T) {
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, exists := index[k]; !exists {
			index[k] = len(parts)
			parts = append(parts, nil)
		}
		parts[index[k]] = append(parts[index[k]], item)
	}
	return parts
}

// cycleThrough gives each rank the next GPUs of a list, which starts again when it ends.
func cycleThrough(gpus []int, ranks, each int) [][]int {
	chosen := make([][]int, ranks)
	for i := range ranks * each {
		chosen[i/each] = append(chosen[i/each], gpus[i%len(gpus)])
	}
	return chosen
}

// inRuntimeOrder gives each rank the GPUs that a program takes which chooses by its local rank.
func (v *view) inRuntimeOrder(ranks, each int) [][]int {
	byOrder := func(a, b int) int { return cmp.Compare(v.whole.GPUs[a].Order, v.whole.GPUs[b].Order) }
	return cycleThrough(slices.SortedStableFunc(slices.Values(v.gpus), byOrder), ranks, each)
}

// byDevice serves --map-by device=gpu. As in PRRTE, the GPUs go in the order of their addresses, wherever the granted
// cores are. With ppr, perSet ranks in a row get the same ones.
func (v *view) byDevice(ranks, each, perSet int, interleave topo.Level) [][]int {
	gpus := slices.Concat(v.interleave(slices.Collect(slices.Chunk(v.gpus, 1)), interleave)...)
	sets := slices.Collect(slices.Chunk(gpus[:len(gpus)/each*each], each))
	chosen := make([][]int, ranks)
	for rank := range chosen {
		chosen[rank] = sets[rank/max(1, perSet)%len(sets)]
	}
	return chosen
}

// nearestTo serves ranks that other options have bound already. It gives out GPUs beside ranks first, and then those
// that are further away, but always so that the GPUs get their ranks evenly.
func (v *view) nearestTo(bindings []*binding, each int) [][]int {
	d := gpuDeal{each: each, chosen: make([][]int, len(bindings)), loads: map[int]int{}}
	d.evenLoad, d.extraLoads = len(bindings)*each/len(v.gpus), len(bindings)*each%len(v.gpus)
	cpusOf := func(rank int) idset.Set {
		if bindings[rank] == nil {
			return v.Granted
		}
		return bindings[rank].cpus
	}
	ranks := slices.Collect(idset.Range(0, len(bindings)-1).All())
	for distance := beside; distance <= far; distance++ {
		candidates := make([][]int, len(ranks))
		for _, rank := range ranks {
			isFurther := func(gpu int) bool { return v.distanceTo(gpu, cpusOf(rank)) > distance }
			candidates[rank] = slices.DeleteFunc(slices.Clone(v.gpus), isFurther)
		}
		// Ranks with little choice go first, and like ones in the order of their CPUs, as the GPUs' addresses go.
		slices.SortStableFunc(ranks, func(a, b int) int {
			return cmp.Or(len(candidates[a])-len(candidates[b]), cpusOf(a)[0].Lo-cpusOf(b)[0].Lo)
		})
		for _, rank := range ranks {
			d.give(rank, candidates[rank], d.hasRoom)
		}
	}
	for _, rank := range ranks { // The only GPUs with room may be those that a rank has already.
		d.give(rank, v.gpus, func(int) bool { return true })
	}
	d.level(v.gpus)
	return d.chosen
}

// A gpuDeal is the state of nearestTo.
type gpuDeal struct {
	each       int
	chosen     [][]int
	loads      map[int]int // by GPU: the ranks that have it
	evenLoad   int         // the ranks that every GPU gets
	extraLoads int         // how many further GPUs may get one more
}

func (d *gpuDeal) hasRoom(gpu int) bool {
	return d.loads[gpu] < d.evenLoad || d.loads[gpu] == d.evenLoad && d.extraLoads > 0
}

// give adds the least used of some GPUs to a rank's, until it has enough or none is admitted.
func (d *gpuDeal) give(rank int, gpus []int, admits func(gpu int) bool) {
	for len(d.chosen[rank]) < d.each {
		best := -1
		for _, gpu := range gpus {
			if admits(gpu) && !slices.Contains(d.chosen[rank], gpu) && (best < 0 || d.loads[gpu] < d.loads[best]) {
				best = gpu
			}
		}
		if best < 0 {
			return
		}
		if d.loads[best] == d.evenLoad {
			d.extraLoads--
		}
		d.loads[best]++
		d.chosen[rank] = append(d.chosen[rank], best)
	}
}

// level moves ranks from the busiest GPU to the idlest, until those differ by at most one.
func (d *gpuDeal) level(gpus []int) {
	byLoad := func(a, b int) int { return d.loads[a] - d.loads[b] }
	for {
		from, to := slices.MaxFunc(gpus, byLoad), slices.MinFunc(gpus, byLoad)
		if d.loads[from]-d.loads[to] <= 1 {
			return
		}
		canMove := func(own []int) bool { return slices.Contains(own, from) && !slices.Contains(own, to) }
		own := d.chosen[slices.IndexFunc(d.chosen, canMove)]
		own[slices.Index(own, from)] = to
		d.loads[from]--
		d.loads[to]++
	}
}
