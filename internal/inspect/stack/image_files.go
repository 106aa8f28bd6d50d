package stack

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file keeps the code of processes in containers readable after they have ended. A container's image is unmounted
// with its last process, but the places of a profile are looked up only then.

// hasOwnMounts reports whether a path may mean another file to a process than to this one.
func hasOwnMounts(pid int) bool { return proc.HasOtherNamespace(pid, "mnt") }

// An imageFile identifies a file in an image. Its device cannot, since each container mounts the image anew.
type imageFile struct {
	path           string
	size, modified int64
}

func imageFileOf(path string, info os.FileInfo) imageFile {
	return imageFile{path, info.Size(), info.ModTime().UnixNano()}
}

// An ImageCache holds files of images for as long as this process lives. Its zero value is ready for concurrent use.
type ImageCache struct {
	mu     sync.Mutex
	files  map[imageFile]*os.File
	copied int64 // bytes
}

// keep returns a lasting path to a process's file. It is "" if the host has that file too, or if it cannot be kept.
func (c *ImageCache) keep(pid int, path string) string {
	file, err := os.Open(fmt.Sprintf("/proc/%d/root%s", pid, path))
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	if onHost, err := os.Stat(path); err == nil && os.SameFile(info, onHost) {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := imageFileOf(path, info)
	if c.files[key] == nil {
		kept, err := c.hold(file, info.Size())
		if err != nil {
			return ""
		}
		if c.files == nil {
			c.files = map[imageFile]*os.File{}
		}
		c.files[key] = kept
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), c.files[key].Fd())
}

// hold copies a file into memory, up to a limit because that counts against the job's. Keeping the file open instead
// would keep the runtime from unmounting the image.
func (c *ImageCache) hold(file *os.File, size int64) (*os.File, error) {
	const maxCopied = 64 << 20
	if c.copied+size > maxCopied {
		return nil, unix.EFBIG
	}
	fd, err := unix.MemfdCreate("rankrun-image-file", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	kept := os.NewFile(uintptr(fd), file.Name())
	if _, err := io.Copy(kept, io.LimitReader(file, size)); err != nil {
		kept.Close()
		return nil, err
	}
	c.copied += size
	return kept, nil
}

// KeptFiles are the files that an ImageCache holds for one process. They are safe for concurrent use, also if nil.
type KeptFiles struct {
	cache *ImageCache
	pid   int

	mu    sync.Mutex
	tried []mapping
	paths map[string]string // by the path in the container
}

// For returns the KeptFiles of a process, or nil if it sees this process's own files.
func (c *ImageCache) For(pid int) *KeptFiles {
	if !hasOwnMounts(pid) {
		return nil
	}
	return &KeptFiles{cache: c, pid: pid, paths: map[string]string{}}
}

// Keep has the file kept whose code is at an address. It does not wait for that.
func (k *KeptFiles) Keep(address uint64) {
	if k != nil && address != 0 {
		go k.keep(address)
	}
}

func (k *KeptFiles) keep(address uint64) {
	holds := func(m mapping) bool { return m.start <= address && address < m.end }
	k.mu.Lock()
	isTried := slices.ContainsFunc(k.tried, holds)
	k.mu.Unlock()
	if isTried {
		return
	}
	mappings := parseMappings(ReadMap(k.pid).text)
	i := slices.IndexFunc(mappings, holds)
	if i < 0 || !strings.HasPrefix(mappings[i].path, "/") {
		return
	}
	lasting := k.cache.keep(k.pid, mappings[i].path)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.tried = append(k.tried, mappings[i])
	if lasting != "" {
		k.paths[mappings[i].path] = lasting
	}
}

// lastingPaths returns where the files are kept, by their paths in the container.
func (k *KeptFiles) lastingPaths() map[string]string {
	if k == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return maps.Clone(k.paths)
}
