// Bench compares rankrun with the launchers that it replaces. Run it from the
// project's root. Any argument picks the cases whose names contain it.
//
// It builds its programs in a temporary directory, runs each case in pairs with
// its peer, and prints the tables of docs/benchmarks.md. Cases with several hosts
// start a lab, which takes root or sudo. The machine should otherwise be idle.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/test/rig"
	"github.com/rankrun/rankrun/test/sim"
)

// This file builds the programs, and runs the cases that have been picked.

func main() {
	sim.ServeAsFirstHost()
	inside := flag.String("inside", "", "for the benchmark's own use in a lab: the directory of its programs")
	budget := flag.Duration("time", 20*time.Second, "how long to repeat each case")
	flag.Parse()
	log.SetFlags(0)
	run := bench
	if *inside != "" {
		run = func(budget time.Duration, name string) error {
			i := slices.IndexFunc(labCases(), func(c labCase) bool { return c.name == name })
			return labCases()[i].runInJob(*inside, budget)
		}
	}
	if err := run(*budget, flag.Arg(0)); err != nil {
		log.Fatal("bench: ", err)
	}
}

func bench(budget time.Duration, filter string) error {
	dir, err := os.MkdirTemp("/var/tmp", "rankrun-bench-") // Lab hosts cannot see this /tmp.
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	rankrun, err := rig.BuildRankrun(dir)
	if err != nil {
		return err
	}
	all, err := launchCases(dir)
	_, errSlow := newProfiler(rankrun, dir) // A lab needs its program.
	if err := errors.Join(err, errSlow, buildLoops(dir)); err != nil {
		return err
	}
	picked := func(name string) bool { return strings.Contains(name, filter) }
	all = slices.DeleteFunc(all, func(c launchCase) bool { return !picked(c.name) })
	// A whole run takes about an hour, so a part that fails does not keep the others from running.
	failures := []error{benchLaunch(all, rankrun, dir, budget)}
	for i, c := range slices.DeleteFunc(labCases(), func(c labCase) bool { return !picked(c.name) }) {
		if i == 0 && strings.HasPrefix(c.name, "hello") { // The other cases print their own heading.
			fmt.Println("\n" + heading)
		}
		failures = append(failures, c.runInLab(dir, budget))
	}
	// The two simulations come last, because a child's peak memory starts at that of its parent.
	for _, part := range []struct {
		name string
		run  func(rankrun, dir string, budget time.Duration) error
	}{
		{"floor of a start", benchFloor},
		{"tuning", benchTuning},
		{"Go on one host", benchGoPackage},
		{"planning", benchPlan},
		{"why", benchWhy},
		{"recorder in loops", benchRecorder},
		{"recorder in real programs", benchRealPrograms},
		{"strict", benchStrict},
		{"failures", benchFailures},
		{"profile shares", benchShares},
		{"profile blame", benchBlame},
		{"profile costs", benchSamplingCosts},
		{"diagnosis", benchDiagnosis},
		{"profile at scale", benchLargeProfile},
		{"simulation", func(string, string, time.Duration) error { return benchSimulation() }},
	} {
		if picked(part.name) {
			if err := part.run(rankrun, dir, budget); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", part.name, err))
			}
		}
	}
	return errors.Join(failures...)
}

// libraries returns those that are installed, of the four that are compared.
func libraries() []rig.Library {
	return slices.DeleteFunc(rig.Libraries(), func(l rig.Library) bool {
		compared := slices.Contains([]string{rig.DebianOpenMPI, rig.DebianMPICH, rig.OpenMPI5, rig.MPICH5}, l.Name)
		if compared && !l.Installed() {
			log.Printf("bench: skipped %s, which is not installed", l.Name)
		}
		return !compared || !l.Installed()
	})
}
