package vm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// This file cross-compiles programs for the guest.

// Compiler builds C programs for the guest.
const Compiler = "/usr/bin/aarch64-linux-gnu-gcc"

// BuildRankrun builds rankrun and its recorder for the guest into dir. native is a rankrun for this machine.
func BuildRankrun(dir, native string) error {
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "github.com/rankrun/rankrun/cmd/rankrun")
	build.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
	if err := run(build); err != nil {
		return err
	}
	return run(exec.Command(native, "--build-recorder", dir, "arm64", Compiler))
}

// Compile builds a C source for the guest's Open MPI into dir, under the source's name without its ending.
func Compile(source, dir string) error {
	program := filepath.Join(dir, strings.TrimSuffix(filepath.Base(source), ".c"))
	libraries := filepath.Join(Packages(), "usr/lib/aarch64-linux-gnu")
	return run(exec.Command(Compiler, "-g", "-O2", "-pthread", "-o", program, source,
		"-I"+libraries+"/openmpi/include", libraries+"/libmpi.so.40", "-Wl,--allow-shlib-undefined"))
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return nil
}
