package record

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/system/cache"
)

// This file holds the lock that lets one job at a time build for a cache, and cleans up after killed builds.

// lockName is the file that a job keeps locked while it builds for a cache.
const lockName = "lock"

// lockBuilds takes a cache's lock without waiting. It fails with EWOULDBLOCK if another job has it.
func lockBuilds(directory string) (unlock func(), err error) {
	path := filepath.Join(directory, lockName)
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		return nil, err
	}
	// The last holder may have just removed the file. A lock on a removed file excludes nobody, so it does not count.
	held, errHeld := file.Stat()
	named, errNamed := os.Stat(path)
	if errHeld == nil && (errNamed != nil || !os.SameFile(held, named)) {
		file.Close()
		return nil, syscall.EWOULDBLOCK
	}
	return func() {
		_ = os.Remove(path) // If this fails, the next job removes the file.
		file.Close()
	}, nil
}

// removeLeftovers removes what killed builds have left in a cache: the lock,
// partial files, and the work directories that earlier releases kept there.
func removeLeftovers(directory string) {
	entries, _ := os.ReadDir(directory) // After an error, the entries that could be read are still removed.
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		return entry.Name() != lockName && !words.HasPrefix(entry.Name(), cache.PartialPrefix, "rankrun-build")
	})
	if len(entries) == 0 {
		return
	}
	unlock, errLock := lockBuilds(directory)
	if errors.Is(errLock, syscall.EWOULDBLOCK) {
		return
	}
	if errLock == nil {
		defer unlock()
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || entry.Name() == lockName {
			continue
		}
		// With the lock, no build is under way. Where locks do not work, only its age shows that a build is dead.
		if errLock == nil || time.Since(info.ModTime()) > 5*buildTimeout {
			os.RemoveAll(filepath.Join(directory, entry.Name()))
		}
	}
}
