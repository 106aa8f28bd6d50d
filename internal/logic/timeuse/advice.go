package timeuse

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file holds the advice. Each piece follows from one cause, and where none fits there is none.

const (
	pagingAdvice   = "Ask for more memory, or put fewer ranks on each host."
	commonIOAdvice = "Read or write less often, and in larger pieces. If it is a file, try a faster file system."
)

func (j *job) blameAdvice(b profile.Blame) string {
	switch {
	case b.Cause == profile.CPU:
		var hosts []string
		for n := range b.Ranks.All() {
			if host := j.ranks[j.find(int32(n))].host.Host; len(hosts) == 0 || hosts[len(hosts)-1] != host {
				hosts = append(hosts, host)
			}
		}
		slices.Sort(hosts)
		return rivalAdvice(b.Rival, slices.Compact(hosts))
	case b.Cause == profile.Paging:
		return pagingAdvice
	case b.Cause == profile.IO:
		return commonIOAdvice + " If one rank does that for all, share it out, as with MPI-IO or parallel HDF5."
	case b.Moves:
		return "Even out the work of each step. If the ranks take turns, see whether they can work at once. " +
			"The totals hide this imbalance, so the efficiencies count it as communication."
	case b.Hosts != nil:
		return "If all ranks should have the same work, " + words.List(b.Hosts) +
			" may just be slower than the other " +
			"hosts: run without it, and tell your admins. Otherwise, divide the work more evenly."
	case b.Ranks.Len() >= 2*(len(j.ranks)-b.Ranks.Len()):
		return "A few ranks have less work than the rest. That is as it should be if they only hand out work or " +
			"write results. Otherwise, give them more."
	}
	return "Divide the work more evenly among the ranks. If the program can balance its load, turn that on."
}

func rivalAdvice(rival *profile.Rival, hosts []string) string {
	switch where := words.List(hosts); {
	case rival == nil:
		return "Look with ps or htop at what else runs on " + where +
			". It may be a process that you are not allowed to see."
	case rival.Kind == profile.OtherProcess:
		return "If " + rival.Name + " on " + where + " is yours, end it or move it to another core. " +
			"If not, tell your admins, or ask for hosts of your own."
	case rival.Kind == profile.OtherRank:
		return "Give each rank a core of its own: start fewer ranks, or ask for more cores. " +
			"rankrun plan shows where the ranks would run."
	case rival.Kind == profile.OwnThreads:
		return "Give each rank a core for each of its threads, as with --map-by slot:pe=N, or lower OMP_NUM_THREADS."
	}
	return "The job may use less CPU time than its ranks need. Ask the scheduler or the container for more CPUs, " +
		"or start fewer ranks."
}

// plainAdvice is for a job in which no rank is to blame. Ranks that hardly ever leave MPI are more likely stuck.
func (j *job) plainAdvice(p *profile.Profile) []string {
	const mostlyInMPI, nearlyAlways = 0.4, 0.005
	switch e := p.Efficiency; {
	case e == nil || j.seconds < minSeconds || 1-e.Communication < mostlyInMPI:
		return nil
	case e.Communication < nearlyAlways:
		return []string{"The ranks have hardly left MPI. If the job makes no progress, rankrun why explains it."}
	case j.Size > 1 && len(p.Calls) > 0 && !words.HasPrefix(p.Calls[0].Call, "MPI_File_"):
		return []string{"Each rank has little work for what it communicates. Try fewer ranks, " +
			"or fewer and larger messages."}
	}
	return nil
}
