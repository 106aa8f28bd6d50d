package main

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/test/rig"
)

// This file measures what --strict costs.

// benchStrict runs a small LAMMPS system, which communicates more for its work than a real one would, and a ping-pong,
// which does nothing else.
func benchStrict(rankrun, dir string, budget time.Duration) error {
	columns := strings.NewReplacer("Peer, ms", "Without", "rankrun, ms", "With --strict", "Peer", "Library")
	fmt.Println("\n" + columns.Replace(heading))
	row := func(name string, target float64, t trial, job ...string) error {
		with, without := t, t
		with.argv = slices.Concat([]string{rankrun, "--strict", "-n", "2", "-wdir", dir}, job)
		without.argv = slices.Delete(slices.Clone(with.argv), 1, 2)
		s, err := compare(with, without, 3*budget)
		if err == nil {
			s.print(name, rig.DebianOpenMPI, target)
		}
		return err
	}
	input, err := filepath.Abs("test/e2e/testdata/applications/melt.lammps")
	if err != nil {
		return err
	}
	lammps := []string{"lmp", "-in", input, "-log", "none", "-screen", "none", "-var", "rounds", "50"}
	if err := row("LAMMPS, ms", 1.3, trial{env: rig.Env(dir), limit: 5 * time.Minute}, lammps...); err != nil {
		return err
	}
	program, err := rig.Libraries()[0].Compile("test/bench/testdata/loops.c", dir)
	if err != nil {
		return err
	}
	pingPong := trial{env: rig.Env(dir), figure: regexp.MustCompile(`^([\d.]+)`)}
	return row("8-byte ping-pong, ns", 10, pingPong, program, "pingpong", "8", "15000")
}
