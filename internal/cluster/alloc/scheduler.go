package alloc

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file holds the list of schedulers, and the type in which each of them describes itself.

// Schedulers returns all that are known. The order breaks ties when a process has the variables of several, so a
// scheduler that usually runs inside another comes before it. Help texts list them in this order too.
func Schedulers() []*Scheduler {
	return []*Scheduler{
		flux(),
		gridEngine(),
		pbs(),
		lsf(),
		slurm(),
		oar(),
	}
}

// A Scheduler is all that rankrun knows about one batch system. Fields that are marked optional may be left out.
type Scheduler struct {
	// Names.

	Name             string    // for the user, and in job records
	Hydra            string    // what -launcher and -rmk call it
	PLM              string    // the Open MPI component that starts its tasks
	RAS              string    // the Open MPI component that reads its allocation
	RshAgent         string    // optional: the value of plm_rsh_agent that means its starter, if PLM is RshComponent
	ArgsParameter    Parameter // optional: adds arguments to its starter
	DisableParameter Parameter // optional: chooses the remote shell in place of its starter

	program     string // a program whose presence on PATH shows that the scheduler is installed
	listedFirst bool   // Installed names it before the others

	// The environment of its jobs.

	variables      variables
	jobID          func(Env) string       // returns "" outside its jobs, and in one that has no id
	inJob          func(Env) bool         // optional: the test for a job, where having an id is not that
	hostsVariable  func(Env) string       // returns the name of the variable that gives the hosts, or ""
	defaultThreads func(Env, int) bool    // optional: see IsDefaultThreads
	setsHydraArgs  func(Env) bool         // optional: Hydra's variables for extra arguments are meant for its starter
	taskBinding    func(Env) idset.Set    // optional: the CPUs that it has given this one task
	launcher       string                 // optional: its own program that starts MPI ranks
	rankOf         func(Env) (Rank, bool) // with launcher: reads the variables by which that marks a rank

	wallTime func(env Env, id string) (WallTime, bool) // optional

	// Reading its allocation.

	readHosts func(Env, *Allocation) error // adds the hosts, and sets MoreSlots and whatever else applies
	readCPUs  func(Env, *Allocation) error // optional: adds the hosts' CPUs from a source of their own

	// Starting tasks. A task is a process that the scheduler starts on a host of the job, and the starter is the
	// program that asks it to.

	starters func(Env) []string // the programs that can be the starter, the best first

	// Command returns the starter's command line for some hosts. The task's own command is appended to it.
	Command func(starter []string, targets []msg.Target) []string
	// Environ, which is optional, turns this process's environment into the starter's.
	Environ func(own []string) []string
	// Shared is set if one run of the starter serves many hosts. Without it, each host gets a run of its own.
	Shared *SharedStarter

	KeyChannel       KeyChannel // how the starter can pass the job's key to its task
	StartsAtOnce     int        // the number of starters that may be waiting for their tasks at one time
	Delegates        bool       // a task may start further tasks
	BySession        bool       // it finds a job's processes by their session, and misses those in other sessions
	KillsOthersFirst bool       // at a deletion, it may kill the tasks before it signals the script
	PausesWallTime   bool       // the time for which it suspends a job does not count
	KillEndsJob      bool       // killing a starter makes the scheduler kill the whole job
	ThroughShell     bool       // the starter gives the task's command to the user's login shell, so it must be quoted
	Noise            []string   // optional: texts that mark a line of the starter's as of no use to the user
	Advice           string     // what to check when the starter has refused
	starterMark      string     // optional: an argument of Command that shows the starter to be rankrun's

	// Reaching a job from outside it, as from a login node.

	isID        func(text string) bool           // optional: without it, an id begins with a digit
	arrayTasks  func(id string) []string         // optional: an array's running tasks, if their ids are unlike its own
	listJob     func(id string) (Listing, error) // a job that does not run has no hosts
	runningJobs func() []string                  // optional: the ids of this user's jobs that run
	entry       *entry                           // optional: without it, a job's hosts are reached by ssh
}

// RshComponent is Open MPI's component for remote shells, which also starts the tasks of some schedulers.
const RshComponent = "rsh"

// A Parameter is an Open MPI parameter that applies to one scheduler.
type Parameter struct {
	Names string // its spellings, separated by spaces
	Help  string
}

// A SharedStarter describes a starter that starts the tasks of many hosts in one run.
type SharedStarter struct {
	// FailedHosts returns the hosts whose tasks have ended, according to a line that the starter has printed.
	FailedHosts func(line string) []string

	hostVariable string // tells a task which host it is on, since all tasks get the same arguments
}

// A KeyChannel is a way to give a task the job's key without showing it on a command line.
type KeyChannel string

// The key channels.
const (
	KeyFromFile  KeyChannel = ""      // a file in a directory that the hosts share
	KeyFromStdin KeyChannel = "stdin" // the starter's stdin, which it passes on
	KeyFromEnv   KeyChannel = "env"   // a variable; only a process's owner can read its environment
)

// An entry describes how a process outside a job starts tasks inside it.
type entry struct {
	environ func(Listing) []string                       // the variables from which readHosts reads that job's hosts
	args    func(id string) []string                     // optional: the starter's arguments that name the job
	shell   func(id string, host hostlist.Host) []string // a command that runs /bin/sh on one of its hosts
}

// SchedulerNamed returns the scheduler that has this Name, or nil.
func SchedulerNamed(name string) *Scheduler {
	for _, s := range Schedulers() {
		if s.Name == name {
			return s
		}
	}
	return nil
}

// InJob reports whether an environment is that of one of the scheduler's jobs.
func (s *Scheduler) InJob(env Env) bool {
	if s.inJob != nil {
		return s.inJob(env)
	}
	return s.jobID(env) != ""
}

// JobID returns the id of the scheduler's job that an environment belongs to.
func (s *Scheduler) JobID(env Env) string { return s.jobID(env) }

// Starter returns the absolute path of the program that starts the job's tasks. If chosen is not empty, it names
// that program. The error names a program that was not found.
func (s *Scheduler) Starter(env Env, chosen string) (string, error) {
	candidates := s.starters(env)
	if chosen != "" {
		candidates = []string{chosen}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s was not found", filepath.Base(candidates[len(candidates)-1]))
}

// An Installation is a scheduler whose commands are on PATH.
type Installation struct {
	*Scheduler
	Path string // of one of those commands
}

// Installed returns the schedulers whose commands are on PATH.
func Installed() (found []Installation) {
	for _, s := range Schedulers() {
		path, err := exec.LookPath(s.program)
		switch {
		case err != nil:
		case s.listedFirst:
			found = slices.Insert(found, 0, Installation{s, path})
		default:
			found = append(found, Installation{s, path})
		}
	}
	return found
}

// IsLauncher reports whether a program is a scheduler's own launcher of MPI ranks. It takes the name of a process,
// or the Launcher of a Rank.
func IsLauncher(name string) bool {
	return name != "" && slices.ContainsFunc(Schedulers(), func(s *Scheduler) bool { return s.launcher == name })
}

// StarterMarks returns the arguments by which a starter's command line shows that rankrun has run it.
func StarterMarks() (marks []string) {
	for _, s := range Schedulers() {
		if s.starterMark != "" {
			marks = append(marks, s.starterMark)
		}
	}
	return marks
}
