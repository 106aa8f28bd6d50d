package proc

import (
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// This file works out how many more threads this process may start, under ulimit -u and the pids cgroup.

// ampleTaskRoom is more room than a job's ranks can use up in the moment that it takes to reserve threads.
const ampleTaskRoom = 4096

// TaskRoom returns about how many more processes and threads this process may start.
func TaskRoom() int { return max(0, min(userRoom(), cgroupRoom(KernelFiles{}))) }

// userRoom is the room below ulimit -u. That limit does not apply to root.
func userRoom() int {
	var limit unix.Rlimit
	if os.Getuid() == 0 || unix.Getrlimit(unix.RLIMIT_NPROC, &limit) != nil || limit.Cur > math.MaxInt32 {
		return math.MaxInt
	}
	// The tasks of all users are quicker to count. If even they leave ample room, the exact figure does not matter.
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil && int(limit.Cur)-int(system.Procs) >= ampleTaskRoom {
		return int(limit.Cur) - int(system.Procs)
	}
	return int(limit.Cur) - tasksOf(os.Getuid())
}

// tasksOf counts the threads of a user's processes.
func tasksOf(uid int) (tasks int) {
	entries, _ := os.ReadDir("/proc") // After an error, the entries so far are still of use.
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
		text, _ := fs.ReadFile(root, name) // A missing file fails to parse, as the limit "max" does.
		return strconv.Atoi(strings.TrimSpace(string(text)))
	}
	const controllers, groupPath = 1, 2 // the fields of a line; version 2 names no controllers
	room := math.MaxInt
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // It is absent without cgroups.
	for line := range strings.Lines(string(groups)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[controllers] != "" && fields[controllers] != "pids" {
			continue
		}
		for group := path.Clean("/" + fields[groupPath]); ; group = path.Dir(group) {
			directory := path.Join("sys/fs/cgroup", fields[controllers], group)
			if limit, err := number(directory + "/pids.max"); err == nil {
				used, _ := number(directory + "/pids.current") // It exists wherever pids.max does.
				room = min(room, limit-used)
			}
			if group == "/" {
				break
			}
		}
	}
	return room
}
