package job

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleettest"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/launch/job/jobstate"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// These tests run the real driver, with hosts that are goroutines.

func firstRank() jobinfo.Proc { return jobinfo.Proc{World: jobinfo.FirstWorld} }

func finished(p jobinfo.Proc) *msg.Exited {
	return &msg.Exited{Proc: p, Stage: jobinfo.Finalized, InitCount: 1}
}

// newSpec returns a job of one rank on a host with two slots.
func newSpec(t *testing.T, agent fleettest.Agent) *Spec {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	var spec Spec
	spec.HostOptions = fleettest.OptionsFor("a.invalid:2")
	spec.Request.Apps[0].Count = 1
	spec.Shell = fleettest.Shell()
	spec.NewStarter = fleettest.Agents(agent)
	spec.Programs = []jobinfo.App{{Argv: []string{"python3", "model.py"}}}
	return &spec
}

func runWithInput(t *testing.T, spec *Spec, stdin string) (output fleettest.Stdio, status int) {
	output = fleettest.WithStdio(t, stdin, func() { status = Run(spec) })
	return output, status
}

// deadlocked is a host whose rank waits for a message from itself.
func deadlocked(_ int, m msg.Message, send func(msg.Message)) {
	switch m.(type) {
	case *msg.Launch:
		send(&msg.Initialized{Proc: firstRank(), InitCount: 1})
		send(&msg.Activity{Blocked: true})
	case *msg.Survey:
		one := idset.Of(0)
		state := evidence.State{
			Stage: evidence.Running, Recorded: true,
			Posted: []evidence.Op{{Call: "MPI_Recv", Kind: evidence.Receive, Comm: 1}},
			Waits:  []evidence.Wait{{Call: "MPI_Recv", Kind: evidence.ForAll, Ops: []int{0}}},
		}
		world := evidence.Comm{ID: 1, MadeBy: evidence.World, Size: 1}
		world.Members = []evidence.Members{{Ranks: one, Counted: true}}
		send(&msg.Surveyed{Host: evidence.Host{
			Ranks: one, Comms: []evidence.Comm{world},
			Groups: []evidence.Group{{Ranks: one, State: state, Peers: []int32{0}, Still: time.Minute}},
		}})
	}
}

func TestInputComesBackAsOutput(t *testing.T) {
	spec := newSpec(t, func(_ int, m msg.Message, send func(msg.Message)) {
		if input, isInput := m.(*msg.Input); isInput {
			send(&msg.Output{Proc: firstRank(), Data: input.Data})
			send(&msg.InputTaken{})
			if len(input.Data) == 0 {
				send(&msg.Log{Text: "a library's help"})
				send(finished(firstRank()))
			}
		}
	})
	spec.Input, spec.ShowPlan = idset.Of(0), true
	spec.Format.Directory = t.TempDir()
	text := strings.Repeat("a line of input\n", 100_000)
	output, status := runWithInput(t, spec, text)
	if status != 0 || output.Stdout != text || !strings.Contains(output.Stderr, "a library's help") {
		t.Errorf("got status %d, %d bytes, and %q", status, len(output.Stdout), output.Stderr)
	}
}

func TestWatchdogReportsSavesAndKills(t *testing.T) {
	spec := newSpec(t, deadlocked)
	spec.Watch.KillOn = watchdog.Deadlock
	saved := filepath.Join(t.TempDir(), "report.json")
	spec.Reports = []string{saved, "/absent/report.txt"}
	output, status := runWithInput(t, spec, "")
	for _, want := range []string{"is deadlocked", "/absent/report.txt", "as --kill-on deadlock asks"} {
		if !strings.Contains(output.Stderr, want) {
			t.Errorf("%q lacks %q", output.Stderr, want)
		}
	}
	if text, _ := os.ReadFile(saved); status != exit.Timeout || !strings.Contains(string(text), `"deadlock"`) {
		t.Errorf("got status %d, and the file %q", status, text)
	}
}

