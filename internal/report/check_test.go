package report

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// savedCheck was saved from a real check. Every later rankrun must read it.
func savedCheck(t testing.TB) string { return readFile(t, "testdata/check1.json") }

func TestSavedCheckIsRead(t *testing.T) {
	hosts, err := ReadHosts(savedCheck(t))
	if err != nil || len(hosts) != 2 {
		t.Fatalf("got %+v, %v", hosts, err)
	}
	h := hosts[1]
	if h.Name != "node2" || h.Limits[facts.LockedMemory] != 8<<20 || h.CPUs.Len() != 2 || h.Env["PATH"] == "" {
		t.Errorf("got %+v", h)
	}
}

func TestWhatIsNoSavedCheckIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                  "not a saved check",
		savedDiagnosis(t):   "not a saved check",
		savedCheck(t)[:300]: "cut short",
		`{"format":2}`:      "a newer one",
	} {
		if _, err := ReadHosts(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v", text, err)
		}
	}
}

func TestCheckShowsFindingsAndPaths(t *testing.T) {
	cluster := &facts.Cluster{
		Hosts: []facts.Host{{Name: "a"}, {Name: "b"}, {Name: "c"}},
		Paths: []facts.Path{
			{From: 0, To: 1, Interface: "eth0", Latency: 20 * time.Microsecond, Bandwidth: 1e9},
			{From: 1, To: 0, Interface: "eth0"},
			{From: 0, To: 2, Interface: "eth0", Trouble: "no answer"},
		},
	}
	fault := check.Finding{Severity: check.Fault, Message: "Broken.", Fix: "Mend it."}
	c := Check{Cluster: cluster, Findings: []check.Finding{fault}}
	expectParts(t, c.Text(),
		"The check of 3 hosts found 1 fault and 0 warnings.",
		"fault    Broken.\n         Fix: Mend it.",
		"a, b and c: 0 ranks on 0 cores",
		"eth0: 2 of 3 connections work")
	expectParts(t, c.HTML(),
		`<span class="cell fault">fault</span>`,
		"<title>a to c: no answer</title>",
		"<title>b to a: a latency of 20 µs") // it was timed in the other direction
}

func TestGPUsAreShownAndSaved(t *testing.T) {
	gpus := facts.GPUs{{Address: "0000:01:00.0", Model: "<T4>", Granted: true}, {Model: "<T4>"}}
	hosts := []facts.Host{{Name: "a", GPUs: gpus}, {Name: "b", GPUs: facts.GPUs{}}, {Name: "c"}}
	c := Check{Cluster: &facts.Cluster{Hosts: hosts}}
	expectParts(t, strings.Join(strings.Fields(c.Text()), " "), "; 2 GPUs (<T4>), 1 granted")
	expectParts(t, c.HTML(), "2 GPUs (&lt;T4&gt;), 1 granted")
	saved, err := ReadHosts(c.JSON())
	if err != nil || !slices.Equal(saved[0].GPUs, gpus) || saved[1].GPUs == nil || saved[2].GPUs != nil {
		t.Errorf("got %+v, %v", saved, err)
	}
	if old, _ := ReadHosts(savedCheck(t)); old[0].GPUs != nil {
		t.Errorf("an old check has %v", old[0].GPUs)
	}
}
