package alloc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file describes OAR. Its starter, oarsh, is ssh with a server of OAR's own, which puts a task in the job's
// cpuset. It finds the job by OAR_JOB_ID, also on a host that is none of the job's.

// oarListedHosts is rankrun's own variable. It stands in for the node file, which only the job's hosts have.
const oarListedHosts = "OAR_LISTED_HOSTS"

func oar() *Scheduler {
	return &Scheduler{
		Name:     "OAR",
		Hydra:    "oar",
		PLM:      RshComponent,
		RAS:      "oar",
		RshAgent: "oarsh",
		program:  "oarsub",

		variables: variables{
			all:        []string{"OAR*"},
			perHost:    []string{"OAR_CPUSET", "OAR_USER_CPUSET", "OAR_USER_GPUDEVICE"},
			allocation: []string{"OAR_JOB_ID", "OAR_JOBID", "OAR_NODE*", "OAR_FILE_NODES", oarListedHosts},
			files:      []string{"OAR_NODEFILE", "OAR_NODE_FILE", "OAR_FILE_NODES"},
		},
		jobID:         firstValue("OAR_JOB_ID", "OAR_JOBID"),
		inJob:         inOARJob,
		hostsVariable: oarHostsVariable,
		readHosts:     readOAR,

		starters: func(Env) []string { return []string{"oarsh"} },
		Command: func(oarsh []string, targets []msg.Target) []string {
			return slices.Concat(oarsh, []string{"-T", targets[0].Login.Name})
		},
		ThroughShell: true,
		KeyChannel:   KeyFromStdin,
		StartsAtOnce: 64,
		Noise:        []string{"Permanently added"},
		Advice:       "Check that `oarsh HOST true` works in the job. In a job of the type deploy, add -launcher ssh.",

		listJob:     listOAR,
		runningJobs: runningUnderOAR,
		entry: &entry{
			environ: func(l Listing) []string {
				return []string{"OAR_JOB_ID=" + l.ID, oarListedHosts + "=" + strings.Join(l.Hosts, " ")}
			},
			shell: func(id string, host hostlist.Host) []string {
				return []string{"env", "OAR_JOB_ID=" + id, "oarsh", "-T", host.Name, "/bin/sh"}
			},
		},
	}
}

func oarHostsVariable(env Env) string {
	return firstName("OAR_NODEFILE", "OAR_NODE_FILE", "OAR_FILE_NODES", oarListedHosts)(env)
}

// inOARJob also asks for the hosts, because users set the id on a login node, for oarsh.
func inOARJob(env Env) bool {
	return cmp.Or(env("OAR_JOB_ID"), env("OAR_JOBID")) != "" && oarHostsVariable(env) != ""
}

// readOAR reads the node file, which has a line for each core.
func readOAR(env Env, a *Allocation) error {
	a.MoreSlots = func(s place.Shortage) string {
		if s.PerHost > 0 {
			return fmt.Sprintf("oarsub -l /nodes=%d/core=%d", ceilDiv(s.Ranks, s.PerHost), s.PerHost)
		}
		return fmt.Sprintf("oarsub -l /core=%d", s.Ranks)
	}
	a.StarterEnv = []string{"OAR_JOB_ID=" + a.jobID(env)}
	if name := oarHostsVariable(env); name != oarListedHosts {
		return a.readLines(env(name))
	}
	a.Outside = true
	for host := range strings.FieldsSeq(env(oarListedHosts)) {
		if _, err := a.add(host, "1"); err != nil {
			return err
		}
	}
	return nil
}

func listOAR(id string) (Listing, error) {
	output, err := query("oarstat", "-f", "-j", id)
	jobs := parseOARJobs(output)
	if err != nil || len(jobs) != 1 { // Of a job that it does not know, oarstat says nothing.
		return Listing{ID: id}, cmp.Or(err, errors.ErrUnsupported)
	}
	return jobs[0], nil
}

func runningUnderOAR() (ids []string) {
	output, _ := query("oarstat", "-f", "-u") // After an error there are none.
	for _, job := range parseOARJobs(output) {
		if job.Hosts != nil {
			ids = append(ids, job.ID)
		}
	}
	return ids
}

// parseOARJobs reads a line "Job_Id: 7" for each job, and then lines such as "state = Running" and
// "assigned_hostnames = a+b". A job that has ended keeps the latter, but its Listing has no hosts.
func parseOARJobs(output string) (jobs []Listing) {
	for _, block := range strings.Split("\n"+output, "\nJob_Id: ")[1:] {
		id, _, _ := strings.Cut(block, "\n")
		state, hosts := attribute(block, "state"), attribute(block, "assigned_hostnames")
		job := Listing{ID: strings.TrimSpace(id)}
		if slices.Contains([]string{"Launching", "Running", "Suspended", "Resuming"}, state) && hosts != "" {
			job.Hosts = strings.Split(hosts, "+")
		}
		if state != "" {
			jobs = append(jobs, job)
		}
	}
	return jobs
}
