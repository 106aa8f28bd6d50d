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
