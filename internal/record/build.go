package record

import (
	"bytes"
	"cmp"
	"context"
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

	"github.com/rankrun/rankrun/internal/cache"
)

// A Library is the recorder, built.
type Library struct {
	Path  string // empty if it could be kept nowhere
	Image []byte
}

// namePrefix begins the name of every build, so that an outer job's can be told in LD_PRELOAD.
const namePrefix = "rankrun-recorder"

// compilerFlags keep the symbol table, from which a stack's MPI call is named.
const compilerFlags = "-std=gnu11 -O2 -w -fPIC -shared -pipe -fvisibility=hidden -fno-stack-protector -U_FORTIFY_SOURCE " +
	"-fasynchronous-unwind-tables -nostdlib -o built c/recorder.c -lgcc"

// buildPatience bounds a compiler, and the wait for another job's.
const buildPatience = time.Minute

// fileName is the name of the build that suits this rankrun.
func fileName(arch string) string {
	sum := crc32.ChecksumIEEE([]byte(compilerFlags))
	files, _ := source.ReadDir("c") // it is embedded
	for _, file := range files {
		text, _ := source.ReadFile("c/" + file.Name())
		sum = crc32.Update(sum, crc32.IEEETable, text)
	}
	return fmt.Sprintf("%s-%08x-%s.so", namePrefix, sum, arch)
}

// Obtain returns the recorder that is installed with rankrun or lies in a cache, and else builds it.
// It starts a child, so it must run before the process has a Reaper.
func Obtain() (Library, error) {
	name := fileName(runtime.GOARCH)
	var folders []string
	if self, err := os.Executable(); err == nil {
		folders = append(folders, filepath.Dir(self), filepath.Join(self, "../../lib/rankrun"))
	}
	caches := cache.Folders()
	for _, folder := range slices.Concat(folders, caches) {
		if l, ok := open(filepath.Join(folder, name)); ok {
			return l, nil
		}
	}
	compiler, err := findCompiler()
	if err != nil {
		return Library{}, err
	}
	for _, folder := range caches {
		if cache.Make(folder) {
			if l, errHere := buildOnce(compiler, filepath.Join(folder, name)); errHere == nil {
				return l, nil
			} else if _, failed := errors.AsType[compileError](errHere); failed {
				return Library{}, errHere
			}
		}
	}
	image, err := compile(compiler, os.TempDir())
	return Library{Image: image}, err
}

// open checks the sum that ends a build. The loader kills a program over a library that is cut short.
func open(path string) (Library, bool) {
	image, err := os.ReadFile(path)
	body := image[:max(0, len(image)-crc32.Size)]
	return Library{path, image}, err == nil && len(body) > 0 && binary.LittleEndian.Uint32(image[len(body):]) == crc32.ChecksumIEEE(body)
}

func findCompiler() (string, error) {
	for _, name := range []string{"gcc", "cc", "clang"} {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", errors.New("no C compiler is on PATH to build it; run one job where gcc, cc or clang is")
}

// buildOnce lets one of many jobs build, while the others wait. Where locks do not work, each builds its own.
func buildOnce(compiler, path string) (Library, error) {
	if lock, err := os.OpenFile(filepath.Join(filepath.Dir(path), "lock"), os.O_CREATE|os.O_RDWR, 0o600); err == nil {
		defer lock.Close()
		for began := time.Now(); time.Since(began) < buildPatience; time.Sleep(20 * time.Millisecond) {
			if !errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
				break
			}
		}
	}
	if l, ok := open(path); ok {
		return l, nil
	}
	image, err := compile(compiler, filepath.Dir(path))
	if err != nil {
		return Library{}, err
	}
	if cache.Write(path, image) != nil {
		path = ""
	}
	return Library{path, image}, nil
}

// Build compiles the recorder into folder, as a package does ahead of time.
func Build(folder string) error {
	compiler, err := findCompiler()
	if err != nil {
		return err
	}
	return CrossBuild(folder, runtime.GOARCH, compiler)
}

// CrossBuild is Build for the machines that Go calls arch, with a compiler for them.
func CrossBuild(folder, arch, compiler string) error {
	image, err := compile(compiler, folder)
	if err != nil {
		return err
	}
	return cache.Write(filepath.Join(folder, fileName(arch)), image)
}

// A compileError is not the fault of the folder.
type compileError struct{ error }

// compile works in a folder that it makes in parent.
func compile(compiler, parent string) ([]byte, error) {
	work, err := os.MkdirTemp(parent, "rankrun-build")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(work)
	if err := os.CopyFS(work, fs.FS(source)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), buildPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, compiler, strings.Fields(compilerFlags)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = work, append(os.Environ(), "LD_PRELOAD=", "LD_RUN_PATH=", "TMPDIR="+work), time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		first, _, _ := bytes.Cut(bytes.TrimSpace(output), []byte("\n"))
		return nil, compileError{fmt.Errorf("%s could not build it: %.200s", compiler, cmp.Or(string(first), err.Error()))}
	}
	image, err := os.ReadFile(filepath.Join(work, "built"))
	if err != nil || !bytes.HasPrefix(image, []byte("\x7fELF")) {
		return nil, compileError{fmt.Errorf("%s has built no library", compiler)}
	}
	return binary.LittleEndian.AppendUint32(image, crc32.ChecksumIEEE(image)), nil
}