func TestTimeLimitReportsBeforeItEnds(t *testing.T) {
	spec := newSpec(t, deadlocked)
	spec.Timeout, spec.WantsTraces = 2*time.Second, true
	output, status := runWithInput(t, spec, "")
	inOrder := regexp.MustCompile(`(?s)is deadlocked.*at its time limit`)
	if status != exit.Timeout || !inOrder.MatchString(output.Stderr) {
		t.Errorf("got status %d, and %q", status, output.Stderr)
	}
}

func TestJobAnswersQuestions(t *testing.T) {
	answers := map[contact.Question]string{}
	askAll := func() {
		for _, c := range contact.LocalCandidates() {
			for _, question := range []contact.Question{contact.Who, Where, Why} {
				if c.Pid == os.Getpid() {
					answers[question], _ = c.Ask(question, remote.Shell{})
				}
			}
		}
	}
	asked := make(chan struct{})
	spec := newSpec(t, func(host int, m msg.Message, send func(msg.Message)) {
		deadlocked(host, m, send)
		if _, isLaunch := m.(*msg.Launch); isLaunch {
			go func() {
				defer close(asked)
				askAll()
				send(finished(firstRank()))
			}()
		}
	})
	runWithInput(t, spec, "")
	<-asked
	wanted := map[contact.Question]string{contact.Who: `"model.py"`, Where: `"MPI_Recv"`, Why: `"deadlock"`}
	for question, want := range wanted {
		if !strings.Contains(answers[question], want) {
			t.Errorf("the answer to %s lacks %s: %q", question, want, answers[question])
		}
	}
}

func TestSpawnReadsItsHosts(t *testing.T) {
	hostfile := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(hostfile, []byte("b\nc\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	lastIsLocal := func(names []hostlist.Host) map[hostlist.Host]bool {
		return map[hostlist.Host]bool{names[len(names)-1]: true}
	}
	got := resolveSpawn(&msg.Spawn{Apps: []jobinfo.SpawnApp{{Hosts: "a"}, {}, {Hostfile: hostfile}}}, lastIsLocal)
	cIsLocal := got.LocalNames[hostlist.Host{Name: "c"}]
	if got.Err != nil || got.Hosts[1] != nil || len(got.Hosts[2].Entries) != 2 || !cIsLocal {
		t.Errorf("got %+v", got)
	}
	if got := resolveSpawn(&msg.Spawn{Apps: []jobinfo.SpawnApp{{Hostfile: "/absent"}}}, nil); got.Err == nil {
		t.Error("a missing host file is no error")
	}
}

func TestBadEvidenceCostsTheReportAndNotTheJob(t *testing.T) {
	surveys := 0
	spec := newSpec(t, func(host int, m msg.Message, send func(msg.Message)) {
		if _, isSurvey := m.(*msg.Survey); !isSurvey {
			deadlocked(host, m, send)
			return
		}
		send(&msg.Surveyed{Host: evidence.Host{Ranks: idset.Of(7)}}) // the job has no such rank
		send(&msg.Activity{Blocked: true})
		surveys++
		if surveys == 7 { // in the third tick, since each has three at most
			send(finished(firstRank()))
		}
	})
	spec.Watch = watchdog.Policy{StallAfter: time.Nanosecond, KillOn: watchdog.Stall}
	output, status := runWithInput(t, spec, "")
	if status != 0 || strings.Count(output.Stderr, "could not be made") != 1 {
		t.Errorf("got status %d, and %q", status, output.Stderr)
	}
}

func TestPanicInAReportIsAnError(t *testing.T) {
	broken := &diagnose.Diagnosis{} // it has no evidence, so every renderer panics
	if report := newReport(broken, nil); report.Err == nil {
		t.Error("printing has no error")
	}
	if e := diagnoseEvidence(jobstate.Diagnose{}); e.Err == nil || e.Diagnosis != nil {
		t.Errorf("diagnosing gives %+v", e)
	}
	var failure jobstate.SaveFailed
	files := newReportFiles([]string{filepath.Join(t.TempDir(), "report.html")})
	files.save(jobstate.SaveReport{Diagnosis: broken}, func(e step.Event) { failure = e.(jobstate.SaveFailed) })
	if failure.Fault == nil {
		t.Error("saving has no fault")
	}
}
