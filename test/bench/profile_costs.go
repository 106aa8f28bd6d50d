package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
	"github.com/rankrun/rankrun/test/sim"
)

// This file measures what sampling costs. Wall time cannot settle a half of a percent here, so it takes the CPU time of
// rankrun's own processes. A job that fills its host and waits for every rank loses at most that.

func benchSamplingCosts(rankrun, dir string, budget time.Duration) error {
	p, err := newProfiler(rankrun, dir)
	if err != nil {
		return err
	}
	fmt.Println("\n| Job | % of a core: the agent | its unwinder | Agent's own memory, MB | Target, % | |\n" +
		"|---|---|---|---|---|---|")
	for _, c := range []struct {
		name, env, options, step string
		delay                    time.Duration
		target                   float64
	}{
		{"2 ranks, first minute", "", "-n 2", "5", 0, 0.5},
		{"2 ranks, later", "", "-n 2", "5", time.Minute, 0.5},
		{"2 ranks, `--profile`", "", "-n 2 --profile", "5", 0, 2},
		{"128 ranks, first minute", "SLEEP=1", "-n 128 --oversubscribe", "200", 0, 1},
		{"128 ranks, later", "SLEEP=1", "-n 128 --oversubscribe", "200", time.Minute, 1},
	} {
		os.RemoveAll(dir + "/running")
		job := p.command(c.env, append(strings.Fields(c.options), p.slow, "even", "0", "600", c.step)...)
		if err := job.Start(); err != nil {
			return err
		}
		agent, unwinder, megabytes, err := measureAgent(job.Process.Pid, dir, c.delay, min(budget, 40*time.Second))
		_ = job.Process.Signal(os.Interrupt)
		_ = job.Wait() // The error only reports the signal.
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %.2f | %.2f | %.1f | %.1f | %s |\n", c.name, agent, unwinder, megabytes, c.target,
			metOrMissed(agent+unwinder <= c.target && megabytes < 20))
	}
	return nil
}

func measureAgent(launcher int, dir string, delay, span time.Duration) (agent, unwinder, megabytes float64, err error) {
	const startTimeout, settling = 5 * time.Minute, 4 * time.Second
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if _, err := os.Stat(dir + "/running"); err == nil {
			break
		} else if time.Since(began) > startTimeout {
			return 0, 0, 0, errors.New("the job has not started")
		}
	}
	time.Sleep(settling + delay)
	pids := proc.AllChildren(launcher)[:1]
	pids = append(pids, slices.DeleteFunc(proc.AllChildren(pids[0]), func(pid int) bool {
		return strings.TrimSpace(string(proc.Read(pid, "comm"))) != proc.UnwaitedName
	})...)
	percents := make([]float64, 2)
	add := func(sign float64) {
		for i, pid := range pids {
			percents[min(i, 1)] += sign * 100 * proc.ClockOf(pid).Seconds() / span.Seconds()
		}
	}
	add(-1)
	time.Sleep(span)
	add(1)
	var kibibytes float64
	_, err = fmt.Sscan(proc.Status(pids[0], "RssAnon"), &kibibytes)
	return percents[0], percents[1], kibibytes * 1024 / 1e6, err
}

// benchLargeProfile includes the time in which the simulated hosts make their samples up, on the same CPUs.
func benchLargeProfile(_, dir string, _ time.Duration) error {
	const hosts, each = 4096, 64
	f, err := sim.Run(hosts, each, dir+"/large.json")
	if err == nil {
		fmt.Printf("\nA profile of %d ranks takes %.1f s, and the first host %.0f MB. Target 5 s and 500 MB: %s\n",
			hosts*each, f.ProfileTime.Seconds(), float64(f.Memory)/1e6,
			metOrMissed(f.ProfileTime < 5*time.Second && f.Memory < 500e6))
	}
	return err
}
