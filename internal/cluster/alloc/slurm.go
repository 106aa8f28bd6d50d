package alloc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file describes Slurm. One run of srun starts the tasks of all hosts, as one step of the job.

const (
	slurmNodeVariable = "SLURMD_NODENAME" // tells a task which node it is on
	srunJobName       = "--job-name=rankrun"
	srunNoGPUs        = "--gres=none" // A step that names no GRES takes over the job's request, which it may not fit.
)

func slurm() *Scheduler {
	return &Scheduler{
		Name:          "Slurm",
		Hydra:         "slurm",
		PLM:           "slurm",
		RAS:           "slurm",
		ArgsParameter: Parameter{Names: "plm_slurm_args", Help: "Further arguments for srun."},
		program:       "sbatch",
		listedFirst:   true,

		variables: variables{
			all: []string{"SLURM*", "SRUN_*", "SBATCH_*", "SALLOC_*"},
			perHost: []string{
				slurmNodeVariable, "SLURM_NODEID", "SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE", "SLURM_TOPOLOGY_ADDR",
			},
			perStep:    []string{"SLURM_*", "SRUN_*"},
			allocation: []string{"SLURM_JOB*", "SLURM_NODELIST*", "SLURM_STEP*", "SLURM_TASKS*", "SLURMD_*"},
		},
		jobID:         firstValue("SLURM_JOB_ID", "SLURM_JOBID"),
		hostsVariable: firstName("SLURM_JOB_NODELIST", "SLURM_NODELIST"),
		setsHydraArgs: func(env Env) bool { return env("SLURM_JOB_ID") != "" },
		launcher:      "srun",
		rankOf:        srunRank,
		readHosts:     readSlurm,
		wallTime:      slurmWallTime,

		starters:       func(Env) []string { return []string{"srun"} },
		Command:        srunCommand,
		Environ:        srunEnviron,
		Shared:         &SharedStarter{FailedHosts: srunFailures, hostVariable: slurmNodeVariable},
		KeyChannel:     KeyFromEnv, // Stdin will not do, because one node that hangs would keep it from all.
		StartsAtOnce:   1,
		PausesWallTime: true,
		Noise:          []string{"lacks support for cpu binding", "Ignoring --gpus-per-socket"},
		Advice:         "Check that `srun --overlap -N1 -n1 -w HOST true` works in the job.",
		starterMark:    srunJobName,

		arrayTasks:  slurmArrayTasks,
		listJob:     listSlurm,
		runningJobs: runningUnderSlurm,
		entry: &entry{
			environ: sallocEnviron,
			args:    func(id string) []string { return []string{"--jobid=" + id, srunNoGPUs} },
			shell:   srunShell,
		},
	}
}

func srunRank(env Env) (Rank, bool) {
	step := env("SLURM_STEP_ID")
	rank := Rank{Step: env("SLURM_JOB_ID") + "." + step, Number: env("SLURM_PROCID"), Size: env("SLURM_STEP_NUM_TASKS")}
	return rank, rank.Number != "" && step != ""
}

// srunCommand puts the user's arguments last, where they win over ours.
func srunCommand(srun []string, targets []msg.Target) []string {
	count := strconv.Itoa(len(targets))
	return slices.Concat(srun[:1], []string{
		srunJobName, "--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1",
		"--nodelist=" + hostlist.Fold(msg.NamesOf(targets)),
		"--mpi=none", "--cpu-bind=none", "--kill-on-bad-exit=0", "--wait=0", "--export=ALL",
	}, srun[1:])
}

func srunShell(id string, host hostlist.Host) []string {
	return []string{
		"srun", "--jobid=" + id, "--overlap", "--nodes=1", "--ntasks=1", "--nodelist=" + host.Short(),
		"--mpi=none", srunNoGPUs, srunJobName, "/bin/sh",
	}
}

// sallocEnviron returns the variables that a shell from salloc would have for a job.
func sallocEnviron(l Listing) []string {
	return []string{
		"SLURM_JOB_ID=" + l.ID,
		"SLURM_JOB_NODELIST=" + hostlist.Fold(l.Hosts),
		fmt.Sprintf("SLURM_TASKS_PER_NODE=1(x%d)", len(l.Hosts)),
	}
}

