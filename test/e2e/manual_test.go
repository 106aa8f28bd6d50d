package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

// example returns the block of a page that follows <!-- name -->.
func example(t *testing.T, page, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + page)
	_, rest, _ := strings.Cut(string(text), "<!-- "+name+" -->\n```\n")
	block, _, closed := strings.Cut(rest, "\n```")
	if !closed {
		t.Fatalf("%s has no example %q: %v", page, name, err)
	}
	return block
}

// asIn wants the output to hold the words of a page's example, in which … stands for any text.
func (r result) asIn(page, name string) result {
	r.t.Helper()
	flat := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	pattern := regexp.MustCompile(` ?… ?`).ReplaceAllString(regexp.QuoteMeta(flat(example(r.t, page, name))), ".*")
	output := flat(r.stdout + " " + r.stderr)
	return r.check(regexp.MustCompile(pattern).MatchString(output), "the example %q of %s", name, page)
}

const (
	situations = "docs/situations.md"
	died       = "docs/died.md"
)

func TestFirstReport(t *testing.T) {
	t.Parallel()
	deadlock := build(t, rig.DebianOpenMPI, "deadlock.c")
	here(t).run("rankrun --oversubscribe --kill-on deadlock -n 2 %s", deadlock).
		asIn("README.md", "deadlock").asIn("docs/stuck.md", "deadlock")
}

// recipe returns a script that runs an example of "My job died" on examples/crash.c.
func recipe(t *testing.T, name string) string {
	return fmt.Sprintf("ulimit -c 0; export OMPI_MCA_rmaps_base_oversubscribe=1; cp %s crash\n%s",
		build(t, rig.DebianOpenMPI, "crash.c", "-O0"), example(t, died, name))
}

func TestMyJobDied(t *testing.T) {
	each(t, []string{"CI", "exception", "gdb", "gdb in a batch job", "valgrind"}, func(t *testing.T, name string) {
		switch s := here(t); name {
		case "CI":
			s.run("%s", recipe(t, name)).exits(139).asIn(died, "crash").asIn("README.md", "crash")
			s.run("cat rankrun-*.html").shows("update_boundary")
		case "exception":
			s.run("rankrun --oversubscribe -n 3 %s", command(t, rig.DebianOpenMPI, "failures/raises.py")).asIn(died,
				name)
		case "gdb":
			need(t, "/usr/bin/gdb")
			s.run("printf 'run\\nbt\\nprint boundary\\nquit\\n' >commands; %s <commands", recipe(t, name)).
				says("debugger of rank 3 .* has quit").shows(`#1 .* main .*\s+at \S+crash.c:17`, `= \(double \*\) 0x0`)
		case "gdb in a batch job":
			need(t, "/usr/bin/gdb")
			s.run("%s", recipe(t, name)).says("debugger of rank 3 .* has quit").
				shows(`#1 .* main .*\s+at \S+crash.c:17\s+rank = 3`)
		case "valgrind":
			onlyInFull(t)
			need(t, "/usr/bin/valgrind")
			s.run("%s", recipe(t, name)).exits(139).says(`Invalid write of size 8\n.* update_boundary \(crash.c:7`)
		}
	})
}

func TestLAMAOnOppositeMachines(t *testing.T) {
	t.Parallel()
	here(t).run(example(t, situations, "LAMA, typed")).ok().asIn(situations, "LAMA")
}

func TestLinksOfTheManual(t *testing.T) {
	t.Parallel()
	pages, _ := filepath.Glob("../../docs/*.md")
	linkPattern := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	for _, page := range append(pages, "../../README.md", "../../CONTRIBUTING.md") {
		text, _ := os.ReadFile(page)
		for _, link := range linkPattern.FindAllStringSubmatch(string(text), -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page))))
			headings := regexp.MustCompile(`[^\w\n# -]`).ReplaceAllString(strings.ToLower(string(target)), "")
			anchors := strings.ReplaceAll(headings, " ", "-")
			if err != nil || link[2] != "" && !strings.Contains(anchors, "#-"+link[2]+"\n") {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}
