package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/test/rig"
)

// This file runs the cases that need several hosts, by starting this program again inside a lab.

// A labCase is a benchmark that runs in a lab of several hosts.
type labCase struct {
	name, service string
	hosts         int
	submit        []string // a command that runs a script as a job, and waits for its end
}

func labCases() []labCase {
	return []labCase{
		{"hello, 32 hosts by ssh", "ssh", 32, []string{"sh"}},
		{"hello, 8 hosts under Grid Engine", "sge", 8, strings.Fields("qsub -sync y -j y -o log -pe mpi 8")},
		{"hello, 8 hosts under Slurm", "slurm", 8, strings.Fields("sbatch --wait -o log -N8")},
		{"tuning over TCP", "ssh", 2, []string{"sh"}},
		{"Go over TCP", "ssh", 2, []string{"sh"}},
		{"profile blame of a host", "ssh", 2, []string{"sh"}},
		{"`check`, 32 hosts by ssh", "ssh", 32, []string{"sh"}},
	}
}

// runInLab starts a lab, and runs this program in a job there. dir must be one that the lab's hosts see.
func (c labCase) runInLab(dir string, budget time.Duration) error {
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	script := fmt.Sprintf("#!/bin/sh\nexec %s/bench -time %v -inside %[1]s '%[3]s' >~/rows\n", dir, budget, c.name)
	for name, content := range map[string][]byte{"bench": self, "job": []byte(script)} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o755); err != nil {
			return err
		}
	}
	cluster := func(args ...string) ([]byte, error) {
		argv := slices.Concat([]string{"sudo", "test/lab/cluster", "--dir", dir + "/lab"}, args)
		if os.Geteuid() == 0 {
			argv = argv[1:]
		}
		output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
		if err != nil {
			return nil, fmt.Errorf("%s: %w\n%s", c.name, err, output)
		}
		return output, nil
	}
	defer func() { _, _ = cluster("down") }()
	if _, err := cluster("up", c.service, "-n", strconv.Itoa(c.hosts)); err != nil {
		return err
	}
	const printRows = `"$@" >said 2>&1 && cat rows || { cat said log; exit 1; }`
	onHead := []string{"exec", "-u", "head", "sh", "-c", printRows, "sh"}
	rows, err := cluster(slices.Concat(onHead, c.submit, []string{dir + "/job"})...)
	fmt.Print(string(rows))
	return err
}

// runInJob runs inside the job, with one rank on each host.
func (c labCase) runInJob(dir string, budget time.Duration) error {
	var names []string
	for host := range c.hosts {
		names = append(names, fmt.Sprint("node", host+1))
	}
	if strings.HasPrefix(c.name, "tuning") {
		return benchTuningOverTCP(dir, budget)
	}
	if strings.HasPrefix(c.name, "Go") {
		fmt.Println("\n" + goPackageHeading)
		return benchGoPackageOverTCP(dir, budget)
	}
	if strings.HasPrefix(c.name, "profile") {
		return benchHostBlame(dir, budget)
	}
	if strings.HasPrefix(c.name, "`check`") {
		return benchCheck(trial{
			argv:   []string{dir + "/rankrun", "check", "-host", strings.Join(names, ",")},
			limit:  time.Minute,
			figure: regexp.MustCompile(`(992) of 992 connections work`),
		})
	}
	for _, l := range rig.Libraries() {
		if l.Name != rig.DebianOpenMPI && l.Name != rig.DebianMPICH {
			continue
		}
		var job []string
		if c.service == "ssh" {
			job = []string{"-host", strings.Join(names, ",")}
		}
		job = append(job, "-n", strconv.Itoa(c.hosts), dir+"/hello-c-"+l.Name)
		// The hosts share two cores, which no launcher can know.
		env := append(os.Environ(), "OMPI_MCA_mpi_yield_when_idle=1")
		peer := []string{l.Launcher}
		if l.OpenMPI {
			peer = append(peer, "--bind-to", "none")
		}
		ours := trial{argv: append([]string{dir + "/rankrun"}, job...), env: env}
		theirs := trial{argv: append(peer, job...), env: env}
		s, err := compare(ours, theirs, budget)
		if err != nil {
			return err
		}
		s.print(c.name, l.Name, 1)
	}
	return nil
}

// benchCheck times a check of all pairs, from its start to its end.
func benchCheck(check trial) error {
	const runs, target = 7, 15
	var times []float64
	for range runs {
		began := time.Now()
		if _, err := check.run(func(int) {}); err != nil {
			return err
		}
		times = append(times, time.Since(began).Seconds())
	}
	median := quantile(times, 0.5)
	fmt.Printf("\nChecking all pairs of 32 hosts: %.1f s; target %d s: %s\n",
		median, target, metOrMissed(median < target))
	return nil
}
