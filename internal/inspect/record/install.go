package record

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file puts a built recorder where the ranks of a host can load it, and names it in LD_PRELOAD.

// Install returns a path by which this host's ranks can load the recorder. That is l.Path if this host sees the same
// file there. Otherwise the image is copied into the first of directories from which it can be loaded, or else into
// memory that lasts as long as this process. Each directory is asked for only when it is needed.
func (l Library) Install(directories ...func() string) (string, error) {
	// A directory that takes longer than this is taken to hang, and is passed over so that ranks do not hang on it.
	const timeout = time.Second
	if usable, _ := hung.Within(timeout, l.Path, func() (bool, error) { return l.isAt(l.Path), nil }); usable {
		return l.Path, nil
	}
	for _, directory := range directories {
		if dir := directory(); dir != "" {
			path := filepath.Join(dir, namePrefix+".so")
			if usable, _ := hung.Within(timeout, path, func() (bool, error) { return l.copyTo(path), nil }); usable {
				return path, nil
			}
		}
	}
	fd, err := unix.MemfdCreate(namePrefix, unix.MFD_CLOEXEC)
	if err != nil {
		return "", err
	}
	path := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd)
	if _, err := syscall.Write(fd, l.Image); err != nil || !l.isAt(path) {
		refused := errors.New("the host has no place from which a library may be loaded")
		return "", errors.Join(refused, syscall.Close(fd))
	}
	return path, nil
}

// copyTo reports whether the library can now be loaded from path. If not, it leaves no file there.
func (l Library) copyTo(path string) bool {
	if os.WriteFile(path, l.Image, 0o400) == nil && l.isAt(path) {
		return true
	}
	os.RemoveAll(path)
	return false
}

// isAt reports whether the loader would find the library at path, and be allowed to run it. LD_PRELOAD
// cannot name a path with a separator or a $ in it, and a file system that is mounted noexec refuses the mapping.
func (l Library) isAt(path string) bool {
	if !filepath.IsAbs(path) || strings.ContainsAny(path, ": \t\n$") {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	if !holds(file, l.Image) {
		return false
	}
	mapped, err := syscall.Mmap(int(file.Fd()), 0, 1, syscall.PROT_READ|syscall.PROT_EXEC, syscall.MAP_PRIVATE)
	return err == nil && syscall.Munmap(mapped) == nil
}

// holds reports whether a file has exactly these contents. It reads in pieces, since fresh memory is slow to come by.
func holds(file io.Reader, contents []byte) bool {
	piece := make([]byte, 16<<10)
	for {
		n, err := file.Read(piece)
		var isEqual bool
		if contents, isEqual = bytes.CutPrefix(contents, piece[:n]); !isEqual || err != nil {
			return isEqual && len(contents) == 0 && errors.Is(err, io.EOF)
		}
	}
}

// Preload returns a value for LD_PRELOAD that has path, if any, in place of an outer job's recorder.
// userValue is the variable as the user has set it. Its libraries come first, because a sanitizer insists on that.
func Preload(userValue, path string) string {
	if strings.Contains(userValue, namePrefix) {
		libraries := strings.FieldsFunc(userValue, func(r rune) bool { return r == ':' || r == ' ' })
		userValue = strings.Join(slices.DeleteFunc(libraries, isRecorder), ":")
	}
	if userValue == "" || path == "" {
		return userValue + path
	}
	return userValue + ":" + path
}

// isRecorder reports whether a file's name is that of a build of the recorder.
func isRecorder(path string) bool { return strings.Contains(filepath.Base(path), namePrefix) }
