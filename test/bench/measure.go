package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file runs commands in pairs, and measures their time and memory.

// A trial is a command to be timed.
type trial struct {
	argv, env []string
	bytes     int64          // the output to expect; 0 for any
	limit     time.Duration  // 0 for 20 s
	figure    *regexp.Regexp // finds a number in its output that stands in place of its time
	scale     float64        // its time is multiplied by this, unless that is 0
}

var errStuck = errors.New("the job did not end")

// run returns the trial's time in milliseconds. Its stdout is a pipe that this process drains.
func (t trial) run(started func(pid int)) (float64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(t.limit, 20*time.Second))
	defer cancel()
	cmd := exec.CommandContext(ctx, t.argv[0], t.argv[1:]...)
	var output counter
	cmd.Env = t.env
	cmd.Stdout = &output
	cmd.WaitDelay = 5 * time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	started(cmd.Process.Pid)
	err := cmd.Wait()
	switch {
	case ctx.Err() != nil:
		return 0, errStuck
	case err != nil:
		return 0, fmt.Errorf("%.200v: %w", cmd, err)
	case t.bytes > 0 && output.bytes != t.bytes:
		return 0, fmt.Errorf("%s wrote %d bytes, not %d", t.argv[0], output.bytes, t.bytes)
	case t.figure != nil:
		if found := t.figure.FindSubmatch(output.start); found != nil {
			return strconv.ParseFloat(string(found[1]), 64)
		}
		return 0, fmt.Errorf("%.200v has not printed %v", cmd, t.figure)
	}
	return time.Since(began).Seconds() * 1000 * cmp.Or(t.scale, 1), nil
}

// A counter counts the bytes that are written to it, and keeps the first few thousand.
type counter struct {
	bytes int64
	start []byte
}

func (c *counter) Write(data []byte) (int, error) {
	c.bytes += int64(len(data))
	if len(c.start) < 4096 {
		c.start = append(c.start, data...)
	}
	return len(data), nil
}

// A series is the times of pairs of runs.
type series struct {
	ours, theirs, ratios []float64
	peerFailures         int
}

// compare runs pairs until the budget is spent, changing who goes first each
// time. A pair in which the peer fails is counted and left out.
func compare(ours, theirs trial, budget time.Duration) (s series, err error) {
	const minPairs, maxPairs, maxFailures = 7, 500, 30
	began := time.Now()
	for pair := 0; len(s.ratios) < minPairs || len(s.ratios) < maxPairs && time.Since(began) < budget; pair++ {
		var times [2]float64
		var errs [2]error
		for _, i := range []int{pair % 2, 1 - pair%2} {
			times[i], errs[i] = []trial{ours, theirs}[i].run(func(int) {})
		}
		switch {
		case errs[0] != nil:
			return s, errs[0]
		case errs[1] != nil:
			s.peerFailures++
			if s.peerFailures == maxFailures {
				return s, errs[1]
			}
		case pair > 0: // The first pair only fills the caches.
			s.ours = append(s.ours, times[0])
			s.theirs = append(s.theirs, times[1])
			s.ratios = append(s.ratios, times[0]/times[1])
		}
	}
	return s, nil
}

func (s series) remark() string {
	if s.peerFailures == 0 {
		return ""
	}
	return fmt.Sprintf("; the peer failed or hung in %d more", s.peerFailures)
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1)+0.5)]
}

// peakResident runs the trial once more, and adds up the most memory that each of rankrun's processes has held.
func (t trial) peakResident() (total int64, err error) {
	peaks := map[int]int64{}
	_, err = t.run(func(root int) {
		for alive := true; alive; time.Sleep(10 * time.Millisecond) {
			table := proc.ReadTable().Below(os.Getpid())
			alive = slices.ContainsFunc(table, func(p proc.Process) bool { return p.Pid == root })
			for _, p := range table {
				_, rest, ok := strings.Cut(string(proc.Read(p.Pid, "status")), "VmHWM:")
				if ok && (p.Pid == root || p.Parent == root) {
					peaks[p.Pid], _ = strconv.ParseInt(strings.Fields(rest)[0], 10, 64)
				}
			}
		}
	})
	for _, kibibytes := range peaks {
		total += kibibytes << 10
	}
	return total, err
}

// peakMegabytes runs a trial of one process once more, and returns the most memory that it has held.
func (t trial) peakMegabytes() (float64, error) {
	cmd := exec.Command(t.argv[0], t.argv[1:]...)
	if err := cmd.Run(); err != nil {
		return 0, err
	}
	return float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10) / 1e6, nil
}
