package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/test/rig"
)

// This file times what explaining a hang costs: rankrun why, and the diagnosis.

// benchWhy times rankrun why against debuggers that are run once for each rank.
func benchWhy(rankrun, dir string, budget time.Duration) error {
	fmt.Println("\n" + heading)
	ring, err := rig.Libraries()[0].Compile("examples/deadlock.c", dir)
	if err != nil {
		return err
	}
	for _, ranks := range []int{32, 208} {
		saved := fmt.Sprint(dir, "/hung", ranks, ".json")
		job := exec.Command(rankrun, "--oversubscribe", "--timeout", "1h", "--report", saved,
			"-n", strconv.Itoa(ranks), ring)
		job.Env = rig.Env(dir)
		if err := job.Start(); err != nil {
			return err
		}
		why := trial{argv: []string{rankrun, "why", strconv.Itoa(job.Process.Pid)}, env: job.Env}
		err := compareWithDebuggers(why, saved, budget)
		_ = job.Process.Signal(syscall.SIGINT)
		_ = job.Wait() // The error only reports the signal.
		if err != nil {
			return err
		}
	}
	return nil
}

// compareWithDebuggers waits until the watchdog has saved its report, which gives the ranks' pids, and then runs the
// comparisons.
func compareWithDebuggers(why trial, saved string, budget time.Duration) error {
	text, err := os.ReadFile(saved)
	for began := time.Now(); err != nil && time.Since(began) < 10*time.Minute; text, err = os.ReadFile(saved) {
		time.Sleep(time.Second)
	}
	snapshot, errRead := report.ReadEvidence(string(text))
	if err := cmp.Or(err, errRead); err != nil {
		return err
	}
	pids := snapshot.Hosts[0].Pids
	// Beside spinning ranks a debugger takes so long that it is run on a few, and its time scaled up.
	for _, peer := range []struct {
		command string
		sampled int
		target  float64
	}{{"gdb -nx -batch -ex bt -p", 1, 0.05}, {"eu-stack -1 -s -p", 4, 0.5}} {
		sampledPids := strings.Trim(fmt.Sprint(pids[:peer.sampled]), "[]")
		script := fmt.Sprintf(`for pid in %s; do %s $pid; done 2>&1 | grep deadlock.c:`, sampledPids, peer.command)
		debugger := trial{
			argv:  []string{"sh", "-c", script},
			env:   why.env,
			limit: 10 * time.Minute,
			scale: float64(len(pids)) / float64(peer.sampled),
		}
		s, err := compare(why, debugger, budget/2)
		if err != nil {
			return err
		}
		s.print(fmt.Sprintf("`why`, %d ranks", len(pids)), strings.Fields(peer.command)[0], peer.target)
	}
	return nil
}

// benchDiagnosis times the diagnosis of a million ranks that wait in one ring, and rankrun why --from of their saved
// report.
func benchDiagnosis(rankrun, dir string, _ time.Duration) error {
	const ranks, perHost, runs = 1_000_000, 125, 7
	snapshot := evidence.Snapshot{Size: ranks}
	for first := 0; first < ranks; first += perHost {
		snapshot.Hosts = append(snapshot.Hosts, hostInRing(idset.Range(first, first+perHost-1), ranks))
	}
	why := trial{argv: []string{rankrun, "why", "--from", dir + "/million.json"}, limit: 2 * time.Minute}
	if err := report.Save(why.argv[3], &diagnose.Diagnosis{Evidence: &snapshot}); err != nil {
		return err
	}
	// This comes before the diagnoses, because a child's peak memory starts at that of its parent.
	megabytes, err := why.peakMegabytes()
	var alone, whole []float64
	for err == nil && len(alone) < runs {
		began := time.Now()
		if d := diagnose.Of(&snapshot); !d.Proven || len(d.Cycle) != ranks {
			return errors.New(d.Summary)
		}
		alone = append(alone, time.Since(began).Seconds())
		var took float64
		took, err = why.run(func(int) {})
		whole = append(whole, took/1000)
	}
	if err != nil {
		return err
	}
	fmt.Printf("\nDiagnosing 1,000,000 ranks: %.1f s. With reading their saved report: "+
		"%.1f s and %.0f MB. Target 5 s and 1,000 MB: %s\n",
		quantile(alone, 0.5), quantile(whole, 0.5), megabytes,
		metOrMissed(quantile(alone, 0.5) < 5 && megabytes < 1000))
	return nil
}

// hostInRing has ranks that each wait for the one before, and have sent the next a message with another tag.
func hostInRing(own idset.Set, size int) evidence.Host {
	const world = 1
	var ranks []evidence.Rank
	for n := range own.All() {
		receive := evidence.Op{Call: "MPI_Recv", Kind: evidence.Receive, Comm: world, Tag: 7, Bytes: 8}
		ranks = append(ranks, evidence.Rank{
			Number: n,
			Pid:    n,
			Still:  time.Minute,
			Peers:  []int32{int32((n + size - 1) % size)},
			State: evidence.State{
				Stage:    evidence.Running,
				Recorded: true,
				Posted:   []evidence.Op{receive},
				Waits:    []evidence.Wait{{Call: receive.Call, Kind: evidence.ForAll, Ops: []int{0}}},
			},
			Memberships: []evidence.Membership{{
				Comm:     evidence.Comm{ID: world, MadeBy: evidence.World, Size: size},
				CommRank: int32(n),
				History:  evidence.Members{Counted: true},
			}},
			Flows: []evidence.Flow{{
				Channel: evidence.Channel{Comm: world, From: int32(n), To: int32((n + 1) % size)},
				Tally:   evidence.Tally{Count: 1},
			}},
		})
	}
	return evidence.Merge(fmt.Sprint("n", own[0].Lo), ranks)
}
