package record

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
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
// It passes over directories that hang. It starts a child, so it must run before the process has a Reaper.
func Obtain(ctx context.Context, cacheDirectories []string) (Library, error) {
	name := fileName(runtime.GOARCH)
	if self, err := os.Executable(); err == nil {
		for _, directory := range []string{filepath.Dir(self), filepath.Join(self, "../../lib/rankrun")} {
			if l, err := openInTime(filepath.Join(directory, name)); err == nil {
				return l, nil
			}
		}
	}
	var caches []string
	for _, directory := range cacheDirectories {
		if !hung.Finishes(cache.Timeout, func() { removeLeftovers(directory) }) {
			continue
		}
		l, err := openInTime(filepath.Join(directory, name))
		if err == nil {
			return l, nil
		}
		if !hung.Is(err) {
			caches = append(caches, directory)
		}
	}
	compiler, err := findCompiler()
	if err != nil {
		return Library{}, err
	}
	for _, directory := range caches {
		made, _ := hung.Within(cache.Timeout, directory, func() (bool, error) {
			return cache.Make(directory) && unix.Access(directory, unix.W_OK) == nil, nil
		})
		if made {
			return buildOnce(ctx, compiler, filepath.Join(directory, name))
		}
	}
	image, err := compile(ctx, compiler)
	return Library{Image: image}, err
}

// openInTime is open with a timeout.
func openInTime(path string) (Library, error) {
	return hung.Within(2*cache.Timeout, path, func() (Library, error) {
		l, ok := open(path)
		if !ok {
			return Library{}, fs.ErrNotExist
		}
		return l, nil
	})
}

// open checks the sum that ends a build. The loader kills a program over a library that is cut short.
func open(path string) (Library, bool) {
	image, err := os.ReadFile(path)
	body := image[:max(0, len(image)-crc32.Size)]
	return Library{path, image}, err == nil && len(body) > 0 && binary.LittleEndian.Uint32(image[len(body):]) == crc32.ChecksumIEEE(body)
}

// searchPath returns the directories that a variable such as PATH lists, less those that hang or are relative.
func searchPath(variable string) []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv(variable)), func(directory string) bool {
		return !filepath.IsAbs(directory) || !hung.Finishes(cache.Timeout, func() { _, _ = os.Stat(directory + "/gcc") })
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

// buildOnce lets one of many jobs build, while the others wait. Where locks do not work, each builds its own.
func buildOnce(ctx context.Context, compiler, path string) (Library, error) {
	directory := filepath.Dir(path)
	pause := 20 * time.Millisecond
	for began := time.Now(); time.Since(began) < buildPatience && ctx.Err() == nil; time.Sleep(pause) {
		unlock, err := hung.Within(5*cache.Timeout, directory, func() (func(), error) { return lockBuilds(directory) })
		if err == nil {
			defer hung.Finishes(cache.Timeout, unlock)
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		pause = min(2*pause, 200*time.Millisecond)
	}
	if l, err := openInTime(path); err == nil {
		return l, nil
	}
	image, err := compile(ctx, compiler)
	if err != nil {
		return Library{}, err
	}
	if hung.Do(3*cache.Timeout, path, func() error { return cache.Write(path, image) }) != nil {
		path = ""
	}
	return Library{path, image}, nil
}

// Build compiles the recorder into directory, as a package does ahead of time.
func Build(directory string) error {
	compiler, err := findCompiler()
	if err != nil {
		return err
	}
	return CrossBuild(directory, runtime.GOARCH, compiler)
}

// CrossBuild is Build for the machines that Go calls arch, with a compiler for them.
func CrossBuild(directory, arch, compiler string) error {
	image, err := compile(context.Background(), compiler)
	if err != nil {
		return err
	}
	return cache.Write(filepath.Join(directory, fileName(arch)), image)
}

// compile works in a job's directories, which the next job removes if this process is killed.
// It tries shared memory first, since that neither hangs nor is shared with other hosts.
func compile(ctx context.Context, compiler string) ([]byte, error) {
	id := scratch.NewJobID(time.Now(), "build-"+strings.ToLower(rand.Text()[:8]))
	space, err := scratch.ThisHost("").Create(id)
	defer func() { _ = space.Remove(true) }() // what hangs is left to the next job
	if space.Shm == "" {
		return nil, err
	}
	image, err := compileIn(ctx, compiler, space.Shm, id)
	if err != nil && ctx.Err() == nil && isNearlyFull(space.Shm) {
		if temp, _ := space.Temp(); temp != space.Shm {
			return compileIn(ctx, compiler, temp, id)
		}
	}
	return image, err
}

func isNearlyFull(directory string) bool {
	const needed = 16 << 20
	var stat unix.Statfs_t
	return unix.Statfs(directory, &stat) == nil && int64(stat.Bavail)*stat.Bsize < needed
}

// compileIn marks the compiler's processes with id, so that a sweep finds them.
func compileIn(ctx context.Context, compiler, work, id string) ([]byte, error) {
	if err := os.CopyFS(work, fs.FS(source)); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, buildPatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, compiler, strings.Fields(compilerFlags)...)
	cmd.Env = append(os.Environ(), "LD_PRELOAD=", "LD_RUN_PATH=", "TMPDIR="+work, scratch.Marker+"="+id)
	for _, variable := range []string{"PATH", "CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH"} {
		if os.Getenv(variable) != "" {
			cmd.Env = append(cmd.Env, variable+"="+strings.Join(searchPath(variable), ":"))
		}
	}
	cmd.Dir, cmd.WaitDelay, cmd.SysProcAttr = work, time.Second, &syscall.SysProcAttr{Setpgid: true}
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
