package cli

import (
	"cmp"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/cluster/remote"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/job"
	"github.com/rankrun/rankrun/internal/logic/place"
	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// A fakeLauncher starts nothing. It keeps the Spec that it is given, and answers with its fields.
type fakeLauncher struct {
	spec *job.Spec

	status  int
	cluster facts.Cluster
	swept   []fleetstate.Cleaned
}

func (*fakeLauncher) startEarly() *remote.EarlyAgent { return nil }

func (l *fakeLauncher) run(spec *job.Spec) int {
	l.spec = spec
	return l.status
}

// plan has one host of four cores.
func (l *fakeLauncher) plan(spec *job.Spec, restrict restriction) (*place.Plan, []place.Host, int) {
	l.spec = spec
	machine, _ := topo.Parse("core:4")
	machine, err := restrict("here", machine)
	if err != nil || l.status != 0 {
		return nil, nil, cmp.Or(l.status, exit.Usage)
	}
	hosts := []place.Host{{Name: "here", Machine: machine, Local: true}}
	plan, _ := place.Place(spec.Request, place.Cluster{Hosts: hosts, Index: func(hostlist.Host) int { return 0 }})
	return plan, hosts, 0
}

func (l *fakeLauncher) check(spec *job.Spec) (*facts.Cluster, int)       { return &l.cluster, l.run(spec) }
func (l *fakeLauncher) clean(spec *job.Spec) ([]fleetstate.Cleaned, int) { return l.swept, l.run(spec) }

// isolate gives the test an empty working directory, which is also its home and all of its PATH. It removes the
// variables that stand for options, and those of any batch job in which the tests run.
func isolate(t *testing.T) (dir string) {
	dir = t.TempDir()
	t.Chdir(dir)
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		isOption := words.HasPrefix(name, "RANKRUN_", "OMPI_", "PRTE_", "HYDRA_", "I_MPI_", "MPI", "OMP_", "XDG_")
		if isOption || alloc.IsSchedulerVariable(name) {
			t.Setenv(name, "")
		}
	}
	for _, name := range []string{"HOME", "PATH", "TMPDIR"} {
		t.Setenv(name, dir)
	}
	return dir
}

// A result is what a command line has done.
type result struct {
	t              *testing.T
	line           string
	status         int
	stdout, stderr string
}

// rankrun runs a command line, whose first word is the name by which rankrun is called.
func (l *fakeLauncher) rankrun(t *testing.T, line string) result {
	var stdout, stderr strings.Builder
	argv := strings.Fields(line)
	in := &invocation{calledAs: argv[0], args: argv[1:], stdout: &stdout, stderr: &stderr, launcher: l}
	status := in.main()
	return result{t, line, status, stdout.String(), stderr.String()}
}

// rankrun runs a command line that needs no particular answer from the launcher.
func rankrun(t *testing.T, args string) result { return new(fakeLauncher).rankrun(t, "rankrun "+args) }

func (r result) exits(status int) result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("%s: got the status %d, want %d\n%s", r.line, r.status, status, r.stderr)
	}
	return r
}

func (r result) prints(parts ...string) result { return r.has(r.stdout, parts) }
func (r result) warns(parts ...string)         { r.has(r.stderr, parts) }

func (r result) has(text string, parts []string) result {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("%s: %q is missing from:\n%s", r.line, part, text)
		}
	}
	return r
}

// expectUsageErrors takes the arguments of command lines, and a part of the message for each.
func expectUsageErrors(t *testing.T, cases map[string]string) {
	t.Helper()
	for args, want := range cases {
		launcher := &fakeLauncher{}
		launcher.rankrun(t, "rankrun "+args).exits(exit.Usage).warns(want)
		if launcher.spec != nil {
			t.Errorf("%s: hosts were started", args)
		}
	}
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// writeFile makes a file that can also be run.
func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
