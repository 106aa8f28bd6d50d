package survey

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// ListForeign returns the MPI jobs that other launchers have started on this host. Only root sees those of other users.
func ListForeign() (jobs []jobinfo.ForeignJob) {
	table := proc.ReadTable()
	parents, members := map[int]int{}, map[int]member{}
	for _, p := range table {
		parents[p.Pid] = p.Parent
	}
	for _, p := range table {
		if m, ok := memberOf(p.Pid, parents); ok && proc.IsOnThisHost(p.Pid) {
			members[p.Pid] = m
		}
	}
	found, ranks, usesMPI := map[string]jobinfo.ForeignJob{}, map[string]map[int]int{}, map[string]bool{}
	for _, pid := range slices.Sorted(maps.Keys(members)) {
		m := members[pid]
		if parent, inherited := members[parents[pid]]; inherited && parent.Key == m.Key && parent.rank == m.rank {
			continue
		}
		if ranks[m.Key] == nil {
			found[m.Key], ranks[m.Key] = m.ForeignJob, map[int]int{}
		}
		// srun starts much that is not MPI, such as other launchers' daemons.
		usesMPI[m.Key] = usesMPI[m.Key] || m.Launcher != "srun" || isRankOf(m.Key, programOf(pid), members)
		if _, taken := ranks[m.Key][m.rank]; !taken {
			ranks[m.Key][m.rank] = pid
		}
	}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		job, numbers := found[key], slices.Sorted(maps.Keys(ranks[key]))
		for _, rank := range numbers {
			job.Pids = append(job.Pids, ranks[key][rank])
		}
		if argv := proc.Strings(programOf(job.Pids[0]), "cmdline"); len(argv) > 0 && usesMPI[key] {
			job.Ranks, job.Program = idset.Of(numbers...), filepath.Base(argv[0])
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func isRankOf(key string, pid int, members map[int]member) bool {
	return members[pid].Key == key && stack.ReadMap(pid).MPILibrary() != ""
}

// A member is a process that has a rank's variables, as its wrapper and its children do too.
type member struct {
	jobinfo.ForeignJob
	rank int
}

// memberOf lets MPI's own variables win over Slurm's, which under mpirun number its daemons.
func memberOf(pid int, parents map[int]int) (m member, ok bool) {
	env := EnvOf(pid)
	if env(scratch.Marker) != "" || pid == os.Getpid() {
		return m, false
	}
	var rank, size string
	switch space := env("PMIX_NAMESPACE"); {
	case env("OMPI_COMM_WORLD_RANK") != "":
		m.Launcher, m.Key, rank, size = "Open MPI's mpirun", space, env("OMPI_COMM_WORLD_RANK"), env("OMPI_COMM_WORLD_SIZE")
		// Open MPI 4 numbers a launcher's jobs in the lower half of a word, and 5 after an @.
		if number, err := strconv.ParseUint(space, 10, 32); err == nil {
			m.Token = strconv.FormatUint(number&^0xffff, 10)
		} else {
			m.Token = space[:strings.LastIndexByte(space, '@')+1]
		}
	case env("PMI_RANK") != "" && controlPort(pid, parents) != "":
		m.Launcher, m.Token, rank, size = "Hydra", controlPort(pid, parents), env("PMI_RANK"), env("PMI_SIZE")
		m.Key = "hydra-" + m.Token
	case env("SLURM_PROCID") != "" && env("SLURM_STEP_ID") != "":
		m.Launcher, m.Key, rank, size = "srun", env("SLURM_JOB_ID")+"."+env("SLURM_STEP_ID"), env("SLURM_PROCID"), env("SLURM_STEP_NUM_TASKS")
	case env("PMIX_RANK") != "":
		m.Launcher, m.Key, rank = "a PMIx launcher", space, env("PMIX_RANK")
	}
	number, err := strconv.ParseUint(rank, 10, 24)
	count, _ := strconv.ParseUint(size, 10, 24) // then the highest rank tells
	m.rank, m.Size, m.Batch = int(number), int(count), alloc.JobID(env)
	return m, err == nil && m.Key != ""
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

// controlPort returns where the Hydra proxy above a process calls its launcher, or "".
func controlPort(pid int, parents map[int]int) string {
	const most = 16
	for range most {
		pid = parents[pid]
		argv := proc.Strings(pid, "cmdline")
		if len(argv) == 0 || !strings.Contains(argv[0], "hydra_pmi_proxy") {
			continue
		}
		option := func(name string) string { return append(argv, "")[cmp.Or(slices.Index(argv, name)+1, len(argv))] }
		if port := option("--upstream-port"); port != "" { // Intel's
			return option("--upstream-host") + ":" + port
		}
		return option("--control-port")
	}
	return ""
}

// Attach returns a Watch of this host's part in another launcher's job, which may be none. reaper is as for NewWatch.
func Attach(key string, reaper *proc.Reaper) *Watch {
	w := NewWatch(reaper)
	w.tracer.Transient = true
	w.lack = "rankrun has not started this job"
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
