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
)

// A Library is the recorder, built.
type Library struct {
	Path  string // empty if it could be kept nowhere
	Image []byte
}

// namePrefix begins the name of every build, so that an outer job's can be told in LD_PRELOAD.
const namePrefix = "rankrun-recorder"

const compilerFlags = "-std=gnu11 -O2 -w -fPIC -shared -s -pipe -fvisibility=hidden -fno-stack-protector -U_FORTIFY_SOURCE " +
	"-fasynchronous-unwind-tables -nostdlib -o built c/recorder.c -Wl,--no-as-needed -l:libdl.so.2 -lgcc"

// buildPatience bounds a compiler, and the wait for another job's.
const buildPatience = time.Minute

// FileName is the name of the build that suits this rankrun.
func FileName() string {
	sum := crc32.ChecksumIEEE([]byte(compilerFlags))
	files, _ := source.ReadDir("c") // it is embedded
	for _, file := range files {
		text, _ := source.ReadFile("c/" + file.Name())
		sum = crc32.Update(sum, crc32.IEEETable, text)
	}
	return fmt.Sprintf("%s-%08x-%s.so", namePrefix, sum, runtime.GOARCH)
}

// Obtain returns the recorder that is installed with rankrun or lies in a cache, and else builds it.
// It starts a child, so it must run before the process has a Reaper.
func Obtain() (Library, error) {
	name := FileName()
	var folders []string
	if self, err := os.Executable(); err == nil {
		folders = append(folders, filepath.Dir(self), filepath.Join(self, "../../lib/rankrun"))
	}
	caches := caches()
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
		if os.MkdirAll(folder, 0o700) == nil && isPrivate(folder) {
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

// caches returns the user's cache folder, and one for those whose home cannot be written.
func caches() (folders []string) {
	if cache, err := os.UserCacheDir(); err == nil {
		folders = append(folders, filepath.Join(cache, "rankrun"))
	}
	spare := fmt.Sprint("/var/tmp/rankrun-cache.", os.Getuid())
	if _, err := os.Lstat(spare); err != nil || isPrivate(spare) {
		folders = append(folders, spare)
	}
	return folders
}

// isPrivate reports whether a folder is this user's own, and no link.
func isPrivate(folder string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(folder, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFDIR && int(stat.Uid) == os.Getuid() && stat.Mode&0o002 == 0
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
	if writeWhole(path, image) != nil {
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
	image, err := compile(compiler, folder)
	if err != nil {
		return err
	}
	return writeWhole(filepath.Join(folder, FileName()), image)
}

func writeWhole(path string, image []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "partial")
	if err != nil {
		return err
	}
	defer os.RemoveAll(file.Name())
	_, err = file.Write(image)
	if err = errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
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
