package alloc

import (
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file answers questions about environment variables on behalf of all schedulers, so that no other package
// needs to know their names. Only IsDefaultThreads touches more than the Env that it is given.

// An Env reads an environment. It returns "" for a variable that is not set.
type Env func(name string) string

// first returns the first of some variables that is set, and its value.
func (e Env) first(names ...string) (name, value string) {
	for _, name := range names {
		if value := e(name); value != "" {
			return name, value
		}
	}
	return "", ""
}

// firstValue returns a function that gives the value of the first of some variables that is set.
func firstValue(names ...string) func(Env) string {
	return func(env Env) string {
		_, value := env.first(names...)
		return value
	}
}

// firstName returns a function that gives the name of the first of some variables that is set.
func firstName(names ...string) func(Env) string {
	return func(env Env) string {
		name, _ := env.first(names...)
		return name
	}
}

// variables sorts one scheduler's variables into classes. Each class is a list of names, in which a final "*"
// stands for any ending.
type variables struct {
	all        []string // see IsSchedulerVariable
	perHost    []string // see IsHostVariable
	perStep    []string // see IsStepVariable
	allocation []string // see IsAllocationVariable
	files      []string // see IsFileVariable
}

func inClass(name string, class func(variables) []string) bool {
	matches := func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
	}
	return slices.ContainsFunc(Schedulers(), func(s *Scheduler) bool {
		return slices.ContainsFunc(class(s.variables), matches)
	})
}

// IsSchedulerVariable reports whether a scheduler sets a variable for its jobs. Such a variable differs between
// jobs and hosts without meaning that anything is wrong.
func IsSchedulerVariable(name string) bool {
	return inClass(name, func(v variables) []string { return v.all })
}

// IsHostVariable reports whether a scheduler's variable holds only on the host where it was set.
func IsHostVariable(name string) bool {
	return inClass(name, func(v variables) []string { return v.perHost })
}

// IsStepVariable reports whether a variable in an agent's environment may describe the job step that started the
// agents, and not the user's job. Ranks must not inherit it from their agent.
func IsStepVariable(name string) bool {
	return inClass(name, func(v variables) []string { return v.perStep })
}

// IsAllocationVariable reports whether a variable places a process in a batch job. An environment from which all
// such variables are removed belongs to no job.
func IsAllocationVariable(name string) bool {
	return inClass(name, func(v variables) []string { return v.allocation })
}

// IsFileVariable reports whether a variable names a file that Detect reads.
func IsFileVariable(name string) bool {
	return inClass(name, func(v variables) []string { return v.files })
}

// JobID returns the id of the batch job that an environment belongs to, or "".
func JobID(env Env) string {
	for _, s := range Schedulers() {
		if s.InJob(env) && s.JobID(env) != "" {
			return s.JobID(env)
		}
	}
	return ""
}

// A Rank is a process that a scheduler's own launcher has started, as its variables describe it.
type Rank struct {
	Launcher string // the launcher's program
	Step     string // the same for all ranks that one run of the launcher has started
	Number   string // not yet checked to be a number
	Size     string // the count of ranks; it may be empty
}

// RankOf reports whether an environment is that of a process which a scheduler's own launcher has started.
func RankOf(env Env) (Rank, bool) {
	for _, s := range Schedulers() {
		if s.rankOf == nil {
			continue
		}
		if rank, ok := s.rankOf(env); ok {
			rank.Launcher = s.launcher
			return rank, true
		}
	}
	return Rank{}, false
}

// TaskHost returns the scheduler's name for the host of a task that a SharedStarter has started, or "".
func TaskHost(env Env) string {
	for _, s := range Schedulers() {
		if s.Shared != nil && env(s.Shared.hostVariable) != "" {
			return env(s.Shared.hostVariable)
		}
	}
	return ""
}

// Binding returns the CPUs that a scheduler has given this one task, or nil.
func Binding(env Env) idset.Set {
	for _, s := range Schedulers() {
		if s.taskBinding == nil {
			continue
		}
		if cpus := s.taskBinding(env); cpus != nil {
			return cpus
		}
	}
	return nil
}

// IsDefaultThreads reports whether a count in OMP_NUM_THREADS is the one that a scheduler sets for every job. Such a
// count does not show that the program has threads. It may ask the scheduler, with a short timeout.
func IsDefaultThreads(env Env, threads int) bool {
	return slices.ContainsFunc(Schedulers(), func(s *Scheduler) bool {
		return s.defaultThreads != nil && s.InJob(env) && s.defaultThreads(env, threads)
	})
}

// SetsHydraArgs reports whether Hydra's variables for extra arguments are meant for a scheduler's starter, and so
// must not be given to ssh.
func SetsHydraArgs(env Env) bool {
	return slices.ContainsFunc(Schedulers(), func(s *Scheduler) bool {
		return s.setsHydraArgs != nil && s.setsHydraArgs(env)
	})
}
