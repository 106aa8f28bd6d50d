package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/inspect/observe"
	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/logic/watchdog"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

func TestFaultCostsTheReportAndNotTheJob(t *testing.T) {
	broken := &diagnose.Diagnosis{} // it has no evidence, so every renderer panics
	glance := func(survey func() *evidence.Snapshot) func(*job) {
		observer := observe.Observer{Survey: func(evidence.Scope, evidence.Stacks) *evidence.Snapshot { return survey() }}
		return func(j *job) {
			dog := watchdog.New(watchdog.Policy{StallAfter: 1, KillOn: watchdog.Stall}, guardDog{j, observer})
			for range 100 {
				dog.Tick(watchdog.Signs{})
			}
		}
	}
	for name, work := range map[string]func(*job){
		"printing":     func(j *job) { j.printReport(broken, false) },
		"saving":       func(j *job) { j.save(broken) },
		"a last look":  func(*job) { diagnose.Of(nil) },
		"diagnosing":   glance(func() *evidence.Snapshot { return nil }),
		"bad evidence": glance(func() *evidence.Snapshot { return &evidence.Snapshot{Hosts: []evidence.Host{{}}} }),
	} {
		stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
		if err != nil {
			t.Fatal(err)
		}
		defer stderr.Close()
		j := newIdleJob()
		j.console = console.New(console.Config{Stdout: int(stderr.Fd()), Stderr: int(stderr.Fd())})
		j.Reports = []string{stderr.Name() + ".html", stderr.Name() + ".txt"}
		j.owe(func() { work(j) })
		for j.owed > 0 {
			j.step(nil)
		}
		<-j.console.Flush()
		said, _ := os.ReadFile(stderr.Name())
		if j.stopping || strings.Count(string(said), "\n") != 1 || !strings.Contains(string(said), "could not be made") {
			t.Errorf("%s: the job has ended (%v), or has said %q", name, j.stopping, said)
		}
	}
}
