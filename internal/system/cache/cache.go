// Package cache finds the directories in which a user's jobs keep what is slow to make, such as a compiled recorder.
//
// A caller goes through [Directories] in order, calls [Make] on one, and stores files there with [Write]. The package
// touches only those directories. Directories gives up on one that hangs, but Make and Write have no timeout of their
// own, so callers run them under [Timeout].
package cache

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/system/hung"
)

// Timeout is how long a cache gets to answer. A job does without one that takes longer.
const Timeout = time.Second

// PartialPrefix begins the name of a file that Write has not finished.
const PartialPrefix = "partial"

// Directories returns the user's cache directory, and then a fallback for users whose home cannot be written. They may
// not exist yet. It leaves out one whose file system hangs.
func Directories() (directories []string) {
	if base, err := os.UserCacheDir(); err == nil {
		own := filepath.Join(base, "rankrun")
		answers := hung.Finishes(Timeout, func() { _, _ = os.Lstat(own) })
		if answers {
			directories = append(directories, own)
		}
	}
	return append(directories, SpareDirectories()...)
}

// SpareDirectories returns only the fallback. That lies in a shared directory, so it is left out if it exists and is
// not private to this user.
func SpareDirectories() (directories []string) {
	fallback := fmt.Sprint("/var/tmp/rankrun-cache.", os.Getuid())
	usable, _ := hung.Within(Timeout, fallback, func() (bool, error) {
		_, err := os.Lstat(fallback)
		return err != nil || isPrivate(fallback), nil
	})
	if usable {
		directories = append(directories, fallback)
	}
	return directories
}

// Make creates one of Directories, and reports whether it may be used.
func Make(directory string) bool { return os.MkdirAll(directory, 0o700) == nil && isPrivate(directory) }

// isPrivate reports whether a path is a real directory, and not a link, which this user owns and the world cannot
// write.
func isPrivate(directory string) bool {
	var stat syscall.Stat_t
	if syscall.Lstat(directory, &stat) != nil {
		return false
	}
	isDirectory := stat.Mode&syscall.S_IFMT == syscall.S_IFDIR
	return isDirectory && int(stat.Uid) == os.Getuid() && stat.Mode&syscall.S_IWOTH == 0
}

// Write replaces a file so that no reader sees a part of it.
func Write(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), PartialPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(file.Name())
	_, err = file.Write(content)
	if err = errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
