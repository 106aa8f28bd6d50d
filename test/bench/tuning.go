package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/test/rig"
)

// This file measures what rankrun's settings for the libraries gain at the start, and cost later.

// benchTuning compares starts with each library's launcher, as installed and given rankrun's settings.
// Then it compares running jobs with and without those.
func benchTuning(rankrun, dir string, budget time.Duration) error {
	targets := map[string]float64{rig.DebianOpenMPI: 0.25, rig.DebianMPICH: 1, rig.OpenMPI5: 0.10, rig.MPICH5: 0.20}
	fmt.Println("\n" + heading)
	for _, l := range libraries() {
		hello := launchCase{peer: l, ranks: 2, program: []string{dir + "/hello-c-" + l.Name}}
		ours, theirs := hello.trials(rankrun, dir)
		ask := exec.Command(rankrun, "-n", "1", "printenv", "RANKRUN_TUNED")
		ask.Env = ours.env
		settings, err := ask.Output()
		if err != nil {
			return fmt.Errorf("rankrun tunes nothing here; rankrun -v true says why: %w", err)
		}
		tuned := theirs
		tuned.env = slices.Concat(theirs.env, strings.Fields(string(settings)))
		if l.Name == rig.DebianMPICH { // It does not ask its launcher for a topology, so rankrun sets variables.
			if _, err := outputOf(dir, time.Minute, "lstopo-no-graphics", "--force", "topology.xml"); err != nil {
				return err
			}
			tuned.env = append(tuned.env, "HWLOC_XMLFILE="+dir+"/topology.xml", "HWLOC_THISSYSTEM=1")
		}
		installed, errInstalled := compare(ours, theirs, budget)
		alike, errAlike := compare(ours, tuned, budget)
		if err := errors.Join(errInstalled, errAlike); err != nil {
			return err
		}
		installed.print("hello, 2 ranks", l.Name, targets[l.Name])
		alike.print("the peer given the same settings", l.Name, 1)
	}
	env := func(rig.Library) []string { return rig.Env(dir) }
	return benchTunedMessages(dir, budget, loop{"pingpong", 8, 5000}, env, "-n", "2")
}

// benchTuningOverTCP runs inside a lab.
func benchTuningOverTCP(dir string, budget time.Duration) error {
	return benchTunedMessages(dir, budget, loop{"pingpong", 8, 300}, func(l rig.Library) []string {
		if l.OpenMPI { // rankrun would take UCX_TLS as the user's choice of UCX, and not tune.
			return os.Environ()
		}
		return append(os.Environ(), onlyTCP)
	}, onTwoHosts()...)
}

// benchTunedMessages compares small messages, and then large ones, with and without the settings.
func benchTunedMessages(
	dir string, budget time.Duration, small loop, env func(rig.Library) []string, job ...string,
) error {
	fmt.Println("\n| Case | Library | Pairs | Tuned, ns | With `--no-tune`, ns | Median ratio | Quartiles | " +
		"Target | |\n" +
		"|---|---|---|---|---|---|---|---|---|")
	for _, l := range libraries() {
		for _, c := range []loop{small, {"pingpong", 4 << 20, 2}} {
			tuned := append(slices.Clip(job), dir+"/loops-c-"+l.Name)
			untuned := append([]string{"--no-tune"}, tuned...)
			s, err := compare(c.trial(dir, env(l), tuned...), c.trial(dir, env(l), untuned...), budget/2)
			if err != nil {
				return err
			}
			s.print(c.String(), l.Name, 1.1)
		}
	}
	return nil
}
