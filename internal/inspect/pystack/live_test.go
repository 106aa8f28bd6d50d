package pystack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func eachPython(t *testing.T, test func(t *testing.T, python string)) {
	deps := cmp.Or(os.Getenv("RANKRUN_DEPS"), "/var/tmp/rankrun-deps")
	pythons := []string{"/usr/bin/python3", filepath.Join(deps, "openmpi5/bin/python")}
	for _, python := range append(pythons, filepath.SplitList(os.Getenv("RANKRUN_PYTHONS"))...) {
		if python == "" {
			continue
		}
		t.Run(python, func(t *testing.T) {
			if _, err := exec.LookPath(python); err != nil {
				if os.Getenv("CI") != "" {
					t.Fatal(err)
				}
				t.Skip(err)
			}
			test(t, python)
		})
	}
}

// A child runs testdata/blocked.py. The exported fields are what it printed.
type child struct {
	Runtime      uint64
	Version      Version
	Main, Second []Frame
	SecondID     int

	pid    int
	script string
	memory *os.File
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, python, name string, env ...string) child {
	c := child{script: filepath.Join(t.TempDir(), name)}
	source, err := os.ReadFile("testdata/blocked.py")
	must(t, err)
	must(t, os.WriteFile(c.script, source, 0o600))

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, python, "-S", c.script)
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = os.Stderr
	_, err = cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // killed as the test's context ends
	must(t, json.NewDecoder(out).Decode(&c))

	c.pid = cmd.Process.Pid
	c.memory, err = os.Open(fmt.Sprintf("/proc/%d/mem", c.pid))
	must(t, err)
	t.Cleanup(func() { c.memory.Close() })
	return c
}

func (c child) expect(t *testing.T, tid int, isMain bool, want []Frame) {
	t.Helper()
	if got, err := Read(c.memory, c.Runtime, c.Version, tid, isMain); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
}

func TestMainThread(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		c := start(t, python, "plain.py")
		innermost := []Frame{{"block", c.script, 13}, {"__init__", c.script, 19}}
		if len(c.Main) < 10 || !slices.Equal(c.Main[:2], innermost) {
			t.Fatalf("the script is not where it should be: %v", c.Main)
		}
		c.expect(t, c.pid, true, c.Main)
		c.expect(t, 1<<30, true, c.Main) // as if it had another id in its own pid namespace
	})
}

func TestOtherThreads(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		c := start(t, python, "plain.py")
		if c.Version.Minor < 11 {
			got, err := Read(c.memory, c.Runtime, c.Version, c.SecondID, false)
			if got != nil || err == nil || !strings.Contains(err.Error(), "main thread") {
				t.Errorf("got %v, %v", got, err)
			}
			return
		}
		c.expect(t, c.SecondID, false, c.Second[:maxFrames])
		c.expect(t, 1<<30, false, nil)
	})
}

func TestFileNames(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		for name, env := range map[string][]string{
			"café.py":       {"PYTHONUTF8=1"},
			"計算é.py":        {"PYTHONUTF8=1"},
			"🐍é.py":         {"PYTHONUTF8=1"},
			"non-décodé.py": {"PYTHONUTF8=0", "LC_ALL=C"},
		} {
			c := start(t, python, name, env...)
			if c.Main[0].File != c.script {
				t.Errorf("Python calls %q %q", c.script, c.Main[0].File)
			}
			c.expect(t, c.pid, true, c.Main)
		}
	})
}
