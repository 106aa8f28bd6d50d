// Package cache finds the directories in which a user's jobs keep what is slow to make.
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

// Directories returns the user's cache directory, and one for those whose home cannot be written. They may not exist yet.
// It leaves out one that hangs.
func Directories() (directories []string) {
	if base, err := os.UserCacheDir(); err == nil {
		own := filepath.Join(base, "rankrun")
		if hung.Finishes(Timeout, func() { _, _ = os.Lstat(own) }) {
			directories = append(directories, own)
		}
	}
	return append(directories, SpareDirectories()...)
}

// SpareDirectories is Directories without that in the user's home.
func SpareDirectories() (directories []string) {
	spare := fmt.Sprint("/var/tmp/rankrun-cache.", os.Getuid())
	usable, _ := hung.Within(Timeout, spare, func() (bool, error) {
		_, err := os.Lstat(spare)
		return err != nil || isPrivate(spare), nil
	})
	if usable {
		directories = append(directories, spare)
	}
	return directories
}

// Make creates one of Directories, and reports whether it may be used.
func Make(directory string) bool { return os.MkdirAll(directory, 0o700) == nil && isPrivate(directory) }

// isPrivate reports whether a directory is this user's own, and no link.
func isPrivate(directory string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(directory, &stat) == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFDIR && int(stat.Uid) == os.Getuid() && stat.Mode&0o002 == 0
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
