package proc

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// plentyOfTasks is more room than a job's ranks can use up in the moment that it takes to reserve threads.
const plentyOfTasks = 4096

// LimitThreads keeps the Go runtime, which wants a thread for each CPU that it uses, to a few CPUs.
func LimitThreads() {
	const mostCPUs, fewCPUs = 8, 2
	cpus := mostCPUs
	if TaskRoom() < plentyOfTasks {
		cpus = fewCPUs
	}
	if cpus < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(cpus)
	}
}

// ReserveThreads starts all the threads that this process is likely to need, before a number of ranks start on this
// host. The Go runtime ends a process that needs one more and cannot have it, and ranks may use up all that ulimit -u
// or a pids cgroup allows. The runtime keeps idle threads for good, and turns to them first.
func ReserveThreads(ranks int) {
	// A thread is needed for each system call that is under way. Such calls wait for children, for signals and for
	// descriptors, or they trace ranks, write output and read files.
	const forSystemCalls = 10
	wanted, room := runtime.GOMAXPROCS(0)+forSystemCalls, TaskRoom()
	if room < plentyOfTasks {
		occupyThreads(min(wanted, spareThreads(room, ranks)))
	} else {
		go occupyThreads(wanted)
	}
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

// TaskRoom returns about how many more processes and threads this process may start.
func TaskRoom() int { return max(0, min(userRoom(), cgroupRoom(KernelFiles{}))) }

// userRoom is the room below ulimit -u, which does not hold for root.
func userRoom() int {
	var limit unix.Rlimit
	if os.Getuid() == 0 || unix.Getrlimit(unix.RLIMIT_NPROC, &limit) != nil || limit.Cur > math.MaxInt32 {
		return math.MaxInt
	}
	// The tasks of all users are quicker to count, and usually settle it.
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil && int(limit.Cur)-int(system.Procs) >= plentyOfTasks {
		return int(limit.Cur) - int(system.Procs)
	}
	return int(limit.Cur) - tasksOf(os.Getuid())
}

// tasksOf counts the threads of a user's processes.
func tasksOf(uid int) (tasks int) {
	entries, _ := os.ReadDir("/proc") // what was read is still true
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err != nil {
			continue
		}
		// The directory has two links, and one more for each thread.
		var directory syscall.Stat_t
		if syscall.Stat("/proc/"+entry.Name()+"/task", &directory) == nil && int(directory.Uid) == uid {
			tasks += max(1, int(directory.Nlink)-2)
		}
	}
	return tasks
}

// cgroupRoom is the least room below the pids.max of this process's cgroup and of those above it, in either version.
func cgroupRoom(root fs.FS) int {
	number := func(name string) (int, error) {
		text, _ := fs.ReadFile(root, name) // then it is no number
		return strconv.Atoi(strings.TrimSpace(string(text)))
	}
	room := math.MaxInt
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // absent without cgroups
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && fields[1] != "pids" {
			continue
		}
		for group, below := path.Clean("/"+fields[2]), ""; group != below; group, below = path.Dir(group), group {
			directory := path.Join("sys/fs/cgroup", fields[1], group)
			if limit, err := number(directory + "/pids.max"); err == nil {
				used, _ := number(directory + "/pids.current") // it is there if the limit is
				room = min(room, limit-used)
			}
		}
	}
	return room
}