// srunEnviron leaves out the variables that describe the user's tasks, because our step would otherwise get only one
// task's share of each node. It asks for the rest by variables, since a Slurm that is too old for one of them ignores
// it, but would refuse the option.
//
// From 23.11 on, the step of an external launcher has all of the job's resources on its nodes. Before that, a step
// takes over the job's request for GPUs. One for each task then leaves a node a single task's GPUs, and a total for
// the job cannot be met on only some of its nodes. So such a request is replaced by one for each socket, which Slurm
// does not count for a step: it gives that all the GPUs that the job has on the node.
func srunEnviron(own []string) []string {
	added := []string{"SLURM_OVERLAP=1", "SLURM_EXTERNAL_LAUNCHER=1"}
	if slices.ContainsFunc(own, countsGPUsAcrossNodes) {
		own = slices.DeleteFunc(own, func(entry string) bool {
			return words.HasPrefix(entry, "SLURM_GPUS=", "SLURM_GPUS_PER_SOCKET=")
		})
		added = append(added, "SLURM_GPUS_PER_SOCKET=1")
	}
	kept := slices.DeleteFunc(own, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return describesTasks(name)
	})
	return append(kept, added...)
}

// countsGPUsAcrossNodes reports whether an entry of the environment shows that the job has asked for GPUs in total or
// by its tasks, and not for each node.
func countsGPUsAcrossNodes(entry string) bool {
	name, value, _ := strings.Cut(entry, "=")
	switch name {
	case "SLURM_GPUS", "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU":
		count := value[strings.LastIndexByte(value, ':')+1:] // A type of GPU may come first.
		return count != "" && count != "0"
	case "SLURM_TRES_PER_TASK":
		return strings.Contains(value, "gpu") && !strings.HasSuffix(value, ":0") && !strings.HasSuffix(value, "=0")
	}
	return false
}

// describesTasks reports whether srun would take a variable for an option about the shape or the I/O of a step.
func describesTasks(variable string) bool {
	name, isSlurms := strings.CutPrefix(variable, "SLURM_")
	if !isSlurms {
		return strings.HasPrefix(variable, "SRUN_")
	}
	switch name {
	case "NPROCS", "DISTRIBUTION", "DIST_PLANESIZE", "EXACT", "EXCLUSIVE", "OVERLAP", "HINT", "HOSTFILE", "LABELIO",
		"UNBUFFEREDIO", "CPUS_PER_GPU", "EXTERNAL_LAUNCHER":
		return true
	}
	return words.HasPrefix(name, "SRUN_", "NTASKS", "STD") ||
		strings.HasSuffix(name, "_PER_TASK") || strings.Contains(name, "_BIND")
}

// srunFailures reads a line such as "srun: error: node[2-3]: tasks 0-1: Exited with exit code 127".
func srunFailures(line string) []string {
	_, rest, _ := strings.Cut(line, "error: ")
	nodes, _, found := strings.Cut(rest, ": task")
	if !found {
		return nil
	}
	names, _ := hostlist.Expand(nodes) // If the list cannot be read, those hosts fail later, at the timeout.
	return names
}

func readSlurm(env Env, a *Allocation) error {
	a.Self = env(slurmNodeVariable)
	a.Outside = a.Self == "" // This is a shell from salloc.
	a.Stepless = env("SLURM_STEP_ID") == ""
	a.TaskSize = slurmTaskSize(env)
	a.MoreSlots = func(s place.Shortage) string { return sbatchLine(env, s) }
	switch tasks := env("SLURM_STEP_NUM_TASKS"); {
	case tasks != "" && tasks != "1" && env("SLURM_PROCID") == "0":
		a.Remark = "srun has started rankrun " + tasks + " times, and each runs the whole job\n" +
			"If that is not meant, leave srun out."
	case env("SLURM_JOB_NODELIST_HET_GROUP_1") != "":
		a.Remark = "this job is heterogeneous, and only its first component is used"
	}
	err := readSlurmNodes(env, a)
	a.NeedsOwnTask = len(a.byKey) > 1 && a.Stepless && lacksSlingshotAccess(env, slingshotCards)
	return err
}

// slingshotCards is the directory in which the kernel lists the network cards of HPE's Slingshot.
const slingshotCards = "/sys/class/cxi"

// lacksSlingshotAccess reports whether this host has such a card, and this process no virtual network on it. Slurm
// gives those to steps, and not to the job's script.
func lacksSlingshotAccess(env Env, cards string) bool {
	found, _ := os.ReadDir(cards) // A host without the driver has no such directory.
	return len(found) > 0 && env("SLINGSHOT_VNIS") == ""
}

// slurmTaskSize takes a variable that cannot be read for one that is not set.
func slurmTaskSize(env Env) (size place.TaskSize) {
	size.CPUs, _ = hostlist.ParseCount(env("SLURM_CPUS_PER_TASK"))
	if env("SLURM_THREADS_PER_CORE") == "1" || env("SLURM_HINT") == "nomultithread" {
		return size
	}
	counts, _ := expandCounts(env("SLURM_JOB_CPUS_PER_NODE"))
	for _, count := range counts {
		cpus, _ := hostlist.ParseCount(count)
		size.CPUsPerHost = max(size.CPUsPerHost, cpus)
	}
	return size
}

