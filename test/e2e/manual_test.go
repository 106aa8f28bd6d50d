package e2e

import (
	"cmp"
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

const situations = "docs/situations.md"

func TestFirstReport(t *testing.T) {
	t.Parallel()
	deadlock := build(t, rig.DebianOpenMPI, "deadlock.c")
	here(t).run("rankrun --oversubscribe --kill-on deadlock -n 2 %s", deadlock).
		asIn("README.md", "deadlock").asIn("docs/stuck.md", "deadlock")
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
