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

// A venue is a lab, and the way into a job there.
type venue struct {
	name, service string
	hosts         int
	enter         []string // takes a script, and returns when that has ended
}

func venues() []venue {
	return []venue{
		{"hello, 32 hosts by ssh", "ssh", 32, []string{"sh"}},
		{"hello, 8 hosts under Grid Engine", "sge", 8, strings.Fields("qsub -sync y -j y -o log -pe mpi 8")},
		{"hello, 8 hosts under Slurm", "slurm", 8, strings.Fields("sbatch --wait -o log -N8")},
		{"tuning over TCP", "ssh", 2, []string{"sh"}},
		{"Go over TCP", "ssh", 2, []string{"sh"}},
		{"`check`, 32 hosts by ssh", "ssh", 32, []string{"sh"}},
	}
}

// visit starts a lab, and runs this program in a job there. dir must be one that the lab's hosts see.
func (v venue) visit(dir string, budget time.Duration) error {
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	script := fmt.Sprintf("#!/bin/sh\nexec %s/bench -time %v -inside %[1]s '%[3]s' >~/rows\n", dir, budget, v.name)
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
			return nil, fmt.Errorf("%s: %w\n%s", v.name, err, output)
		}
		return output, nil
	}
	defer func() { _, _ = cluster("down") }()
	if _, err := cluster("up", v.service, "-n", strconv.Itoa(v.hosts)); err != nil {
		return err
	}
	rows, err := cluster(slices.Concat([]string{"exec", "-u", "head", "sh", "-c", `"$@" >said 2>&1 && cat rows || { cat said log; exit 1; }`, "sh"}, v.enter, []string{dir + "/job"})...)
	fmt.Print(string(rows))
	return err
}

// compete runs inside the job, with one rank on each host.
func (v venue) compete(dir string, budget time.Duration) error {
	var names []string
	for host := range v.hosts {
		names = append(names, fmt.Sprint("node", host+1))
	}
	if strings.HasPrefix(v.name, "tuning") {
		return tuningOverTCP(dir, budget)
	}
	if strings.HasPrefix(v.name, "Go") {
		fmt.Println("\n" + passingHeading)
		return passingOverTCP(dir, budget)
	}
	if strings.HasPrefix(v.name, "`check`") {
		return checking(trial{argv: []string{dir + "/rankrun", "check", "-host", strings.Join(names, ",")}, limit: time.Minute, figure: regexp.MustCompile(`(992) of 992 connections work`)})
	}
	for _, l := range rig.Libraries() {
		if l.Name != rig.DebianOpenMPI && l.Name != rig.DebianMPICH {
			continue
		}
		var job []string
		if v.service == "ssh" {
			job = []string{"-host", strings.Join(names, ",")}
		}
		job = append(job, "-n", strconv.Itoa(v.hosts), dir+"/hello-c-"+l.Name)
		// The hosts share two cores, which no launcher can know.
		env, peer := append(os.Environ(), "OMPI_MCA_mpi_yield_when_idle=1"), []string{l.Launcher}
		if l.OpenMPI {
			peer = append(peer, "--bind-to", "none")
		}
		s, err := compare(trial{argv: append([]string{dir + "/rankrun"}, job...), env: env}, trial{argv: append(peer, job...), env: env}, budget)
		if err != nil {
			return err
		}
		s.print(v.name, l.Name, 1)
	}
	return nil
}

// checking times a check of all pairs, from its start to its end.
func checking(check trial) error {
	const runs, target = 7, 15
	var times []float64
	for range runs {
		began := time.Now()
		if _, err := check.run(func(int) {}); err != nil {
			return err
		}
		times = append(times, time.Since(began).Seconds())
	}
	fmt.Printf("\nChecking all pairs of 32 hosts: %.1f s; target %d s: %s\n", quantile(times, 0.5), target, verdict(quantile(times, 0.5) < target))
	return nil
}
