package cli

import (
	"os"
	"testing"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/inspect/probe"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/facts"
)

func twoHosts() facts.Cluster {
	return facts.Cluster{Hosts: []facts.Host{{Name: "a", Hostname: "a"}, {Name: "b", Hostname: "b"}}}
}

func TestCheckSavesAndCompares(t *testing.T) {
	isolate(t)
	t.Setenv("RANKRUN_REPORT", "for-jobs")
	launcher := &fakeLauncher{cluster: twoHosts()}
	first := launcher.rankrun(t, "rankrun check --save saved ./a --json")
	expect(t, "the saved check", readFile(t, "saved"), first.stdout)
	expect(t, "the program", launcher.spec.Programs[0].Argv, []string{"./a"})
	if _, err := os.Stat("for-jobs"); err == nil {
		t.Error("the file of RANKRUN_REPORT was written")
	}
	second := launcher.rankrun(t, "rankrun check --against saved --report r.txt").prints("saved")
	expect(t, "the report", readFile(t, "r.txt"), second.stdout)
}

func TestStatusOfCheck(t *testing.T) {
	isolate(t)
	faulty := twoHosts()
	faulty.Refusal = "the ranks do not fit"
	(&fakeLauncher{cluster: faulty}).rankrun(t, "rankrun check").exits(exit.Failure).prints("do not fit")
	(&fakeLauncher{status: 130}).rankrun(t, "rankrun check").exits(130)
	rankrun(t, "check --mpi").exits(exit.Failure).warns("--mpi needs the MPI library's compiler")
}

func TestCheckRefusals(t *testing.T) {
	isolate(t)
	writeFile(t, "text", "no JSON")
	expectUsageErrors(t, map[string]string{
		"check --svg":            "are no options of rankrun check",
		"check --save absent/f":  "cannot write the report",
		"check --against absent": "cannot read the saved check",
		"check --against text":   "cannot compare with text",
		"check -f absent":        "cannot read the host file",
	})
}

func TestExchangeRunsOneRankOnEachHost(t *testing.T) {
	isolate(t)
	launcher := &fakeLauncher{}
	const options = " --mpi --no-record -H a:4,b:4 -n 8 --map-by socket --tag-output -x K=V ./a : ./b"
	launcher.rankrun(t, "rankrun "+exchangeRole+options).exits(0)
	spec := launcher.spec
	if len(spec.Programs) != 1 || spec.Format.Tag || spec.Request.Mapping.Pattern != place.Unmapped {
		t.Fatalf("got %+v", spec)
	}
	expect(t, "the command", spec.Programs[0].Argv, probe.ExchangeCommand())
	expect(t, "the variables", spec.Programs[0].Set, []string{"K=V"})
	app := spec.Request.Apps[0]
	expect(t, "ranks, ranks for each host and hosts", []int{app.Count, app.PerHost, len(app.Hosts.Entries)},
		[]int{0, 1, 2})
}

func TestFailedExchangeIsRecordedUnlessAPathExplainsIt(t *testing.T) {
	for output, want := range map[string]string{"": "it crashed", "host 0 a\nhost 1 b\nlost 0 1 false\n": ""} {
		cluster := twoHosts()
		(&exchange{output: output, failure: "it crashed"}).addTo(&cluster)
		if !cluster.TriedMPI || cluster.MPIFailed != want {
			t.Errorf("%q: got %+v", output, cluster)
		}
	}
}
