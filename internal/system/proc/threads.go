package proc

import (
	"runtime"
	"sync"
	"time"
)

// This file keeps the Go runtime from failing for lack of a thread on a host where tasks are limited.

// LimitThreads keeps the Go runtime, which wants a thread for each CPU that it uses, to a few CPUs.
func LimitThreads() {
	const maxCPUs, fewCPUs = 8, 2
	cpus := maxCPUs
	if TaskRoom() < ampleTaskRoom {
		cpus = fewCPUs
	}
	if cpus < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(cpus)
	}
}

// ReserveThreads starts all the threads that this process is likely to need. It is called before some ranks start on
// this host. The Go runtime ends a process that needs one more and cannot have it, and ranks may use up all that ulimit
// -u or a pids cgroup allows. The runtime keeps idle threads for good, and turns to them first.
func ReserveThreads(ranks int) {
	// A thread is needed for each system call that is under way. Such calls wait for children, for signals and for
	// descriptors, or they trace ranks, write output and read files.
	const forSystemCalls = 10
	wanted := runtime.GOMAXPROCS(0) + forSystemCalls
	reserve := func(room int) { occupyThreads(min(wanted, spareThreads(room, ranks))) }
	if room := TaskRoom(); room < ampleTaskRoom {
		reserve(room)
	} else {
		time.AfterFunc(timeToFill(room), func() { reserve(TaskRoom()) })
	}
}

// timeToFill returns a time in which a host is taken to be unable to start so many tasks. Threads that are reserved
// only then do not slow the start of the ranks, and a short job does without them.
func timeToFill(room int) time.Duration {
	const perTask, maxTasks = 2 * time.Microsecond, 500_000
	return time.Duration(min(room, maxTasks)) * perTask
}

// spareThreads returns how many threads may be reserved. The ranks come first, with their library's threads,
// and most of what is left is for the user's other jobs.
func spareThreads(room, ranks int) int {
	const tasksPerRank, share = 4, 8
	return max(0, room-tasksPerRank*ranks) / share
}

// occupyThreads holds n threads at once, and lets them go.
func occupyThreads(n int) {
	var holding sync.WaitGroup
	holding.Add(n)
	for range n {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			holding.Done()
			holding.Wait()
		}()
	}
	holding.Wait()
}
