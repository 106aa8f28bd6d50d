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
	"syscall"
	"time"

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
		defaultThreads: isPBSDefaultThreads,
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
		KeyChannel:       KeyFromFile,
		StartsAtOnce:     12,
		BySession:        true,
		KillsOthersFirst: true,
		PausesWallTime:   true,
		Advice: "What the task has printed is in the job's output. " +
			"It must see your home directory or the present one.",

		listJob:     listPBS,
		runningJobs: runningUnderPBS,
	}
}

func readPBS(env Env, a *Allocation) error {
	path := env("PBS_NODEFILE")
	if err := a.readLines(path); err != nil {
		return err
	}
	if id := env("PBS_JOBID"); id != "" {
		// PBS names its file after the job. Where no ancestor shows which that is, it is at least not the user's.
		original := originalNodeFile(id)
		isOriginal := filepath.Base(path) == id && (original == path || original == "" && !isOwnFile(path))
		if !isOriginal {
			followOriginal(a, original, id)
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

// followOriginal serves a script that has pointed PBS_NODEFILE at a file of its own. Both starters tell PBS a line of
// the file that it wrote: pbsdsh is given the number, and pbs_tmrsh looks the host up in the file that the variable
// names. So the lines, the spellings and the starter's variable must all be those of the original.
func followOriginal(a *Allocation, path, id string) {
	original := newAllocation(a.Scheduler)
	isComplete := filepath.Base(path) == id && original.readLines(path) == nil
	for key, n := range a.byKey {
		if listed := original.find(original.Spelling(hostlist.Host{Name: key})); listed == nil {
			isComplete = false
		} else {
			n.line = listed.line
		}
	}
	// A file that has other names for the hosts, as for a faster network, still works if it has kept their lines.
	if !isComplete {
		a.doubt = "PBS_NODEFILE is not the file that PBS wrote\n" +
			"Leave that variable as it is, and pick hosts with --hostfile."
		return
	}
	for _, n := range a.byKey {
		n.name = original.Hosts.Entries[n.line].Name
	}
	a.StarterEnv = []string{"PBS_NODEFILE=" + path}
}

func isOwnFile(path string) bool {
	var info syscall.Stat_t
	err := syscall.Stat(path, &info)
	return err == nil && int(info.Uid) == os.Getuid()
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

// isPBSDefaultThreads has to ask for the job's request, because OpenPBS sets both OMP_NUM_THREADS and NCPUS to a
// chunk's ompthreads, or else to its ncpus. If the server is slow, the count is taken for the default.
func isPBSDefaultThreads(env Env, threads int) bool {
	if env("NCPUS") != strconv.Itoa(threads) {
		return false
	}
	if threads == 1 {
		return true
	}
	output, _ := command{timeout: time.Second}.run("qstat", "-f", env("PBS_JOBID"))
	chunk, _, _ := strings.Cut(attribute(strings.ReplaceAll(output, "\n\t", ""), "Resource_List.select"), "+")
	return !strings.Contains(chunk, "ompthreads=")
}

// runningUnderPBS first tries -T, without which OpenPBS leaves out the tasks of arrays, and which Torque refuses.
func runningUnderPBS() []string {
	name := cmp.Or(os.Getenv("USER"), os.Getenv("LOGNAME"))
	if name == "" {
		return nil
	}
	if ids := queryLines("qselect", "-T", "-s", "R", "-u", name); ids != nil {
		return ids
	}
	return queryLines("qselect", "-s", "R", "-u", name)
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
