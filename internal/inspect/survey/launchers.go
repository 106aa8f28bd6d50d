package survey

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file recognizes a rank of another launcher by its variables. Those of the schedulers' own launchers are in
// package alloc.

// A member is a process that has the variables of a rank. The rank's wrapper script and its children have them too.
type member struct {
	jobinfo.ForeignJob // without Program, Ranks and Pids
	rank               int
	byScheduler        bool // a scheduler's own launcher, such as srun, has started it
}

// memberOf reports whether an environment is that of a rank. findHydra returns the address of the Hydra launcher above
// the process, or "". An MPI launcher's variables win over a scheduler's, which under mpirun number its daemons.
func memberOf(env alloc.Env, findHydra func() string) (m member, ok bool) {
	var rank, size, hydra string
	if env("PMI_RANK") != "" {
		hydra = findHydra()
	}
	namespace := env("PMIX_NAMESPACE")
	scheduled, isScheduled := alloc.RankOf(env)
	switch {
	case env("OMPI_COMM_WORLD_RANK") != "":
		m.ForeignJob = jobinfo.ForeignJob{Launcher: "Open MPI's mpirun", Key: namespace}
		m.Token = openMPIFamily(namespace)
		rank, size = env("OMPI_COMM_WORLD_RANK"), env("OMPI_COMM_WORLD_SIZE")
	case hydra != "":
		m.ForeignJob = jobinfo.ForeignJob{Launcher: "Hydra", Key: "hydra-" + hydra, Token: hydra}
		rank, size = env("PMI_RANK"), env("PMI_SIZE")
	case isScheduled:
		m.ForeignJob = jobinfo.ForeignJob{Launcher: scheduled.Launcher, Key: scheduled.Step}
		m.byScheduler = true
		rank, size = scheduled.Number, scheduled.Size
	case env("PMIX_RANK") != "":
		m.ForeignJob = jobinfo.ForeignJob{Launcher: "a PMIx launcher", Key: namespace}
		rank = env("PMIX_RANK")
	}
	const rankBits = 24 // as in evidence.MaxRanks
	number, err := strconv.ParseUint(rank, 10, rankBits)
	count, _ := strconv.ParseUint(size, 10, rankBits) // Without a size, the highest rank that is found tells it.
	m.rank = int(number)
	m.Size = int(count)
	m.Batch = alloc.JobID(env)
	return m, err == nil && m.Key != ""
}

// openMPIFamily returns the part of a PMIx namespace that all jobs of one mpirun share, and that its daemons have in
// their arguments. Open MPI 4 numbers a launcher's jobs in the lower half of a 32-bit word, and Open MPI 5 after an @.
func openMPIFamily(namespace string) string {
	if number, err := strconv.ParseUint(namespace, 10, 32); err == nil {
		return strconv.FormatUint(number&^0xffff, 10)
	}
	return namespace[:strings.LastIndexByte(namespace, '@')+1]
}

// hydraAddress returns the launcher's address from the arguments of a Hydra proxy, as Intel MPI or MPICH spells them.
func hydraAddress(argv []string) string {
	option := func(name string) string {
		if i := slices.Index(argv, name); i >= 0 && i+1 < len(argv) {
			return argv[i+1]
		}
		return ""
	}
	if port := option("--upstream-port"); port != "" {
		return option("--upstream-host") + ":" + port
	}
	return option("--control-port")
}
