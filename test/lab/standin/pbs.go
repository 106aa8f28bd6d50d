package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// This file imitates the commands with which a user of Torque or OpenPBS asks about a job, and signals it.

func qstat(l lab, args []string) error {
	o, ids, err := getopt(args, "f", false)
	if err != nil || !o.has('f') || len(ids) != 1 {
		return stat(l, args)
	}
	j, err := runningJob(strings.TrimSuffix(ids[0], ".head") + ".head")
	if err != nil {
		return exit{errors.New("Unknown Job Id " + ids[0]), 153}
	}
	fmt.Printf("Job Id: %s\n    job_state = R\n    exec_host = %s/0\n", j.ID, strings.Join(j.nodeFile(), "/0+"))
	if j.Select != "" {
		fmt.Println("    Resource_List.select =", j.Select)
	}
	return nil
}

// qselect lists all jobs that run, since a lab has one user and no queue.
func qselect(l lab, args []string) error {
	_, _, err := getopt(args, map[string]string{torque: "s:u:", openPBS: "s:u:T"}[l.kind], false)
	if err != nil {
		return err
	}
	return printRunningJobs()
}

func printRunningJobs() error {
	entries, err := os.ReadDir(root + "/jobs")
	for _, entry := range entries {
		if j, err := runningJob(entry.Name()); err == nil {
			fmt.Println(j.ID)
		}
	}
	return err
}

// qsig suspends and resumes the job's sessions. A signal that the job might catch ends it all the same: Torque kills
// the other hosts' tasks, and under OpenPBS the login shell above the script dies.
func qsig(l lab, args []string) error {
	o, ids, err := getopt(args, "s:", false)
	if err != nil {
		return err
	}
	j, err := runningJob(strings.Join(ids, " "))
	if err != nil {
		return err
	}
	first, others := j.hosts()[:1], j.hosts()[1:]
	switch sig := unix.SignalNum("SIG" + o.last('s')); {
	case o.last('s') == "suspend":
		return broadcast(j, j.hosts(), unix.SIGSTOP)
	case o.last('s') == "resume":
		return broadcast(j, j.hosts(), unix.SIGCONT)
	case sig == 0:
		return fmt.Errorf("unknown signal %q", o.last('s'))
	case l.kind == torque:
		return errors.Join(broadcast(j, others, unix.SIGKILL), broadcast(j, first, sig))
	default:
		return errors.Join(broadcast(j, first, sig), finish(j))
	}
}
