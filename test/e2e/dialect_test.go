package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

func TestEveryOptionInALaunchersHelpIsKnown(t *testing.T) {
	each(t, []string{rig.DebianOpenMPI, rig.MPICH5, rig.IntelMPI}, func(t *testing.T, name string) {
		l, s := library(t, name), here(t)
		ask := "PATH=" + filepath.Dir(l.Launcher) + ":$PATH " + l.Launcher + " -help 2>&1"
		if l.OpenMPI {
			ask = "for topic in general debug output input mapping ranking binding devel compatibility launch " +
				"dvm; do " +
				l.Launcher + " --allow-run-as-root --help $topic; done"
		}
		var options []string
		for _, match := range regexp.MustCompile(`(?m)^ {0,4}(-[-\w|/]+)`).FindAllStringSubmatch(s.run(ask).stdout,
			-1) {
			options = append(options, regexp.MustCompile(`[|/]`).Split(match[1], -1)...)
		}
		r := s.run("for option in %s; do rankrun plan --topology core:1 $option; done 2>&1", strings.Join(options, " "))
		r.check(len(options) > 30 && !strings.Contains(r.stdout, "unknown option"), "many options, and all known")
	})
}

// Called as mpiexec, rankrun must put ranks on the hosts on which the program's own launcher puts them.
func TestHostsAreAsUnderTheProgramsOwnLauncher(t *testing.T) {
	each(t, []string{rig.DebianMPICH, rig.IntelMPI, rig.DebianOpenMPI}, func(t *testing.T, name string) {
		l, head := library(t, name), newLab(t).user("head")
		lines := []string{"-machinefile bare -n 2", "-hostfile bare -n 2"}
		if *full && !l.OpenMPI {
			lines = append(lines, "-machinefile bare", "-f bare -n 4", "-host node1 -n 2", "-hosts node1,node2 -n 3",
				"-machinefile counts -n 5", "-f counts -n 5", "-f bare -ppn 1 -n 3", "-n 3", "")
		}
		head.run("printf 'node1\\nnode2\\n' >bare; printf 'node1:3\\nnode2:1\\n' >counts; ln -s %s/rankrun mpiexec",
			work)
		run := func(launcher, line string) []string {
			const script = "PATH=$PATH:%s %s %s %s %s"
			r := head.run(script, filepath.Dir(l.Launcher), strings.Join(l.Env(), " "), launcher, line,
				build(t, name, "hello.c")).exits(0)
			return slices.Sorted(strings.Lines(r.stdout))
		}
		for _, line := range lines {
			if ours, theirs := run("./mpiexec", line), run(l.Launcher, line); !slices.Equal(ours, theirs) {
				t.Errorf("%s: got %q, and the real launcher gives %q", line, ours, theirs)
			}
		}
		if !l.OpenMPI {
			head.run("rankrun plan -machinefile bare -n 2 %s", build(t, name, "hello.c")).
				says(fmt.Sprint("--dialect ", map[string]string{rig.DebianMPICH: "hydra", rig.IntelMPI: "intel"}[name]))
		}
	})
}

func TestPinningOfOtherLaunchers(t *testing.T) {
	t.Parallel()
	const last = `last=$(rankrun topo --json | grep -o '"granted": *"[^"]*' | grep -o '[0-9]*$'); echo $last; `
	for _, option := range []string{"-genv I_MPI_PIN_PROCESSOR_LIST $last", "--cpu-bind list:$last"} {
		r := here(t).run(last+"rankrun -q %s -n 1 awk '/Cpus_allowed_list/ {print $2}' /proc/self/status", option).ok()
		cpus := strings.Fields(r.stdout)
		r.check(len(cpus) == 2 && cpus[0] == cpus[1], "the last CPU")
	}
}

func TestOutputToFilesInOpenMPI5sSpellings(t *testing.T) {
	t.Parallel()
	here(t).run(`rankrun -n 1 --output-directory d echo one; rankrun -n 1 --output file=f echo two
		rankrun -n 1 --output tag,file=g:nocopy sh -c 'echo three >&2'; cat d/1/rank.0/stdout f.1.0.out g.1.0.err`).
		ok().prints("one", "two", "one", "two", "[1,0]<stderr>:three")
}

func TestScriptsForPALSFindTheirRank(t *testing.T) {
	t.Parallel()
	const script = `rankrun -q %s -n 2 sh -c 'echo $PALS_RANKID $PALS_LOCAL_RANKID $PMI_LOCAL_RANK $PALS_LOCAL_SIZE.'`
	here(t).run(script, "--dialect pals").ok().prints("0 0 0 2.", "1 1 1 2.")
	here(t).run(script, "--oversubscribe").ok().prints(".", ".")
}
