package survey

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// This file searches /proc for the jobs of other launchers. launchers.go knows the variables that each launcher sets.

// ListForeign returns the MPI jobs that other launchers have started on this host. Only root sees those of other users.
func ListForeign() (jobs []jobinfo.ForeignJob) {
	parents := map[int]int{}
	for _, p := range proc.ReadTable() {
		parents[p.Pid] = p.Parent
	}
	members := map[int]member{}
	for pid := range parents {
		env := EnvOf(pid)
		if env(scratch.Marker) != "" || pid == os.Getpid() { // The marker shows that the job is rankrun's own.
			continue
		}
		m, ok := memberOf(env, func() string { return hydraAddressAbove(pid, parents) })
		if ok && proc.IsOnThisHost(pid) {
			members[pid] = m
		}
	}
	byKey := topMembers(members, parents)
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		pids := byKey[key]
		// A scheduler's launcher starts much that is not MPI, such as the daemons of other launchers.
		usesMPI := func(pid int) bool {
			if !members[pid].byScheduler {
				return true
			}
			program := ProgramOf(pid)
			return members[program].Key == key && stack.ReadMap(program).MPILibrary() != ""
		}
		job := jobOf(pids, members)
		argv := proc.Strings(ProgramOf(job.Pids[0]), "cmdline")
		if len(argv) > 0 && slices.ContainsFunc(pids, usesMPI) {
			job.Program = jobinfo.ProgramName(argv)
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// topMembers returns the pids of each job's members in rising order, by the job's key. It leaves out a member that has
// only inherited its variables from its parent.
func topMembers(members map[int]member, parents map[int]int) map[string][]int {
	byKey := map[string][]int{}
	for _, pid := range slices.Sorted(maps.Keys(members)) {
		m := members[pid]
		parent, hasParent := members[parents[pid]]
		if !hasParent || parent.Key != m.Key || parent.rank != m.rank {
			byKey[m.Key] = append(byKey[m.Key], pid)
		}
	}
	return byKey
}

// jobOf returns the job whose members are pids. Of several that claim one rank, it takes the first.
func jobOf(pids []int, members map[int]member) jobinfo.ForeignJob {
	pidOfRank := map[int]int{}
	for _, pid := range pids {
		if _, taken := pidOfRank[members[pid].rank]; !taken {
			pidOfRank[members[pid].rank] = pid
		}
	}
	job := members[pids[0]].ForeignJob
	ranks := slices.Sorted(maps.Keys(pidOfRank))
	job.Ranks = idset.Of(ranks...)
	for _, rank := range ranks {
		job.Pids = append(job.Pids, pidOfRank[rank])
	}
	return job
}

// EnvOf returns the environment with which a process was started.
func EnvOf(pid int) alloc.Env {
	environ := "\x00" + string(proc.Read(pid, "environ"))
	return func(name string) string {
		_, rest, _ := strings.Cut(environ, "\x00"+name+"=")
		value, _, _ := strings.Cut(rest, "\x00")
		return value
	}
}

// hydraAddressAbove returns the address at which the nearest Hydra proxy above a process reaches its launcher, or "".
func hydraAddressAbove(pid int, parents map[int]int) string {
	const maxDepth = 16
	for range maxDepth {
		pid = parents[pid]
		if argv := proc.Strings(pid, "cmdline"); len(argv) > 0 && strings.Contains(argv[0], "hydra_pmi_proxy") {
			return hydraAddress(argv)
		}
	}
	return ""
}

// Attach returns a Watch of this host's ranks of another launcher's job, of which there may be none. reaper is as for
// NewWatch.
func Attach(key string, reaper *proc.Reaper) *Watch {
	w := NewWatch(reaper)
	w.tracer.Transient = true
	w.whyNoRecorder = "rankrun has not started this job"
	for _, job := range ListForeign() {
		if job.Key != key {
			continue
		}
		for i, rank := range slices.Collect(job.Ranks.All()) {
			name := jobinfo.Proc{World: jobinfo.FirstWorld, Rank: rank}
			w.Started(name, job.Pids[i], max(job.Size, 1))
			w.Reached(name, jobinfo.InMPI)
		}
	}
	return w
}
