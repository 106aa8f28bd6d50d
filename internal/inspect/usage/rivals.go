package usage

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file finds what takes the CPU of a rank. It runs only while some rank is denied its CPU.

// A rivalFinder compares two scans of the host's processes.
type rivalFinder struct {
	at, after time.Time // of the last scan, and the earliest for the next
	clocks    map[int]time.Duration
	busy      []busyProcess // the busiest first; none of them is a rank that is sampled

	throttles   map[string]int64 // by a cgroup's directory: how often it had used up its quota at the last scan
	isThrottled map[string]bool  // by the same, for those that have been read since
}

type busyProcess struct {
	pid   int
	name  string
	share float64
	cpus  []int // on which its threads have last run

	isSpawned bool // it is a rank that MPI_Comm_spawn has started
}

// of returns the zero Rival if none is found.
func (f *rivalFinder) of(now time.Time, r *rank, ranks []*rank) profile.Rival {
	if now.After(f.after) {
		f.scan(now, ranks)
	}
	c := &r.counters
	sharesCPU := func(other *rank) bool {
		return other != r && other.state.isInSpan() && other.counters.lastCPU == c.lastCPU &&
			other.counters.latest.cpu >= notableShare
	}
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(c.thread, &allowed) // After an error, no CPU is allowed.
	onSameCPU, onAllowedCPU := f.processOn(func(cpu int) bool { return cpu == c.lastCPU }), f.processOn(allowed.IsSet)
	switch {
	case f.hasUsedUpQuota(r.program.pid) && onSameCPU.share < c.latest.denied*3/4:
		return profile.Rival{Kind: profile.Quota}
	case onSameCPU.share >= c.latest.denied/4:
		return onSameCPU.asRival()
	case onAllowedCPU.share >= c.latest.denied/2:
		return onAllowedCPU.asRival()
	case slices.ContainsFunc(ranks, sharesCPU):
		return profile.Rival{Kind: profile.OtherRank}
	case c.latest.othersRun >= c.latest.denied/2 && len(c.threads) > allowed.Count():
		return profile.Rival{Kind: profile.OwnThreads}
	case onSameCPU.pid != 0: // It is the busiest of many.
		return onSameCPU.asRival()
	}
	return profile.Rival{}
}

func (p busyProcess) asRival() profile.Rival {
	if p.isSpawned {
		return profile.Rival{Kind: profile.OtherRank}
	}
	return profile.Rival{Kind: profile.OtherProcess, Name: p.name, Pid: p.pid}
}

func (f *rivalFinder) processOn(isMeant func(cpu int) bool) busyProcess {
	for _, p := range f.busy {
		if slices.ContainsFunc(p.cpus, isMeant) {
			return p
		}
	}
	return busyProcess{}
}

func (f *rivalFinder) scan(now time.Time, ranks []*rank) {
	const pauses, maxPause, maxBusy = 1000, 10 * time.Second, 64
	clocks := map[int]time.Duration{}
	for _, pid := range proc.Pids() {
		clocks[pid] = proc.ClockOf(pid)
	}
	for _, r := range ranks {
		if r.program != nil {
			delete(clocks, r.program.pid)
		}
	}
	f.busy = nil
	for pid, clock := range clocks {
		if share := (clock - f.clocks[pid]).Seconds() / now.Sub(f.at).Seconds(); share >= notableShare {
			f.busy = append(f.busy, busyProcess{pid: pid, share: share})
		}
	}
	slices.SortFunc(f.busy, func(a, b busyProcess) int { return cmp.Compare(b.share, a.share) })
	f.busy = f.busy[:min(len(f.busy), maxBusy)]
	children := proc.AllChildren(os.Getpid())
	for i := range f.busy {
		p := &f.busy[i]
		p.describe()
		p.isSpawned = slices.Contains(children, p.pid) && p.name != proc.UnwaitedName
	}
	f.at, f.clocks, f.isThrottled = now, clocks, map[string]bool{}
	f.after = now.Add(min(max(time.Second, pauses*time.Since(now)), maxPause))
}

// describe takes the CPUs of the threads that run, or if none does just now, those of all.
func (p *busyProcess) describe() {
	const maxThreads = 256
	p.name = strings.TrimSpace(string(proc.Read(p.pid, "comm")))
	var ofAll []int
	tids := proc.Threads(p.pid)
	for _, tid := range tids[:min(len(tids), maxThreads)] {
		task := proc.TaskOf(p.pid, tid)
		ofAll = append(ofAll, task.LastCPU)
		if task.State == 'R' {
			p.cpus = append(p.cpus, task.LastCPU)
		}
	}
	if p.cpus == nil {
		p.cpus = ofAll
	}
}

// hasUsedUpQuota reports whether the process's cgroup, or one above it, has been throttled between the last two scans.
func (f *rivalFinder) hasUsedUpQuota(pid int) (isThrottled bool) {
	const minThrottles = 2 // Of the usual ten periods in a second, one may be a mere burst.
	if f.throttles == nil {
		f.throttles = map[string]int64{}
	}
	for _, directory := range cpuCgroups(string(proc.Read(pid, "cgroup"))) {
		if _, isRead := f.isThrottled[directory]; !isRead {
			stat, _ := proc.KernelFiles{}.ReadFile(directory + "/cpu.stat") // Without the file, the count stays 0.
			_, rest, _ := strings.Cut(string(stat), "nr_throttled ")
			var count int64
			_, _ = fmt.Sscan(rest, &count)
			before, isKnown := f.throttles[directory]
			f.throttles[directory], f.isThrottled[directory] = count, isKnown && count >= before+minThrottles
		}
		isThrottled = isThrottled || f.isThrottled[directory]
	}
	return isThrottled
}

// cpuCgroups takes the text of /proc/PID/cgroup, and returns the directories that may limit that process's CPU time. A
// host that has both versions of cgroups keeps the controller in version 1.
func cpuCgroups(text string) (directories []string) {
	mount, group := "sys/fs/cgroup", ""
	for line := range strings.Lines(text) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, name, _ := strings.Cut(rest, ":")
		if slices.Contains(strings.Split(controllers, ","), "cpu") {
			mount, group = path.Join(mount, controllers), name
			break
		} else if controllers == "" {
			group = name
		}
	}
	for group = path.Clean("/" + group); group != "/"; group = path.Dir(group) {
		directories = append(directories, mount+group)
	}
	return append(directories, mount)
}
