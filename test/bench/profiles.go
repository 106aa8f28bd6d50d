package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/model/profile"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/test/rig"
)

// This file measures how right profiles are. profile_costs.go measures what they cost.

// A profiler runs jobs with a profile.
type profiler struct{ rankrun, dir, slow string }

func newProfiler(rankrun, dir string) (profiler, error) {
	slow, err := rig.Libraries()[0].Compile("test/e2e/testdata/slow.c", dir)
	return profiler{rankrun, dir, slow}, err
}

func (p profiler) command(env string, args ...string) *exec.Cmd {
	cmd := exec.Command(p.rankrun, append([]string{"-q", "--timeout", "10m"}, args...)...)
	cmd.Env, cmd.Dir = append(rig.Env(p.dir), strings.Fields(env)...), p.dir
	return cmd
}

// run returns a job's output, and the profile that is kept of it with no option.
func (p profiler) run(env string, args ...string) (string, *profile.Profile, error) {
	output, err := p.command(env, args...).Output()
	if err != nil {
		return "", nil, err
	}
	ask := exec.Command(p.rankrun, "profile", "--json")
	ask.Env = rig.Env(p.dir)
	text, err := ask.Output()
	kept, errRead := report.ReadProfile(string(text))
	return string(output), kept, errors.Join(err, errRead)
}

// benchShares compares each rank's share in MPI with what the program's own timers say.
func benchShares(rankrun, dir string, _ time.Duration) error {
	p, err := newProfiler(rankrun, dir)
	if err != nil {
		return err
	}
	fmt.Println("\n| Program | Seconds | By its own timers | Sampled | Largest difference | Target | |\n" +
		"|---|---|---|---|---|---|---|")
	for _, c := range []struct{ name, how, step, seconds string }{
		{"steps of 20 ms", "work", "20", "10"}, {"steps of 1 ms", "work", "1", "10"},
		{"steps of 0.1 ms", "work", "0.1", "10"}, {"polling, steps of 5 ms", "poll", "5", "10"},
		{"steps of 20 ms", "work", "20", "60"}, {"steps of 1 ms", "work", "1", "60"},
	} {
		output, kept, err := p.run("", "-n", "2", p.slow, c.how, "0", c.seconds, c.step)
		if err != nil {
			return err
		}
		var own, sampled []float64
		for i, line := range slices.Sorted(strings.Lines(output)) {
			share, _ := strconv.ParseFloat(strings.Fields(line)[1], 64)
			own, sampled = append(own, share), append(sampled, *kept.Ranks[i].MPI)
		}
		printShares(c.name, kept.Seconds, own, sampled)
	}
	return p.compareWithLAMMPS()
}

func printShares(name string, seconds float64, own, sampled []float64) {
	largest, target := 0.0, 0.05
	for i := range own {
		largest = max(largest, math.Abs(own[i]-sampled[i]))
	}
	if seconds > 55 {
		target = 0.02
	}
	list := func(shares []float64) string { return strings.Trim(fmt.Sprintf("%.3f", shares), "[]") }
	fmt.Printf("| %s | %.0f | %s | %s | %.3f | %.2f | %s |\n", name, seconds, list(own), list(sampled), largest, target,
		metOrMissed(largest <= target))
}

// compareWithLAMMPS takes for a rank's time in MPI what LAMMPS's table leaves after Pair, Neigh and Modify. That also
// holds the packing of messages. The first rank has the largest time in each of those rows, and the second the least.
func (p profiler) compareWithLAMMPS() error {
	input, err := os.Getwd()
	if err != nil {
		return err
	}
	output, kept, err := p.run("", "-n", "2", "lmp", "-in", input+"/test/e2e/testdata/lopsided.lammps", "-log", "none",
		"-var", "seconds", "60")
	if err != nil {
		return err
	}
	loop := regexp.MustCompile(`Loop time of (\S+)`).FindStringSubmatch(output)
	rows := regexp.MustCompile(`(?m)^(?:Pair|Neigh|Modify) +\| (\S+) +\| \S+ +\| (\S+)`).FindAllStringSubmatch(output,
		-1)
	if loop == nil || rows == nil {
		return errors.New("LAMMPS has printed no table of times")
	}
	seconds, _ := strconv.ParseFloat(loop[1], 64)
	own := []float64{1, 1}
	for _, row := range rows {
		for i := range own {
			part, _ := strconv.ParseFloat(row[2-i], 64)
			own[i] -= part / seconds
		}
	}
	printShares("LAMMPS", kept.Seconds, own, []float64{*kept.Ranks[0].MPI, *kept.Ranks[1].MPI})
	return nil
}

