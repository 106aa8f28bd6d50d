package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/test/rig"
)

// This file times the start, the output and the end of jobs on one host.

// A launchCase is one command, to be run under rankrun and under a peer: the launcher of an MPI library.
type launchCase struct {
	name    string
	peer    rig.Library
	ranks   int
	program []string
	bytes   int64   // the size of its output, if the case measures that
	target  float64 // the highest acceptable ratio of rankrun's time to the peer's
}

func benchLaunch(all []launchCase, rankrun, dir string, budget time.Duration) error {
	peak := int64(0)
	for i, c := range all {
		if i == 0 {
			fmt.Println(heading)
		}
		ours, theirs := c.trials(rankrun, dir)
		s, err := compare(ours, theirs, budget)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		s.print(c.name, c.peer.Name, c.target)
		if c.bytes > 0 {
			resident, err := ours.peakResident()
			if err != nil {
				return err
			}
			peak = max(peak, resident)
		}
	}
	if peak > 0 {
		fmt.Printf("\nPeak resident memory with 1 GB of output, job and agent together: %.1f MB; target 50: %s\n",
			float64(peak)/1e6, metOrMissed(peak < 50e6))
	}
	return nil
}

// benchFloor compares a rankrun that does nothing with a whole job of Hydra's. A job takes two such processes.
func benchFloor(rankrun, dir string, budget time.Duration) error {
	all := libraries()
	i := slices.IndexFunc(all, func(l rig.Library) bool { return l.Name == rig.DebianMPICH })
	if i < 0 {
		return nil
	}
	ours, theirs := launchCase{peer: all[i], ranks: 2, program: []string{"/bin/true"}}.trials(rankrun, dir)
	ours.argv = []string{rankrun, "--version"}
	s, err := compare(ours, theirs, budget)
	if err == nil {
		fmt.Printf("\n`rankrun --version` takes %.1f ms, which is %.2f of Hydra's job of `/bin/true`, over %d pairs.\n",
			quantile(s.ours, 0.5), quantile(s.ratios, 0.5), len(s.ratios))
	}
	return err
}

func launchCases(dir string) (all []launchCase, err error) {
	const fileSize, copies, writers = 10_000_000, 50, 2
	text := dir + "/text"
	if err := os.WriteFile(text, []byte(strings.Repeat(strings.Repeat("x", 79)+"\n", fileSize/80)), 0o600); err != nil {
		return nil, err
	}
	cat := append([]string{"/bin/cat"}, strings.Fields(strings.Repeat(text+" ", copies))...)
	var trues, hellos, outputs []launchCase
	for _, l := range libraries() {
		hello, err := l.Compile("examples/hello.c", dir)
		if err != nil {
			return nil, err
		}
		trueTarget := 1.0
		if l.OpenMPI {
			trueTarget = 0.25
		}
		for _, n := range []int{2, 32} {
			name := fmt.Sprintf("`/bin/true`, %d ranks", n)
			trues = append(trues, launchCase{name, l, n, []string{"/bin/true"}, 0, trueTarget})
		}
		hellos = append(hellos, launchCase{"hello, 32 ranks", l, 32, []string{hello}, 0, 1})
		outputs = append(outputs, launchCase{"1 GB of output", l, writers, cat, fileSize * copies * writers, 1})
	}
	return append(append(trues, hellos...), outputs...), nil
}

func (c launchCase) trials(rankrun, dir string) (ours, theirs trial) {
	env := append(rig.Env(dir), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	job := append([]string{"-n", strconv.Itoa(c.ranks)}, c.program...)
	peer := []string{c.peer.Launcher}
	if c.peer.OpenMPI {
		peer = append(peer, "--oversubscribe")
	}
	ours = trial{argv: append([]string{rankrun, "--oversubscribe"}, job...), env: env, bytes: c.bytes}
	if c.bytes > 0 {
		ours.limit = 2 * time.Minute
	} else if c.program[0] == "/bin/true" {
		ours.limit = 3 * time.Second
	}
	theirs = ours
	theirs.argv = slices.Concat(peer, job)
	return ours, theirs
}
