package hung

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

// newFIFO returns a path that cannot be opened for reading before the test ends.
func newFIFO(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if file, err := os.OpenFile(path, os.O_RDWR, 0); err == nil {
			file.Close()
		}
	})
	return path
}

func awaitPath(t *testing.T, paths func() []string, want string) {
	t.Helper()
	if _, err := os.ReadFile("/proc/self/syscall"); err != nil {
		t.Skip("the kernel does not show system calls")
	}
	for began := time.Now(); !slices.Equal(paths(), []string{want}); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			t.Fatalf("got %q, want %q", paths(), want)
		}
	}
}

func TestWithinPassesOnTheResult(t *testing.T) {
	n, err := Within(time.Minute, "path", func() (int, error) { return 7, io.EOF })
	if n != 7 || err == nil || Is(err) {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestBlockedOperationIsLeftBehindAndNamed(t *testing.T) {
	path := newFIFO(t)
	_, err := Within(100*time.Millisecond, path, func() ([]byte, error) { return os.ReadFile(path) })
	if !Is(err) || err.Error() != path+" has not answered in 0.1 s" {
		t.Fatalf("got %v", err)
	}
	awaitPath(t, Paths, path)
}

func TestRelativePathOfABlockedChildIsResolved(t *testing.T) {
	path := newFIFO(t)
	cat := exec.CommandContext(t.Context(), "cat", "fifo")
	cat.Dir = filepath.Dir(path)
	if err := cat.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cat.Wait() })
	awaitPath(t, PathsBelow, path)
}

func TestPathsThatAnswerAreNotHung(t *testing.T) {
	directory := t.TempDir()
	for _, path := range []string{directory, directory + "/absent"} {
		if err := Probe(time.Minute, path); err != nil {
			t.Error(err)
		}
	}
	t.Chdir(directory)
	if got, err := Getwd(); got != directory || err != nil {
		t.Errorf("the working directory is %s, %v", got, err)
	}
	if err := Do(time.Minute, directory, func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("Do gave %v", err)
	}
}