// readSlurmNodes takes the first pair of variables that has a count for each node. Inside a step, the tasks per node
// are that step's, and so may fit only the step's list of nodes.
func readSlurmNodes(env Env, a *Allocation) error {
	jobNodes := a.hostsVariable(env)
	for _, pair := range []struct{ nodes, counts string }{
		{jobNodes, "SLURM_TASKS_PER_NODE"},
		{"SLURM_STEP_NODELIST", "SLURM_TASKS_PER_NODE"},
		{jobNodes, "SLURM_JOB_CPUS_PER_NODE"},
	} {
		names, err := hostlist.Expand(env(pair.nodes))
		if err != nil {
			return err
		}
		counts, err := expandCounts(env(pair.counts))
		if err != nil {
			return fmt.Errorf("%s: %w", pair.counts, err)
		}
		if len(names) == 0 || len(names) != len(counts) {
			continue
		}
		for i, name := range names {
			if _, err := a.add(name, counts[i]); err != nil {
				return err
			}
		}
		return nil
	}
	return errors.New("neither SLURM_TASKS_PER_NODE nor SLURM_JOB_CPUS_PER_NODE has a count for each node")
}

// expandCounts reads a list such as "4(x2),1".
func expandCounts(text string) (counts []string, err error) {
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		count, times, repeated := strings.Cut(strings.TrimSuffix(item, ")"), "(x")
		n := 1
		if repeated {
			if n, err = hostlist.ParseCount(times); err != nil {
				return nil, err
			}
		}
		if n > hostlist.MaxExpanded-len(counts) {
			return nil, fmt.Errorf("it has more than the limit of %d nodes", hostlist.MaxExpanded)
		}
		counts = append(counts, slices.Repeat([]string{count}, n)...)
	}
	return counts, nil
}

// sbatchLine returns the command that asks for enough slots.
func sbatchLine(env Env, s place.Shortage) string {
	// A step with no terminal means that the script has put srun before rankrun, which leaves it only that step's
	// slots.
	if env("SLURM_STEP_NUM_TASKS") != "" && env("SLURM_PTY_PORT") == "" {
		return fmt.Sprintf("sbatch --ntasks=%d, and no srun before rankrun", s.Ranks)
	}
	line := fmt.Sprintf("sbatch --ntasks=%d", s.Ranks)
	if s.PerHost > 0 {
		line = fmt.Sprintf("sbatch --nodes=%d --ntasks-per-node=%d", ceilDiv(s.Ranks, s.PerHost), s.PerHost)
	}
	each, _ := strconv.Atoi(env("SLURM_CPUS_PER_TASK"))
	// If the job's CPUs divide evenly among the ranks, the user has most likely asked for them as too few tasks.
	if cpus := each * s.Slots; cpus > 0 && cpus%s.Ranks == 0 {
		each = cpus / s.Ranks
	}
	if each > 0 {
		line += fmt.Sprintf(" --cpus-per-task=%d", each)
	}
	return line
}

func listSlurm(id string) (Listing, error) {
	id, _, _ = strings.Cut(id, ".") // The id may be that of a step.
	output, err := query("squeue", "--noheader", "--states=RUNNING,SUSPENDED", "--format=%A %N %U %u", "--jobs="+id)
	// The id of an array is also that of one of its tasks, but squeue lists them all.
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, id+" ") {
			return parseSlurmListing(line, err)
		}
	}
	return parseSlurmListing(output, err)
}

// parseSlurmListing reads a line such as "7 node[1-2] 1000 ann".
func parseSlurmListing(output string, err error) (Listing, error) {
	if mentions(output, err, "Invalid job id") {
		return Listing{}, nil
	}
	for line := range strings.Lines(output) { // A site's wrapper around squeue may print further lines.
		if fields := strings.Fields(line); err == nil && len(fields) == 4 && isJobID(fields[0]) {
			l := Listing{ID: fields[0]}
			if fields[2] != strconv.Itoa(os.Getuid()) {
				l.OtherUser = fields[3]
			}
			l.Hosts, err = hostlist.Expand(fields[1])
			return l, err
		}
	}
	if err == nil && len(strings.Fields(output)) > 1 {
		err = errors.ErrUnsupported
	}
	return Listing{}, err
}

func runningUnderSlurm() []string {
	return queryLines("squeue", "--noheader", "--states=RUNNING", "--format=%A", "--user="+strconv.Itoa(os.Getuid()))
}

// slurmArrayTasks also turns the name of one task, such as 7_2, into the job id that this task has.
func slurmArrayTasks(id string) []string {
	if strings.Contains(id, ".") { // This is the id of a step.
		return nil
	}
	return queryLines("squeue", "--noheader", "--states=RUNNING,SUSPENDED", "--format=%A", "--jobs="+id)
}
