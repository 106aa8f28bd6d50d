package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/evidence"
	"github.com/rankrun/rankrun/internal/idset"
	"github.com/rankrun/rankrun/test/rig"
)

// asking times rankrun why against debuggers that are run once for each rank.
func asking(rankrun, dir string, budget time.Duration) error {
	fmt.Println("\n" + heading)
	ring, err := rig.Libraries()[0].Compile("examples/deadlock.c", dir)
	if err != nil {
		return err
	}
	for _, ranks := range []int{32, 208} {
		report := fmt.Sprint(dir, "/hung", ranks, ".json")
		job := exec.Command(rankrun, "--oversubscribe", "--timeout", "1h", "--report", report, "-n", strconv.Itoa(ranks), ring)
		job.Env = rig.Env(dir)
		if err := job.Start(); err != nil {
			return err
		}
		err := askHungJob(trial{argv: []string{rankrun, "why", strconv.Itoa(job.Process.Pid)}, env: job.Env}, report, budget)
		_, _ = job.Process.Signal(syscall.SIGINT), job.Wait() // that is its end
		if err != nil {
			return err
		}
	}
	return nil
}

func askHungJob(why trial, report string, budget time.Duration) error {
	var saved struct{ Evidence evidence.Snapshot }
	text, err := os.ReadFile(report)
	for began := time.Now(); err != nil && time.Since(began) < 10*time.Minute; text, err = os.ReadFile(report) {
		time.Sleep(time.Second)
	}
	if err := errors.Join(err, json.Unmarshal(text, &saved)); err != nil {
		return err
	}
	pids := saved.Evidence.Hosts[0].Pids
	// Beside spinning ranks a debugger takes so long that it is run on a few, and its time scaled up.
	for _, peer := range []struct {
		command string
		sampled int
		target  float64
	}{{"gdb -nx -batch -ex bt -p", 1, 0.05}, {"eu-stack -1 -s -p", 4, 0.5}} {
		script := fmt.Sprintf(`for pid in %s; do %s $pid; done 2>&1 | grep deadlock.c:`, strings.Trim(fmt.Sprint(pids[:peer.sampled]), "[]"), peer.command)
		s, err := compare(why, trial{argv: []string{"sh", "-c", script}, env: why.env, limit: 10 * time.Minute, times: float64(len(pids)) / float64(peer.sampled)}, budget/2)
		if err != nil {
			return err
		}
		s.print(fmt.Sprintf("`why`, %d ranks", len(pids)), strings.Fields(peer.command)[0], peer.target)
	}
	return nil
}

// recording times jobs with the recorder against the same without.
func recording(rankrun, dir string, budget time.Duration) error {
	fmt.Println("\n" + strings.NewReplacer("Peer, ms", "Without", "rankrun, ms", "With the recorder", "Peer", "Library").Replace(heading))
	both := func(t trial, job ...string) (series, error) {
		with, without := t, t
		with.argv, without.argv = append([]string{rankrun, "-n", "2"}, job...), append([]string{rankrun, "--no-record", "-n", "2"}, job...)
		return compare(with, without, 3*budget)
	}
	for _, l := range libraries() {
		program, err := l.Compile("test/bench/testdata/pingpong.c", dir)
		if err != nil {
			return err
		}
		s, err := both(trial{env: rig.Env(dir), figure: regexp.MustCompile(`^([\d.]+)`)}, program)
		if err != nil {
			return err
		}
		s.print("8-byte ping-pong, ns", l.Name, 1.1)
	}
	if err := os.WriteFile(dir+"/hpccinf.txt", []byte(rig.HPCCInput(1500, 1, 2)), 0o600); err != nil {
		return err
	}
	s, err := both(trial{env: rig.Env(dir), limit: 5 * time.Minute}, "-wdir", dir, "hpcc")
	if err == nil {
		s.print("hpcc, ms", rig.DebianOpenMPI, 1.01)
	}
	return err
}

// diagnosing times rankrun why --from, for a million ranks that wait in one ring.
func diagnosing(rankrun, dir string, _ time.Duration) error {
	const ranks, perHost, runs = 1_000_000, 125, 7
	snapshot := evidence.Snapshot{Size: ranks}
	for first := 0; first < ranks; first += perHost {
		snapshot.Hosts = append(snapshot.Hosts, hostInRing(idset.Range(first, first+perHost-1), ranks))
	}
	text, _ := json.Marshal(struct { // it holds nothing that JSON lacks
		Evidence evidence.Snapshot `json:"evidence"`
	}{snapshot})
	if err := os.WriteFile(dir+"/million.json", text, 0o600); err != nil {
		return err
	}
	why := trial{argv: []string{rankrun, "why", "--from", dir + "/million.json"}}
	check := why
	check.figure = regexp.MustCompile(`deadlocked: ranks 0-(999999) wait for each other`)
	_, err := check.run(func(int) {})
	var times []float64
	for err == nil && len(times) < runs {
		var took float64
		took, err = why.run(func(int) {})
		times = append(times, took/1000)
	}
	megabytes, errPeak := why.peakMegabytes()
	if err := errors.Join(err, errPeak); err != nil {
		return err
	}
	seconds := quantile(times, 0.5)
	fmt.Printf("\nDiagnosing 1,000,000 ranks from %.0f MB of JSON: %.1f s and %.0f MB; target 5 s and 1,000 MB: %s\n", float64(len(text))/1e6, seconds, megabytes, verdict(seconds < 5 && megabytes < 1000))
	return nil
}

// hostInRing has ranks that each wait for the one before, and have sent the next a message with another tag.
func hostInRing(own idset.Set, size int) evidence.Host {
	const world = 1
	var ranks []evidence.Rank
	for n := range own.All() {
		receive := evidence.Op{Call: "MPI_Recv", Kind: evidence.Receive, Comm: world, Tag: 7, Bytes: 8}
		ranks = append(ranks, evidence.Rank{
			Number: n, Pid: n, Still: time.Minute, Peers: []int32{int32((n + size - 1) % size)},
			State: evidence.State{Stage: evidence.Running, Recorded: true, Posted: []evidence.Op{receive}, Waits: []evidence.Wait{{Call: receive.Call, Kind: evidence.ForAll, Ops: []int{0}}}},
			Seats: []evidence.Seat{{Comm: evidence.Comm{ID: world, MadeBy: evidence.World, Size: size}, Place: int32(n), History: evidence.Members{Counted: true}}},
			Flows: []evidence.Flow{{Channel: evidence.Channel{Comm: world, From: int32(n), To: int32((n + 1) % size)}, Tally: evidence.Tally{Count: 1}}},
		})
	}
	return evidence.Merge(fmt.Sprint("n", own[0].Lo), ranks)
}
