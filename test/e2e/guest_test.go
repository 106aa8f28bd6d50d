package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rankrun/rankrun/test/vm"
)

// A guest runs scripts in a virtual machine, for one test.
type guest struct {
	t       *testing.T
	machine *vm.Machine
}

// bootGuest starts a virtual machine with rankrun and some files of testdata on its PATH.
// A C source becomes a program of the same name, without the ending. Other files are copied.
func bootGuest(t *testing.T, files ...string) *vm.Machine {
	t.Helper()
	for _, path := range []string{vm.Qemu, vm.Compiler, vm.Packages() + "/boot", "/usr/bin/cpio"} {
		need(t, path)
	}
	programs := t.TempDir()
	if err := vm.BuildRankrun(programs, filepath.Join(work, "rankrun")); err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if err := addProgram(filepath.Join(work, file), programs); err != nil {
			t.Fatal(err)
		}
	}
	machine, err := vm.Boot(programs, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(machine.Close)
	return machine
}

func addProgram(path, programs string) error {
	if filepath.Ext(path) == ".c" {
		return vm.Compile(path, programs)
	}
	script, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(programs, filepath.Base(path)), script, 0o755)
}

// asUser runs a script without privileges.
func (g guest) asUser(script string, values ...any) result {
	g.t.Helper()
	return g.run(vm.User, fmt.Sprintf(script, values...))
}

func (g guest) asRoot(script string, values ...any) result {
	g.t.Helper()
	return g.run(vm.Root, fmt.Sprintf(script, values...))
}

// inCgroup runs a script as root in a cgroup, which is named by its path below the root of the hierarchy.
func (g guest) inCgroup(cgroup, script string) result {
	g.t.Helper()
	return g.asRoot("echo $$ >/sys/fs/cgroup/%s/cgroup.procs || exit\n%s", cgroup, script)
}

func (g guest) run(user, script string) result {
	g.t.Helper()
	r, err := g.machine.Run(user, script, usualLimit)
	if err != nil {
		g.t.Fatalf("%v\n--- script\n%s", err, script)
	}
	return result{g.t, script, r.Status, r.Stdout, r.Stderr}
}
