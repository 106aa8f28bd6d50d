package alloc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file describes Torque, OpenPBS and PBS Pro. Torque's pbsdsh hangs when a task runs it, so tasks do not
// delegate: the first host starts all others.

func pbs() *Scheduler {
	return &Scheduler{
		Name:    "PBS",
		Hydra:   "pbs",
		PLM:     "tm",
		RAS:     "tm",
		program: "pbsdsh",

		variables: variables{
			all:        []string{"PBS_*", "NCPUS", "ENVIRONMENT"},
			perHost:    []string{"PBS_NODENUM", "PBS_VNODENUM", "PBS_TASKNUM"},
			allocation: []string{"PBS_*"},
			files:      []string{"PBS_NODEFILE"},
		},
		jobID:          firstValue("PBS_JOBID"),
		hostsVariable:  firstName("PBS_NODEFILE"),
		defaultThreads: firstValue("NCPUS"),
		readHosts:      readPBS,
		wallTime:       torqueWallTime,

		starters: func(env Env) []string {
			home := cmp.Or(env("PBS_EXEC"), "/opt/pbs")
			return []string{"pbs_tmrsh", "pbsdsh", home + "/bin/pbs_tmrsh", "/usr/local/bin/pbsdsh"}
		},
		Command: func(starter []string, targets []msg.Target) []string {
			if filepath.Base(starter[0]) == "pbs_tmrsh" {
				return slices.Concat(starter, []string{targets[0].Login.Name})
			}
			return slices.Concat(starter, []string{"-n", strconv.Itoa(targets[0].Line), "--"})
		},
		KeyChannel:   KeyFromFile,
		StartsAtOnce: 12,
		BySession:    true,
		Advice: "What the task has printed is in the job's output. " +
			"It must see your home directory or the present one.",

		listJob: listPBS,
	}
}

func readPBS(env Env, a *Allocation) error {
	path := env("PBS_NODEFILE")
	if err := a.readLines(path); err != nil {
		return err
	}
	// pbsdsh names a host by its line in the file that PBS wrote, which is named after the job. If the script has
	// pointed the variable at a file of its own, the lines must be taken from the original.
	if id := env("PBS_JOBID"); id != "" && filepath.Base(path) != id {
		original := originalNodeFile(id)
		a.Doubtful = filepath.Base(original) != id
		a.WrongHostCause = "PBS_NODEFILE is not the file that PBS wrote\n" +
			"Leave that variable as it is, and pick hosts with --hostfile."
		if list, err := ReadHostFile(original, hostlist.Option); err == nil {
			for line, entry := range slices.Backward(list.Entries) {
				if n := a.find(entry.Host); n != nil {
					n.line = line
				}
			}
		}
	}
	// Only OpenPBS and PBS Pro set NCPUS. Torque has another syntax for requests.
	cpus, _ := strconv.Atoi(env("NCPUS"))
	a.MoreSlots = func(s place.Shortage) string {
		each := cmp.Or(s.PerHost, min(ceilDiv(s.Ranks, len(a.byKey)), max(s.Cores, cpus, a.maxSlots())))
		if cpus == 0 {
			return fmt.Sprintf("qsub -l nodes=%d:ppn=%d", ceilDiv(s.Ranks, each), each)
		}
		return fmt.Sprintf("qsub -l select=%d:ncpus=%d:mpiprocs=%d", ceilDiv(s.Ranks, each), max(cpus, each), each)
	}
	return nil
}

// originalNodeFile returns the PBS_NODEFILE with which the job's script was started. That is the value of
// the outermost ancestor that belongs to the job.
func originalNodeFile(id string) (path string) {
	for _, pid := range proc.AncestorsOf(os.Getpid()) {
		environ := proc.Strings(pid, "environ")
		for _, entry := range environ {
			if value, ok := strings.CutPrefix(entry, "PBS_NODEFILE="); ok && slices.Contains(environ, "PBS_JOBID="+id) {
				path = value
			}
		}
	}
	return path
}

func listPBS(id string) (Listing, error) {
	output, err := query("qstat", "-f", id)
	return parsePBSListing(id, output, err)
}

// parsePBSListing reads a line such as "exec_host = a/0-3+b/0*4", which goes on after a tab on further lines.
func parsePBSListing(id, output string, err error) (Listing, error) {
	l := Listing{ID: id}
	if mentions(output, err, "Unknown Job Id", "Job has finished", "job_state = C") {
		return l, nil
	}
	_, rest, found := strings.Cut(strings.ReplaceAll(output, "\n\t", ""), " exec_host = ")
	if err != nil || !found {
		return l, cmp.Or(err, errors.ErrUnsupported)
	}
	chunks, _, _ := strings.Cut(rest, "\n")
	for chunk := range strings.SplitSeq(chunks, "+") {
		host, _, _ := strings.Cut(chunk, "/")
		l.Hosts = append(l.Hosts, host)
	}
	return l, nil
}
