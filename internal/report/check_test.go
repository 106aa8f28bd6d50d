package report

import (
	"os"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// testdata/check1.json was saved from a real check. Every later rankrun must read it.
func TestSavedChecks(t *testing.T) {
	text, err := os.ReadFile("testdata/check1.json")
	if err != nil {
		t.Fatal(err)
	}
	hosts, err := ReadHosts(string(text))
	if err != nil || len(hosts) != 2 || hosts[1].Name != "node2" || hosts[1].Limits[facts.LockedMemory] != 8<<20 || hosts[1].CPUs.Len() != 2 || hosts[1].Env["PATH"] == "" {
		t.Errorf("got %+v, %v", hosts, err)
	}
	for text, want := range map[string]string{"": "not a saved check", saved(t): "not a saved check", string(text[:300]): "cut short", `{"format":2}`: "a newer one"} {
		if _, err := ReadHosts(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v", text, err)
		}
	}
}
