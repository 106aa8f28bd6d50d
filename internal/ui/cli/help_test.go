package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/ui/cmdline"
)

func TestHelpListsEverythingWithin80Columns(t *testing.T) {
	words := strings.FieldsFunc(helpText(), func(r rune) bool { return strings.ContainsRune(" \n,.", r) })
	for _, o := range cmdline.AllOptions() {
		for _, name := range slices.Concat(o.Spellings(), o.Variables) {
			if !slices.Contains(words, name) {
				t.Errorf("%s is missing", name)
			}
		}
	}
	for line := range strings.SplitSeq(helpText(), "\n") {
		if len(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestEachSubcommandHasAShortHelp(t *testing.T) {
	isolate(t)
	var headings []string
	for _, o := range cmdline.AllOptions() {
		headings = append(headings, o.Spellings()...)
	}
	for _, command := range subcommands() {
		d := command.describe()
		text := rankrun(t, d.name+" --help").exits(0).prints("Examples:\n  rankrun ").stdout
		expect(t, "help "+d.name, rankrun(t, "help "+d.name).stdout, text)
		lines := strings.Split(text, "\n")
		if len(lines) > 25 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 80 }) {
			t.Errorf("it does not fit on a screen:\n%s", text)
		}
		for _, o := range d.options {
			if !slices.Contains(headings, strings.Fields(o.heading)[0]) {
				t.Errorf("%s names the unknown option %s", d.name, o.heading)
			}
		}
		for _, example := range d.examples {
			for word := range strings.FieldsSeq(example) {
				if strings.HasPrefix(word, "-") && !slices.Contains(headings, word) {
					t.Errorf("the example %q has the unknown option %s", example, word)
				}
			}
		}
	}
}

func TestBannerNamesOnlyTheMPIOnPath(t *testing.T) {
	directory, own := t.TempDir(), "rankrun "+version()
	t.Setenv("PATH", directory)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(self, filepath.Join(directory, "mpirun")); err != nil {
		t.Fatal(err)
	}
	expect(t, "beside only its own link", banner("mpirun"), own+", standing in for mpirun. No MPI was found on PATH.\n")

	tool := filepath.Join(directory, "ompi_info")
	if err := os.WriteFile(tool, []byte("#!/bin/sh\necho Open MPI v4.1.4\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	expect(t, "as mpirun", banner("mpirun"),
		own+", standing in for mpirun. The MPI on PATH is that of "+tool+":\nOpen MPI v4.1.4\n")
	expect(t, "as itself", banner("rankrun"), own+"\n")
}
