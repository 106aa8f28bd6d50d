package record

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/cache"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/scratch"
)

// This file runs a C compiler on the recorder's source.

//go:embed c
var source embed.FS

// compilerFlags must not strip the symbol table, because a stack's MPI call is named from it.
const compilerFlags = "-std=gnu11 -O2 -w -fPIC -shared -pipe -fvisibility=hidden -fno-stack-protector " +
	"-U_FORTIFY_SOURCE -fasynchronous-unwind-tables -nostdlib -o built"

// A Variant is one of the libraries that are built from the source.
type Variant struct{ suffix, main string }

// VariantFor returns the recorder alone, or the library that also has the checks of --strict.
func VariantFor(isStrict bool) Variant {
	if isStrict {
		return Variant{"-strict", "c/strict/strict.c"}
	}
	return Variant{"", "c/recorder.c"}
}

// buildTimeout bounds the run of a compiler, and the wait for another job's build.
const buildTimeout = time.Minute

// searchPath returns the directories that a variable such as PATH lists, less those that hang or are relative.
func searchPath(variable string) []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv(variable)), func(directory string) bool {
		touch := func() { _, _ = os.Stat(directory + "/gcc") }
		return !filepath.IsAbs(directory) || !hung.Finishes(cache.Timeout, touch)
	})
}

func findCompiler() (string, error) {
	directories := searchPath("PATH")
	for _, name := range []string{"gcc", "cc", "clang"} {
		for _, directory := range directories {
			if path, err := exec.LookPath(filepath.Join(directory, name)); err == nil {
				return path, nil
			}
		}
	}
	return "", errors.New("no C compiler is on PATH to build it; run one job where gcc, cc or clang is")
}

// Build compiles both variants into directory, as a package does ahead of time.
func Build(directory string) error {
	compiler, err := findCompiler()
	if err != nil {
		return err
	}
	return CrossBuild(directory, runtime.GOARCH, compiler)
}

// CrossBuild is Build for the machines that Go calls arch, with a compiler for them.
func CrossBuild(directory, arch, compiler string) error {
	for _, v := range []Variant{VariantFor(false), VariantFor(true)} {
		image, err := v.compile(context.Background(), compiler)
		if err != nil {
			return err
		}
		if err := cache.Write(filepath.Join(directory, v.fileName(arch)), image); err != nil {
			return err
		}
	}
	return nil
}

// compile returns the image of the recorder, followed by its checksum. It works in a job's scratch directories, which
// the next job removes if this process is killed. It uses shared memory, which cannot hang and which no other host
// sees, and turns to the temporary directory only if that is too full.
func (v Variant) compile(ctx context.Context, compiler string) ([]byte, error) {
	id := scratch.NewJobID(time.Now(), "build-"+strings.ToLower(rand.Text()[:8]))
	space, err := scratch.ThisHost("").Create(id)
	defer func() { _ = space.Remove(true) }() // A directory that hangs is left to the next job.
	if space.Shm == "" {
		return nil, err
	}
	image, err := v.compileIn(ctx, compiler, space.Shm, id)
	if err != nil && ctx.Err() == nil && isNearlyFull(space.Shm) {
		if temp, _ := space.Temp(); temp != space.Shm {
			return v.compileIn(ctx, compiler, temp, id)
		}
	}
	return image, err
}

func isNearlyFull(directory string) bool {
	const needed = 16 << 20
	var stat unix.Statfs_t
	return unix.Statfs(directory, &stat) == nil && int64(stat.Bavail)*stat.Bsize < needed
}

// compileIn runs the compiler in the directory work. It marks the compiler's processes with id, so that the next job
// can end them if this process is killed, and keeps directories that hang out of their search paths.
func (v Variant) compileIn(ctx context.Context, compiler, work, id string) ([]byte, error) {
	if err := os.CopyFS(work, fs.FS(source)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, compiler, append(strings.Fields(compilerFlags), v.main, "-lgcc")...)
	cmd.Env = append(os.Environ(), "LD_PRELOAD=", "LD_RUN_PATH=", "TMPDIR="+work, scratch.Marker+"="+id)
	for _, variable := range []string{"PATH", "CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH"} {
		if os.Getenv(variable) != "" {
			cmd.Env = append(cmd.Env, variable+"="+strings.Join(searchPath(variable), ":"))
		}
	}
	cmd.Dir = work
	cmd.WaitDelay = time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that Cancel also kills the compiler's children
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if output, err := cmd.CombinedOutput(); err != nil {
		first, _, _ := bytes.Cut(bytes.TrimSpace(output), []byte("\n"))
		return nil, fmt.Errorf("%s could not build it: %.200s", compiler, cmp.Or(string(first), err.Error()))
	}
	image, err := os.ReadFile(filepath.Join(work, "built"))
	if err != nil || !bytes.HasPrefix(image, []byte("\x7fELF")) {
		return nil, fmt.Errorf("%s has built no library", compiler)
	}
	return binary.LittleEndian.AppendUint32(image, crc32.ChecksumIEEE(image)), nil
}
