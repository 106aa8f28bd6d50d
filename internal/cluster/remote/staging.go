package remote

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file holds staging directories, through which hosts get the job's key or a copy of rankrun while they start.

const (
	stagingPrefix = ".rankrun-start-"
	copyName      = "rankrun-copy"
)

// A stagingDir is a private directory on a file system that other hosts may share. It and its files are made on first
// use, which most starts never need. Its functions are safe for concurrent use.
type stagingDir struct {
	parent string
	path   string // empty until it has been made

	create  func() error
	key     func() (path string, err error)
	program func() (path string, err error)
}

// newStagingDir takes one of the method's Directories.
func newStagingDir(parent string, method msg.LaunchMethod) *stagingDir {
	// If this directory hangs, time must be left to try the next one.
	timeout := method.Timeout
	if parent != method.Directories[len(method.Directories)-1] {
		timeout = min(timeout/4, 5*time.Second)
	}
	d := &stagingDir{parent: parent}
	d.create = sync.OnceValue(func() (err error) {
		hung.Finishes(time.Second, func() { removeStaleStagingDirs(parent) })
		d.path, err = hung.Within(timeout, parent, func() (string, error) {
			return os.MkdirTemp(parent, stagingPrefix)
		})
		return err
	})
	d.key = sync.OnceValues(func() (string, error) { return d.write("key", []byte(keyText(method)), 0o600) })
	d.program = sync.OnceValues(func() (string, error) {
		image, err := readLoadedPart()
		if err != nil {
			return "", d.explain(err)
		}
		return d.write(copyName, image, 0o700)
	})
	return d
}

func readLoadedPart() ([]byte, error) {
	self, err := os.Open(proc.Self)
	if err != nil {
		return nil, err
	}
	defer self.Close()
	part, _, err := loadedPart(self)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(part)
}

func (d *stagingDir) write(name string, data []byte, mode os.FileMode) (path string, err error) {
	if err := d.create(); err != nil {
		return "", d.explain(err)
	}
	path = filepath.Join(d.path, name)
	if err := os.WriteFile(path, data, mode); err != nil {
		return "", d.explain(err)
	}
	return path, nil
}

func (d *stagingDir) explain(err error) error {
	return fmt.Errorf("cannot leave a file for it in %s: %w", d.parent, err)
}

// remove must not be called while the other functions are in use.
func (d *stagingDir) remove() {
	if d.path != "" {
		os.RemoveAll(d.path)
	}
}

// removeStaleStagingDirs removes those of jobs that were killed while they started. Only their age shows that, since
// the job may have run on any host.
func removeStaleStagingDirs(parent string) {
	entries, _ := os.ReadDir(parent) // After an error, entries holds those that could be read.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), stagingPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
}
