// Bench compares rankrun with the launchers that it replaces. Run it from the
// project's root. Any argument picks the cases whose names contain it.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rankrun/rankrun/test/rig"
	"github.com/rankrun/rankrun/test/sim"
)

// A contest is one command under rankrun and under a peer.
type contest struct {
	name    string
	peer    rig.Library
	ranks   int
	program []string
	bytes   int64 // of output, if it is about that
	target  float64
}

func main() {
	sim.ServeAsFirstHost()
	inside := flag.String("inside", "", "for the benchmark's own use in a lab: the directory of its programs")
	budget := flag.Duration("time", 20*time.Second, "how long to repeat each case")
	flag.Parse()
	log.SetFlags(0)
	run := bench
	if *inside != "" {
		run = func(budget time.Duration, name string) error {
			return venues()[slices.IndexFunc(venues(), func(v venue) bool { return v.name == name })].compete(*inside, budget)
		}
	}
	if err := run(*budget, flag.Arg(0)); err != nil {
		log.Fatal("bench: ", err)
	}
}

func bench(budget time.Duration, filter string) error {
	dir, err := os.MkdirTemp("/var/tmp", "rankrun-bench-") // lab hosts have a /tmp of their own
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
	all, err := contests(dir)
	if err := errors.Join(err, buildLoops(dir)); err != nil {
		return err
	}
	picked := func(name string) bool { return strings.Contains(name, filter) }
	if err := launching(slices.DeleteFunc(all, func(c contest) bool { return !picked(c.name) }), rankrun, dir, budget); err != nil {
		return err
	}
	for i, v := range slices.DeleteFunc(venues(), func(v venue) bool { return !picked(v.name) }) {
		if i == 0 && strings.HasPrefix(v.name, "hello") { // the others print their own
			fmt.Println("\n" + heading)
		}
		if err := v.visit(dir, budget); err != nil {
			return err
		}
	}
	// The simulation comes last, for a child's peak memory counts from this process's.
	for _, part := range []struct {
		name string
		run  func(rankrun, dir string, budget time.Duration) error
	}{
		{"tuning", tuning}, {"Go on one host", passing}, {"planning", planning}, {"why", asking}, {"recorder", recording}, {"diagnosis", diagnosing},
		{"simulation", func(string, string, time.Duration) error { return simulation() }},
	} {
		if picked(part.name) {
			if err := part.run(rankrun, dir, budget); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
	return nil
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

func launching(all []contest, rankrun, dir string, budget time.Duration) error {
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
		fmt.Printf("\nPeak resident memory with 1 GB of output, job and agent together: %.1f MB; target 50: %s\n", float64(peak)/1e6, verdict(peak < 50e6))
	}
	return nil
}

const heading = "| Case | Peer | Pairs | rankrun, ms | Peer, ms | Median ratio | Quartiles | Target | |\n|---|---|---|---|---|---|---|---|---|"

func (s series) print(name, peer string, target float64) {
	digits := 2
	if target < 0.1 || target > 1 {
		digits = 3
	}
	fmt.Printf("| %s | %s | %d | %.1f | %.1f | %.*f | %.*f to %.*f | %.2f | %s |\n", name, peer, len(s.ratios),
		quantile(s.ours, 0.5), quantile(s.theirs, 0.5), digits, quantile(s.ratios, 0.5), digits, quantile(s.ratios, 0.25), digits, quantile(s.ratios, 0.75),
		target, verdict(quantile(s.ratios, 0.5) <= target)+s.remark())
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func contests(dir string) (all []contest, err error) {
	const fileSize, copies, writers = 10_000_000, 50, 2
	text := dir + "/text"
	if err := os.WriteFile(text, []byte(strings.Repeat(strings.Repeat("x", 79)+"\n", fileSize/80)), 0o600); err != nil {
		return nil, err
	}
	cat := append([]string{"/bin/cat"}, strings.Fields(strings.Repeat(text+" ", copies))...)
	var trues, hellos, outputs []contest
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
			trues = append(trues, contest{fmt.Sprintf("`/bin/true`, %d ranks", n), l, n, []string{"/bin/true"}, 0, trueTarget})
		}
		hellos = append(hellos, contest{"hello, 32 ranks", l, 32, []string{hello}, 0, 1})
		outputs = append(outputs, contest{"1 GB of output", l, writers, cat, fileSize * copies * writers, 1})
	}
	return append(append(trues, hellos...), outputs...), nil
}

func (c contest) trials(rankrun, dir string) (ours, theirs trial) {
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
