package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/test/rig"
)

// This file measures what the recorder costs. Whole runs differ by more than that, so it is measured within one run: by
// batches that alternate in one process, by counting instructions, and by perf's samples of real programs.

func benchRecorder(rankrun, dir string, budget time.Duration) error {
	fmt.Println("\n| Loop | Library | Instructions | Pairs | With the recorder, ns | Without, ns | Median ratio | " +
		"Quartiles | Target | |\n|---|---|---|---|---|---|---|---|---|---|")
	for _, l := range libraries() {
		program, err := l.Compile("test/bench/testdata/overhead.c", dir)
		if err != nil {
			return err
		}
		loops := []string{"pingpong"}
		if l.Name == rig.DebianOpenMPI {
			loops = append(loops, "testany", "exchange", "allreduce")
		}
		for _, loop := range loops {
			s, instructions, err := alternate([]string{rankrun, "-n", "2", program, loop, "50"}, dir, budget/2)
			if err != nil {
				return err
			}
			median, verdict := quantile(s.ratios, 0.5), "|"
			if loop == "pingpong" {
				verdict = "1.03 | " + metOrMissed(median <= 1.03)
			}
			fmt.Printf("| %s | %s | %.0f | %d | %.0f | %.0f | %.3f | %.3f to %.3f | %s |\n",
				loop, l.Name, instructions, len(s.ratios), quantile(s.ours, 0.5), quantile(s.theirs, 0.5),
				median, quantile(s.ratios, 0.25), quantile(s.ratios, 0.75), verdict)
		}
	}
	return nil
}

// alternate pools the pairs of many runs of overhead.c, since the distance between two virtual cores changes from run
// to run. instructions is the least count, because a poll is recorded in full now and then.
func alternate(argv []string, dir string, budget time.Duration) (s series, instructions float64, err error) {
	var counts []float64
	for began := time.Now(); counts == nil || time.Since(began) < budget; {
		output, err := outputOf(dir, time.Minute, argv...)
		if err != nil {
			return s, 0, err
		}
		for line := range strings.Lines(output) {
			var with, without float64
			if n, _ := fmt.Sscan(line, &with, &without); n == 2 {
				s.ours, s.theirs = append(s.ours, with), append(s.theirs, without)
				s.ratios = append(s.ratios, with/without)
			} else if n == 1 {
				counts = append(counts, with)
			}
		}
	}
	return s, slices.Min(counts), nil
}

// outputOf runs a command in dir, and returns its stdout.
func outputOf(dir string, limit time.Duration, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = dir, rig.Env(dir), &stderr, 5*time.Second
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%.200v: %w\n%.2000s", cmd, err, &stderr)
	}
	return string(output), nil
}

// benchRealPrograms has perf sample the whole machine while each program runs on two ranks, with no option.
func benchRealPrograms(rankrun, dir string, _ time.Duration) error {
	inputs, err := filepath.Abs("test/e2e/testdata/applications")
	if err != nil {
		return err
	}
	if err := os.WriteFile(dir+"/hpccinf.txt", []byte(rig.HPCCInput(1500, 1, 2)), 0o600); err != nil {
		return err
	}
	for _, edge := range []string{"2.5", "5"} {
		prepare := []string{"sh", "-ec", `mkdir "$1"; cd "$1"; "$0" "$1"`, inputs + "/water.sh", edge}
		if _, err := outputOf(dir, time.Minute, prepare...); err != nil {
			return err
		}
	}
	const gromacs = "gmx_mpi mdrun -ntomp 1 -nobackup -nsteps -1 -maxh 0.008 "
	lammps := "lmp -in " + inputs + "/melt.lammps -log none -screen none "
	fmt.Println("\n| Program | Seconds | Recorder, % | rankrun's processes, % | Together, % | Target | |\n" +
		"|---|---|---|---|---|---|---|")
	for _, c := range []struct{ name, command string }{
		{"hpcc, order 1,500", "hpcc"},
		{"LAMMPS, 32,000 atoms", lammps + "-var cells 20 -var rounds 30"},
		{"LAMMPS, 864 atoms", lammps + "-var rounds 1000"},
		{"GROMACS, 5 nm of water", gromacs + "-s 5/topol.tpr"},
		{"GROMACS, 2.5 nm of water", gromacs + "-s 2.5/topol.tpr"},
	} {
		job, began := strings.Fields(c.command), time.Now()
		recorder, own, err := sampleShares(dir, job[0], slices.Concat([]string{rankrun, "-n", "2"}, job))
		if err != nil {
			return err
		}
		target := "1% together | " + metOrMissed(recorder+own < 1)
		if job[0] == "hpcc" {
			target = "1% for the recorder | " + metOrMissed(recorder <= 1)
		}
		fmt.Printf("| %s | %.0f | %.2f | %.2f | %.2f | %s |\n",
			c.name, time.Since(began).Seconds(), recorder, own, recorder+own, target)
	}
	return nil
}

// sampleShares returns the CPU time of the recorder and of rankrun's processes, in percent of the program's.
func sampleShares(dir, program string, argv []string) (recorder, own float64, err error) {
	// The rate has no common factor with that at which the agent wakes.
	record := strings.Fields("perf record -o perf.data --quiet --all-cpus --no-buildid-cache -e cpu-clock -F 1997")
	if _, err := outputOf(dir, 10*time.Minute, slices.Concat(record, argv)...); err != nil {
		return 0, 0, err
	}
	report := strings.Fields("perf report -i perf.data --quiet --fields sample,comm,dso -t |")
	table, err := outputOf(dir, time.Minute, report...)
	var all float64
	for line := range strings.Lines(table) {
		fields := strings.Split(strings.ReplaceAll(line, " ", ""), "|")
		samples, errCount := strconv.ParseFloat(fields[0], 64)
		switch {
		case errCount != nil || len(fields) != 3:
		case strings.HasPrefix(fields[2], "rankrun-recorder"):
			recorder += samples
		case strings.HasPrefix(fields[1], "rankrun") || fields[1] == "exe": // a thread from before the agent's renaming
			own += samples
		case fields[1] == program:
			all += samples
		}
	}
	if err == nil && (all == 0 || recorder == 0) {
		err = fmt.Errorf("perf has found no samples of %s or of its recorder", program)
	}
	return 100 * recorder / all, 100 * own / all, err
}