// benchBlame counts the trials in which the right rank is named, with the right cause. Each lasts for 4 s.
func benchBlame(rankrun, dir string, budget time.Duration) error {
	p, err := newProfiler(rankrun, dir)
	if err != nil {
		return err
	}
	fmt.Println("\n| One of two ranks is slowed by 30%" + trialColumns)
	// The script in front of the program gives one rank a rival whose weight takes 24% of their CPU.
	const withRival = `[ $OMPI_COMM_WORLD_RANK != $2 ] || nice -n 5 timeout 4.2 sh -c 'while :; do :; done' &
		exec "$0" "$@"`
	for _, c := range []struct {
		name, how string
		cause     profile.Cause
		wrapper   []string
	}{
		{"by more work", "work", profile.Work, nil},
		{"by more work, in a ring", "ring", profile.Work, nil},
		{"by another process", "even", profile.CPU, []string{"sh", "-c", withRival}},
		{"by reading", "io", profile.IO, nil},
		{"by paging", "paging", profile.Paging, nil},
		{"neither is, and none is blamed", "even", "", nil},
	} {
		err := countTrials(c.name, budget, func(trial int, step string) (bool, error) {
			who := strconv.Itoa(trial % 2)
			_, kept, err := p.run("EXTRA=0.3 CPU_TIME=1", slices.Concat([]string{"-n", "2"}, c.wrapper,
				[]string{p.slow, c.how, who, "4", step})...)
			return err == nil && (blamesOnly(kept, who, c.cause) || c.cause == "" && len(kept.WaitedFor) == 0), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// benchHostBlame runs in a lab. Its four ranks sleep in place of computing, since the lab's hosts share their CPUs.
func benchHostBlame(dir string, budget time.Duration) error {
	p := profiler{dir + "/rankrun", os.Getenv("HOME"), dir + "/slow-c-" + rig.DebianOpenMPI}
	fmt.Println("\n| One of two hosts is slowed by 30%" + trialColumns)
	return countTrials("by more work", budget, func(_ int, step string) (bool, error) {
		const env = "EXTRA=0.3 SLEEP=1 OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_btl_tcp_if_include="
		_, kept, err := p.run(env, "-H", "node1:2,node2:2", p.slow, "from", "2", "4", step)
		return err == nil && blamesOnly(kept, "2-3", profile.Work) && len(kept.WaitedFor[0].Hosts) == 1, err
	})
}

const trialColumns = " | Trials | Right | Target | |\n|---|---|---|---|---|"

// countTrials prints a row. isRight takes the trial's number, and the milliseconds of a step.
func countTrials(name string, budget time.Duration, isRight func(trial int, step string) (bool, error)) error {
	const minTrials, target = 20, 0.95
	trials, right := 0, 0
	for began := time.Now(); trials < minTrials || time.Since(began) < budget; trials++ {
		is, err := isRight(trials, []string{"1", "5", "10", "20", "100"}[trials%5])
		if err != nil {
			return err
		} else if is {
			right++
		}
	}
	fmt.Printf("| %s | %d | %d | 95%% | %s |\n", name, trials, right,
		metOrMissed(float64(right) >= target*float64(trials)))
	return nil
}

func blamesOnly(p *profile.Profile, ranks string, cause profile.Cause) bool {
	return len(p.WaitedFor) == 1 && p.WaitedFor[0].Cause == cause && p.WaitedFor[0].Ranks.String() == ranks
}
