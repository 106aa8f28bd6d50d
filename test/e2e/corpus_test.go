package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/test/rig"
)

// A diagnosis is the fields of `why --json` that programs may rely on.
type diagnosis struct {
	result
	Format   int
	Verdict  string
	Cause    string
	Proven   bool
	Culprits idset.Set
	Groups   []struct {
		Ranks      idset.Set
		Call, File string
		Line       int
	}
}

// diagnosis reads stdout.
func (r result) diagnosis() diagnosis {
	r.t.Helper()
	d := diagnosis{result: r}
	err := json.Unmarshal([]byte(r.stdout), &d)
	r.check(err == nil && d.Format == 1, "a report in JSON: %v", err)
	return d
}

// is takes a verdict such as "straggler" or "deadlock, proven".
func (d diagnosis) is(verdict, culprits string) diagnosis {
	d.t.Helper()
	name, proven := strings.CutSuffix(verdict, ", proven")
	d.check(d.Verdict == name && d.Proven == proven && d.Culprits.String() == culprits, "%s, with the culprits %q",
		verdict, culprits)
	return d
}

// finds wants a rank in a call, at the line of a source that is marked HERE.
func (d diagnosis) finds(rank int, call, source string) {
	d.t.Helper()
	lines := strings.Split(sourceText(d.t, source), "\n")
	line := 1 + slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "HERE") })
	found := false
	for _, g := range d.Groups {
		found = found || g.Ranks.Has(rank) && g.Call == call && g.File == filepath.Join(work, source) && g.Line == line
	}
	d.check(found, "rank %d in %q at %s:%d", rank, call, source, line)
}

func sourceText(t *testing.T, source string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(work, source))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// fieldOf returns what follows a label in a source's first comment, or "".
func fieldOf(t *testing.T, source, label string) string {
	t.Helper()
	if match := regexp.MustCompile(label + ": (.*)").FindStringSubmatch(sourceText(t, source)); match != nil {
		return match[1]
	}
	return ""
}

// command returns what runs a source, in any language.
func command(t *testing.T, name, source string) string {
	t.Helper()
	if filepath.Ext(source) == ".py" {
		return library(t, name).Python + " " + filepath.Join(work, source)
	}
	return build(t, name, source, strings.Fields(fieldOf(t, source, "flags"))...)
}

// librariesFor returns those that can run a source.
func librariesFor(source string) []string {
	switch filepath.Ext(source) {
	case ".c":
		return append(fourLibraries(), standardABI)
	case ".py":
		return []string{rig.DebianOpenMPI, rig.OpenMPI5, rig.MPICH5}
	case ".f90": // conda's modules are those of a newer compiler
		return []string{rig.DebianOpenMPI, rig.DebianMPICH}
	}
	return fourLibraries()
}

// inTurn runs test for each source with one library after another, or with all in a full run.
func inTurn(t *testing.T, pattern string, test func(t *testing.T, name, source string)) {
	paths, _ := filepath.Glob(filepath.Join(work, pattern))
	paths = slices.DeleteFunc(paths, func(path string) bool { return filepath.Ext(path) == ".h" })
	if len(paths) == 0 {
		t.Fatal("no source matches", pattern)
	}
	t.Parallel()
	for i, path := range paths {
		source, names := strings.TrimPrefix(path, work+"/"), librariesFor(path)
		if !*full {
			names = names[i%len(names):][:1]
		}
		t.Run(filepath.Base(source), func(t *testing.T) {
			each(t, names, func(t *testing.T, name string) { test(t, name, source) })
		})
	}
}

// Each program's first comment says what is wanted of it, and HERE marks the first culprit's line.
func TestHangs(t *testing.T) {
	inTurn(t, "hangs/*", func(t *testing.T, name, source string) {
		field := func(label string) string { return fieldOf(t, source, label) }
		want := strings.Split(field("want"), "; ")
		ranks := strings.TrimSuffix(want[0], " ranks")
		verdict := want[1]
		culprits := strings.TrimPrefix(want[2], "culprits ")
		call := strings.TrimPrefix(want[3], "outside MPI")
		policy := "--stall-after 4s --kill-on stall"
		if strings.HasSuffix(verdict, "proven") {
			policy = "--kill-on deadlock"
		}
		const script = `mkfifo input; rankrun --oversubscribe -n %s %s %s --timeout 90 --grace 0.2 --report r.json ` +
			`--report r.txt %s <>input 2>said
			status=$?; cat r.json; tr -s ' \n' ' ' <said >&2
			rankrun why --from r.json | cmp - r.txt && exit $status`
		d := here(t).run(script, ranks, policy, field("options"), command(t, name, source)).
			exits(124).says("as --kill-on", field("says")).diagnosis().is(verdict, culprits)
		d.finds(d.Culprits[0].Lo, call, source)
		d.check(strings.Count(d.stderr, "MPI library: ") == 1, "one report")
		family := "MPICH|an MPI of the MPICH family"
		if library(t, name).OpenMPI {
			family = "Open MPI"
		}
		d.says(fmt.Sprintf("MPI library: (%s)", family))
	})
}
