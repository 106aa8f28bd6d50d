package report

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"github.com/rankrun/rankrun/internal/model/facts"
)

// The files in testdata/released were saved by rankrun at commit fa3cbdf, from jobs on several hosts. They must never
// be changed, and every later rankrun must read all that they hold.

func parseJSON(t *testing.T, text string) (fields map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

// lost returns the paths of the values in saved that are missing from again, or differ there.
func lost(path string, saved, again any) (paths []string) {
	switch saved := saved.(type) {
	case map[string]any:
		fields, _ := again.(map[string]any)
		for name, value := range saved {
			paths = append(paths, lost(path+"."+name, value, fields[name])...)
		}
		return paths
	case []any:
		if elements, _ := again.([]any); len(elements) == len(saved) {
			for i, value := range saved {
				paths = append(paths, lost(fmt.Sprintf("%s[%d]", path, i), value, elements[i])...)
			}
			return paths
		}
	}
	if !reflect.DeepEqual(saved, again) {
		return []string{fmt.Sprintf("%s: %v has become %v", path, saved, again)}
	}
	return nil
}

func TestReleasedReportsOpenWhole(t *testing.T) {
	for name, parts := range map[string][]string{
		"tag":     {"The job is deadlocked", "/src/tag.c:10", "with tag 17"},
		"waitall": {"The job is deadlocked", "/src/waitall.c:15", "MPI_Irecv"},
		"root":    {"MPI_Bcast", "/src/root.c:11", "same root"},
		"endless": {"rank 1, which is computing", "/src/endless.c:10"},
	} {
		t.Run(name, func(t *testing.T) {
			text := readFile(t, "testdata/released/"+name+".json")
			d := diagnosisOf(t, text)
			saved, again := parseJSON(t, text), parseJSON(t, DiagnosisJSON(d))
			for _, field := range []string{"format", "verdict", "proven", "culprits", "library", "evidence"} {
				for _, loss := range lost(field, saved[field], again[field]) {
					t.Error(loss)
				}
			}
			expectParts(t, DiagnosisText(d), parts...)
			expectParts(t, DiagnosisHTML(d), name+".c")
		})
	}
}

func TestReleasedCheckOpensWhole(t *testing.T) {
	text := readFile(t, "testdata/released/check.json")
	hosts, err := ReadHosts(text)
	if err != nil || len(hosts) != 3 {
		t.Fatalf("got %d hosts: %v", len(hosts), err)
	}
	again := Check{Cluster: &facts.Cluster{Hosts: hosts}}.JSON()
	for _, loss := range lost("hosts", parseJSON(t, text)["hosts"], parseJSON(t, again)["hosts"]) {
		t.Error(loss)
	}
}
