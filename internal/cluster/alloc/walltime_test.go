package alloc

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSlurmsWallTime(t *testing.T) {
	for output, want := range map[string]WallTime{
		"1-00:00:00 5:03\n":            {24 * time.Hour, 303 * time.Second},
		"UNLIMITED 2:00:01\n":          {0, 2*time.Hour + time.Second},
		"Welcome, alice\n10:00 0:07\n": {10 * time.Minute, 7 * time.Second},
		"INVALID 0:07\n":               {},
		"":                             {},
	} {
		if got, ok := parseSlurmWallTime(output); got != want || ok != (want != WallTime{}) {
			t.Errorf("%q: got %+v, %v", output, got, ok)
		}
	}
}

func TestSlurmsDurationsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(0, 365*86400).Draw(t, "seconds")
		text := fmt.Sprintf("%d-%02d:%02d:%02d", n/86400, n/3600%24, n/60%60, n%60)
		if got, ok := parseSlurmDuration(text); !ok || got != time.Duration(n)*time.Second {
			t.Fatalf("%s: got %v, %v", text, got, ok)
		}
	})
}

func TestTorquesWallTime(t *testing.T) {
	variables := map[string]string{"PBS_NODEFILE": filepath.Join(t.TempDir(), "nodes")}
	env := func(name string) string { return variables[name] }
	began := time.Now().Add(-time.Hour)
	if os.WriteFile(env("PBS_NODEFILE"), nil, 0o600) != nil || os.Chtimes(env("PBS_NODEFILE"), began, began) != nil {
		t.Fatal("cannot make the node file")
	}
	if got, ok := torqueWallTime(env, ""); ok {
		t.Errorf("without PBS_WALLTIME, got %+v", got)
	}
	variables["PBS_WALLTIME"] = "7200"
	if got, ok := torqueWallTime(env, ""); !ok || got.Limit != 2*time.Hour || got.Used.Round(time.Hour) != time.Hour {
		t.Errorf("got %+v, %v", got, ok)
	}
}
