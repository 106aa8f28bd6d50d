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
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

func gridEngine() *Scheduler {
	return &Scheduler{
		Name: "Grid Engine", Hydra: "sge", PLM: "rsh", RAS: "gridengine", Delegates: true,
		jobID: []string{"JOB_ID"}, also: "SGE_ROOT", hostsIn: []string{"PE_HOSTFILE"}, serial: "NSLOTS", read: readGridEngine,
		starters: func(env Env) []string {
			return []string{filepath.Join("/", env("SGE_ROOT"), "bin", env("ARC"), "qrsh"), "qrsh"}
		},
		Command: func(qrsh []string, targets []msg.Target) []string {
			return slices.Concat(qrsh, []string{"-inherit", "-noshell", targets[0].Login.Name})
		},
		hostsOf: listGridEngine, running: runningUnderGridEngine,
		KeyBy: KeyFromStdin, KillEndsJob: true, StartsAtOnce: 64,
		Advice: "The parallel environment needs control_slaves TRUE (see qconf -sp), and the host a slot that no other task is using.",
	}
}

func readGridEngine(env Env, a *Allocation) (err error) {
	a.Self, a.Bound = env("HOSTNAME"), Binding(env) != nil
	if path := env("PE_HOSTFILE"); path != "" {
		err = readQueues(path, a)
	} else { // the job has asked for no parallel environment
		_, err = a.add(cmp.Or(a.Self, "localhost"), env("NSLOTS"))
	}
	pe, total := cmp.Or(env("PE"), "PE"), 0
	for _, n := range a.nodes {
		total += n.slots
	}
	a.binding = fmt.Sprintf("qsub -pe %s %d -binding", pe, total)
	a.MoreSlots = func(s place.Shortage) string { return fmt.Sprintf("qsub -pe %s %d", pe, s.Ranks) }
	return err
}

// readQueues takes lines of "host slots queue binding". A host has one for each of its queues.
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
	for pair := range strings.SplitSeq(fields[3], ":") { // without -binding pe, this is a word such as UNDEFINED
		before, after, _ := strings.Cut(pair, ",")
		socket, errSocket := strconv.ParseUint(before, 10, 16)
		core, errCore := strconv.ParseUint(after, 10, 16)
		if errSocket == nil && errCore == nil {
			n.grant.cores = append(n.grant.cores, [2]int{int(socket), int(core)})
		}
	}
	return nil
}

// Binding returns the CPUs of SGE_BINDING.
func Binding(env Env) idset.Set {
	cpus, _ := idset.Parse(strings.Join(strings.Fields(env("SGE_BINDING")), ",")) // what cannot be read grants nothing
	return cpus
}

// queueTasks returns the user's jobs that run, each with one of its hosts. Only qstat's XML has long names whole.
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
	tasks, _ := queueTasks() // then it has none
	for _, task := range tasks {
		ids = append(ids, task.ID)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}
