package e2e

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// A recordedCase is a placement that Open MPI or LAMA has made, or that was derived from their rules.
type recordedCase struct {
	ID, Topology, Note string
	Hosts              []struct {
		Name, Topology, Affinity string
		Slots                    int
	}
	Args             []string
	Files            map[string]string
	Expect           []placed
	Default, Refused bool
}

type placed struct {
	Rank       int
	Host, CPUs string
}

// ourChoices are the CPUs that rankrun gives where a recorded quirk is not followed. docs/placement.md has the reasons.
func ourChoices() map[string][]string {
	return map[string][]string{"map-14": {"0-15", "0-15", "88-103", "88-103"}}
}

// topologies returns the directory of the machines that the recorded cases run on.
// They are hwloc's, and not part of this project.
func topologies(t *testing.T) string {
	dir, _ := filepath.Abs(cmp.Or(os.Getenv("RANKRUN_TOPOLOGIES"), "../../../shared/placement/topologies"))
	if _, err := os.Stat(dir); err != nil {
		t.Skip("needs the directory of recorded machines")
	}
	return dir
}

func TestRecordedPlacements(t *testing.T) {
	t.Parallel()
	dir := topologies(t)
	text, err := os.ReadFile("testdata/placements.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		var c recordedCase
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.ID, func(t *testing.T) {
			c.check(t, func(stem string) string { return filepath.Join(dir, stem+".xml") })
			if strings.HasPrefix(c.ID, "torque") {
				c.check(t, func(stem string) string { return filepath.Join(dir, stem+".mailed.txt") })
			}
		})
	}
}

// command returns the case as a call of rankrun plan. file finds a topology.
func (c recordedCase) command(t *testing.T, file func(stem string) string) *exec.Cmd {
	cmd := exec.Command(work+"/rankrun", "plan", "--json")
	cmd.Dir = t.TempDir()
	cmd.Env = rig.Env(cmd.Dir)
	files := map[string]string{}
	for _, host := range c.Hosts {
		stem := c.Topology
		if host.Topology != "" {
			stem = host.Topology
		}
		cmd.Args = append(cmd.Args, "--topology", host.Name+"="+file(stem))
		if host.Affinity != "" {
			cmd.Args = append(cmd.Args, "--cpus", host.Name+"="+host.Affinity)
		}
		if host.Slots > 0 {
			files["nodefile"] += strings.Repeat(host.Name+"\n", host.Slots)
			cmd.Env = append(cmd.Env, "PBS_NODEFILE=nodefile")
		}
	}
	for _, set := range []map[string]string{files, c.Files} {
		for name, text := range set {
			if err := os.WriteFile(filepath.Join(cmd.Dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	cmd.Args = append(cmd.Args, c.Args...)
	return cmd
}

func (c recordedCase) check(t *testing.T, file func(stem string) string) {
	cmd := c.command(t, file)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if status := cmd.ProcessState.ExitCode(); c.Refused {
		if status != 1 && status != 2 || len(output) > 0 || !strings.HasPrefix(stderr.String(), "rankrun: ") {
			t.Fatalf("%v: want a refusal, got status %d\n%s%s", c.Args, status, output, &stderr)
		}
		return
	}
	var plan struct{ Ranks []placed }
	if err != nil || json.Unmarshal(output, &plan) != nil {
		t.Fatalf("%v: %v\n%s%s", c.Args, err, output, &stderr)
	}
	want := slices.Clone(c.Expect)
	for i := range min(len(want), len(plan.Ranks)) {
		if c.Default {
			want[i].CPUs = plan.Ranks[i].CPUs
		} else if ours := ourChoices()[c.ID]; ours != nil {
			want[i].CPUs = ours[i]
		}
	}
	if !slices.Equal(plan.Ranks, want) {
		t.Errorf("%v %s\n got %v\nwant %v", c.Args, c.Note, plan.Ranks, want)
	}
}
