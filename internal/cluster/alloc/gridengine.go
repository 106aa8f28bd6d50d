package alloc

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// This file describes Grid Engine and its descendants. It grants cores to each task and not to each slot, so a host
// may need several tasks to get all its cores.

func gridEngine() *Scheduler {
	return &Scheduler{
		Name:     "Grid Engine",
		Hydra:    "sge",
		PLM:      RshComponent,
		RAS:      "gridengine",
		RshAgent: "qrsh",
		DisableParameter: Parameter{
			Names: "plm_rsh_disable_qrsh plm_ssh_disable_qrsh",
			Help:  "Under Grid Engine, use the remote shell.",
		},
		program: "qconf",

		variables: variables{
			all: []string{
				"SGE_*", "JOB_*", "PE_HOSTFILE*", "QRSH_*", "ARC", "PE", "NSLOTS", "NHOSTS", "NQUEUES", "QUEUE",
				"REQNAME", "REQUEST", "RESTARTED", "ENVIRONMENT",
			},
			perHost:    []string{"SGE_BINDING", "SGE_JOB_SPOOL_DIR"},
			allocation: []string{"JOB_ID", "PE_HOSTFILE"},
			files:      []string{"PE_HOSTFILE"},
		},
		jobID:         gridEngineJobID,
		inJob:         inGridEngineJob,
		hostsVariable: gridEngineHostsVariable,
		taskBinding:   gridEngineBinding,
		readHosts:     readGridEngine,

		starters: func(env Env) []string {
			return []string{filepath.Join("/", env("SGE_ROOT"), "bin", env("ARC"), "qrsh"), "qrsh"}
		},
		Command: func(qrsh []string, targets []msg.Target) []string {
			return slices.Concat(qrsh, []string{"-inherit", "-noshell", targets[0].Login.Name})
		},
		KeyChannel:   KeyFromStdin,
		StartsAtOnce: 64,
		Delegates:    true,
		KillEndsJob:  true,
		Advice: "The parallel environment needs control_slaves TRUE (see qconf -sp), " +
			"and the host a slot that no other task is using.",

		listJob:     listGridEngine,
		runningJobs: runningUnderGridEngine,
	}
}

// gridEngineJobID returns the job's number. For a task of an array, a dot and the task's number follow.
func gridEngineJobID(env Env) string {
	id, task := env("JOB_ID"), env("SGE_TASK_ID")
	if id != "" && task != "" && task != "undefined" {
		return id + "." + task
	}
	return id
}

// inGridEngineJob also asks for SGE_ROOT, because other programs set JOB_ID too.
func inGridEngineJob(env Env) bool { return env("JOB_ID") != "" && env("SGE_ROOT") != "" }

// gridEngineHostsVariable falls back to NSLOTS in a job that has no parallel environment, and so only one host.
func gridEngineHostsVariable(env Env) string {
	if inGridEngineJob(env) {
		return firstName("PE_HOSTFILE", "NSLOTS")(env)
	}
	return firstName("PE_HOSTFILE")(env)
}

func readGridEngine(env Env, a *Allocation) (err error) {
	a.Self = env("HOSTNAME")
	a.Bound = gridEngineBinding(env) != nil
	a.coresByTask = true
	a.NoCoresAdvice = func(hosts string) string {
		return fmt.Sprintf("%s had too few free cores for -binding on %s, so ranks there may share cores "+
			"with other jobs\nAsk for fewer cores with -binding, or for hosts of your own. "+
			"A further rankrun of this job holds cores too.", a.Name, hosts)
	}
	if path := env("PE_HOSTFILE"); path != "" {
		err = readQueues(path, a)
	} else {
		_, err = a.add(cmp.Or(a.Self, "localhost"), env("NSLOTS"))
	}
	pe := cmp.Or(env("PE"), "PE")
	a.MoreSlots = func(s place.Shortage) string { return fmt.Sprintf("qsub -pe %s %d", pe, s.Ranks) }
	a.tooFewCores = func(from cpuSource, cores, slots int) string {
		return fmt.Sprintf("Grid Engine has granted %s there for %d slots, and no more could be had. "+
			"Ask for a core for each slot:\n  qsub -pe %s %d -binding %s linear:%d",
			words.Count(cores, "core"), slots, pe, a.totalSlots(), bindingInstance(from), a.maxSlots())
	}
	return err
}

// bindingInstance returns the word after qsub's -binding that makes CPUs known in the given way.
func bindingInstance(from cpuSource) string {
	switch from {
	case fromList:
		return "pe"
	case fromMask:
		return "set"
	default:
		return "env"
	}
}

// readQueues reads lines of "host slots queue binding". A host has a line for each of its queues.
func readQueues(path string, a *Allocation) error {
	text, err := textfile.Read("host file", path)
	if err != nil {
		return err
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		if fields := strings.Fields(line); len(fields) > 0 && !strings.HasPrefix(fields[0], "#") {
			if err := readQueue(a, fields); err != nil {
				return fmt.Errorf("%s:%d: %w", path, number, err)
			}
		}
	}
	return nil
}

func readQueue(a *Allocation, fields []string) error {
	if len(fields) < 2 {
		return errors.New("the host has no count of slots")
	}
	n, err := a.add(fields[0], fields[1])
	if err != nil || len(fields) < 4 {
		return err
	}
	// With -binding pe, the fourth field lists cores as "socket,core:socket,core". Otherwise it is a word such as
	// UNDEFINED, which yields none.
	for pair := range strings.SplitSeq(fields[3], ":") {
		before, after, _ := strings.Cut(pair, ",")
		socket, errSocket := strconv.ParseUint(before, 10, 16)
		core, errCore := strconv.ParseUint(after, 10, 16)
		if errSocket == nil && errCore == nil {
			n.grant.cores = append(n.grant.cores, socketCore{int(socket), int(core)})
		}
	}
	return nil
}

// gridEngineBinding returns the CPUs of SGE_BINDING. A value that cannot be read grants none.
func gridEngineBinding(env Env) idset.Set {
	cpus, _ := idset.Parse(strings.Join(strings.Fields(env("SGE_BINDING")), ","))
	return cpus
}

// queueTasks returns a Listing for each host of each of the user's running jobs. It asks for XML, because qstat's
// other formats cut long names short.
func queueTasks() ([]Listing, error) {
	return parseQueueTasks(query("qstat", "-xml", "-g", "t", "-s", "rs"))
}

func parseQueueTasks(output string, err error) (tasks []Listing, _ error) {
	var parsed struct {
		XMLName xml.Name `xml:"job_info"`
		Jobs    []struct {
			ID    string `xml:"JB_job_number"`
			Task  string `xml:"tasks"`
			Queue string `xml:"queue_name"`
		} `xml:"queue_info>job_list"`
	}
	if err == nil {
		err = xml.Unmarshal([]byte(output), &parsed)
	}
	for _, job := range parsed.Jobs {
		_, host, _ := strings.Cut(job.Queue, "@")
		tasks = append(tasks, Listing{ID: strings.TrimSuffix(job.ID+"."+job.Task, "."), Hosts: []string{host}})
	}
	return tasks, err
}

func listGridEngine(id string) (Listing, error) {
	l := Listing{ID: id}
	tasks, err := queueTasks()
	for _, task := range tasks {
		if IsCalled(task.ID, id) {
			l.Hosts = append(l.Hosts, task.Hosts...)
		}
	}
	return l, err
}

func runningUnderGridEngine() (ids []string) {
	tasks, _ := queueTasks() // After an error there are none.
	for _, task := range tasks {
		ids = append(ids, task.ID)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}
