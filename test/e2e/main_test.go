// Package e2e runs the rankrun binary as users do: from a shell, with real MPI
// libraries, on this host and in a lab of hosts with a real sshd or scheduler.
package e2e

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/rankrun/rankrun/test/rig"
)

var (
	full   = flag.Bool("full", false, "run every combination, and the cases of over 100 ranks")
	repeat = flag.Int("repeat", 1, "how often to run the jobs of 40 and of 128 ranks")
)

// work holds rankrun, the test programs and their sources. Lab hosts have a /tmp of their own, so it is not there.
var work string

var (
	programs sync.Map // source and library → func() (string, error)
	skipped  sync.Map
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := setUp(); err != nil {
		os.RemoveAll(work)
		log.Fatal(err)
	}
	status := m.Run()
	os.RemoveAll(work)
	skipped.Range(func(what, _ any) bool {
		fmt.Println("skipped the tests that need", what)
		return true
	})
	os.Exit(status)
}

func setUp() (err error) {
	if work, err = os.MkdirTemp("/var/tmp", "rankrun-test-"); err != nil {
		return err
	}
	for _, dir := range []string{"testdata", "../../examples"} {
		if err := os.CopyFS(work, os.DirFS(dir)); err != nil {
			return err
		}
	}
	_, err = buildVariant(".")
	return err
}

// buildVariant builds rankrun with some flags into a directory below work, which the lab's user may then read.
func buildVariant(name string, flags ...string) (path string, err error) {
	dir := filepath.Join(work, name)
	if path, err = rig.BuildRankrun(dir, flags...); err != nil {
		return "", err
	}
	return path, filepath.WalkDir(dir, func(path string, _ os.DirEntry, _ error) error { return os.Chmod(path, 0o755) })
}

// lack skips a test for want of something, which CI must never do.
func lack(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal("CI lacks", what)
	}
	skipped.Store(what, true)
	t.Skip("needs", what)
}

func onlyInFull(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("part of the full run")
	}
}

func need(t *testing.T, path string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		lack(t, path)
	}
	return path
}

// standardABI names a library as the others of rig do.
const standardABI = "standard ABI"

func library(t *testing.T, name string) rig.Library {
	t.Helper()
	if name == standardABI {
		return library(t, rig.MPICH5).WithStandardABI()
	}
	all := rig.Libraries()
	l := all[slices.IndexFunc(all, func(l rig.Library) bool { return l.Name == name })]
	if !l.Installed() {
		lack(t, "the MPI library "+name)
	}
	return l
}

// build compiles a source from testdata or examples, once.
func build(t *testing.T, name, source string, flags ...string) string {
	t.Helper()
	l := library(t, name)
	compile, _ := programs.LoadOrStore(fmt.Sprint(source, name, flags), sync.OnceValues(func() (string, error) {
		program, err := l.Compile(filepath.Join(work, source), work, flags...)
		if err != nil {
			return "", err
		}
		return program, os.Chmod(program, 0o755)
	}))
	program, err := compile.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// each runs test for every name, side by side.
func each(t *testing.T, names []string, test func(t *testing.T, name string)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

func allLibraries() []string {
	return []string{rig.DebianOpenMPI, rig.DebianMPICH, rig.OpenMPI5, rig.MPICH5, rig.OldPMIx}
}

func fourLibraries() []string { return allLibraries()[:4] }

func openMPIs() []string { return []string{rig.DebianOpenMPI, rig.OpenMPI5, rig.OldPMIx} }

// someLibraries is one for each protocol, or all in a full run.
func someLibraries() []string {
	if *full {
		return allLibraries()
	}
	return []string{rig.DebianOpenMPI, rig.DebianMPICH}
}
