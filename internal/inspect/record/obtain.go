package record

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/cache"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file finds a built recorder, or has one built and keeps it in a cache.

// A Library is a built recorder.
type Library struct {
	Path  string // empty if it could be kept nowhere
	Image []byte
}

// namePrefix begins the name of every build, so that an outer job's recorder can be recognized in LD_PRELOAD.
const namePrefix = "rankrun-recorder"

// fileName returns the name of the build that suits this rankrun. It holds a checksum of the source and the flags, so
// that different releases can share a cache.
func (v Variant) fileName(arch string) string {
	sum, piece := crc32.NewIEEE(), make([]byte, 4<<10)
	_, _ = io.WriteString(sum, compilerFlags) // Neither a hash nor an embedded file fails.
	for _, directory := range slices.Compact([]string{"c", filepath.Dir(v.main)}) {
		entries, _ := source.ReadDir(directory)
		for _, entry := range entries {
			file, _ := source.Open(directory + "/" + entry.Name())
			_, _ = io.CopyBuffer(sum, file, piece) // A directory adds nothing.
		}
	}
	return fmt.Sprintf("%s%s-%08x-%s.so", namePrefix, v.suffix, sum.Sum32(), arch)
}

// Obtain returns the recorder that is installed with rankrun or lies in a cache, and else builds it.
// It passes over directories that hang. It starts a child, so it must run before the process has a Reaper.
func (v Variant) Obtain(ctx context.Context, cacheDirectories []string) (Library, error) {
	name := v.fileName(runtime.GOARCH)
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
			return v.buildOnce(ctx, compiler, filepath.Join(directory, name))
		}
	}
	image, err := v.compile(ctx, compiler)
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

// open reads a build, and reports whether the checksum at its end is right. That check matters because a program
// crashes if it preloads a library that is cut short.
func open(path string) (Library, bool) {
	image, err := os.ReadFile(path)
	if err != nil || len(image) <= crc32.Size {
		return Library{}, false
	}
	body, sum := image[:len(image)-crc32.Size], image[len(image)-crc32.Size:]
	return Library{path, image}, binary.LittleEndian.Uint32(sum) == crc32.ChecksumIEEE(body)
}

// buildOnce lets one of many jobs build, while the others wait. Where locks do not work, each builds its own.
func (v Variant) buildOnce(ctx context.Context, compiler, path string) (Library, error) {
	directory := filepath.Dir(path)
	pause := 20 * time.Millisecond
	for began := time.Now(); time.Since(began) < buildTimeout && ctx.Err() == nil; time.Sleep(pause) {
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
	image, err := v.compile(ctx, compiler)
	if err != nil {
		return Library{}, err
	}
	if hung.Do(3*cache.Timeout, path, func() error { return cache.Write(path, image) }) != nil {
		path = ""
	}
	return Library{path, image}, nil
}
