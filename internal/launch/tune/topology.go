package tune

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/topo"
	"github.com/rankrun/rankrun/internal/system/cache"
)

// This file keeps a copy of hwloc's description of the host, so that ranks need not each discover it.

// A Runner returns what a program prints, within a deadline.
type Runner func(argv []string) (string, error)

// retryAfter is how long a failure of lstopo spares later jobs the attempt.
const retryAfter = time.Hour

// Topology returns version 2 of hwloc's XML for the whole machine as it is now, or an error that says why not.
// The XML comes from lstopo, which is run once after each boot, because only hwloc knows all that the libraries ask.
func Topology(root fs.FS, p Program, caches []string, run Runner) (string, error) {
	online, name := machineName(root)
	if name == "" {
		return "", errors.New("the job may not use all CPUs")
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(p.Env)), IsHwlocSetting) {
		return "", errors.New("a variable HWLOC_* is set")
	}
	for _, directory := range caches {
		path := filepath.Join(directory, name)
		if text, _ := os.ReadFile(path); isEnded(string(text)) { // MPI_Init would fail over one that is cut short
			return string(text), nil
		}
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) < retryAfter {
			return "", errors.New("lstopo has lately failed to describe the whole machine")
		}
	}
	if p.Library == "" && !strings.HasPrefix(filepath.Base(p.Path), "python") {
		return "", errors.New("none is cached, and the program names no MPI library")
	}
	lstopo := findLstopo(root, p)
	if lstopo == "" {
		return "", errors.New("lstopo-no-graphics is not on PATH")
	}
	for _, directory := range caches {
		// lstopo is run only if its answer can be cached, since every job would otherwise pay for it.
		if path := filepath.Join(directory, name); cache.Make(directory) && markAttempt(path) {
			text, err := run([]string{lstopo, "--of", "xml", "-"})
			if err != nil || !isWhole(text, online) {
				return "", errors.New(lstopo + " has failed to describe the whole machine")
			}
			_ = cache.Write(path, []byte(text)) // it serves this job all the same
			return text, nil
		}
	}
	return "", errors.New("no cache can be written")
}

// IsHwlocSetting reports whether a variable may change what hwloc finds.
func IsHwlocSetting(name string) bool { return strings.HasPrefix(name, "HWLOC_") }

// machineName returns the name in a cache for the host as it is now. It is "" if this process may not use all CPUs.
func machineName(root fs.FS) (online idset.Set, name string) {
	line := func(name string) string { return strings.TrimSpace(read(root, name)) }
	status := line("proc/self/status") + "\n"
	field := func(label string) string {
		_, rest, _ := strings.Cut(status, label)
		value, _, _ := strings.Cut(rest, "\n")
		return strings.TrimSpace(value)
	}
	online, _ = idset.Parse(line("sys/devices/system/cpu/online")) // then there are none
	allowed, _ := idset.Parse(field("Cpus_allowed_list:"))
	boot, host := line("proc/sys/kernel/random/boot_id"), line("proc/sys/kernel/hostname")
	if len(online) == 0 || online.Intersect(allowed).Len() != online.Len() || boot == "" || host == "" {
		return nil, ""
	}
	state := crc32.ChecksumIEEE(fmt.Append(nil, boot, online, field("Mems_allowed_list:")))
	return online, fmt.Sprintf("topology/host-%s/%08x.xml", filepath.Base(host), state)
}

// findLstopo searches the absolute directories of PATH, so that nothing is run from the working directory.
func findLstopo(root fs.FS, p Program) string {
	for _, directory := range filepath.SplitList(p.Env["PATH"]) {
		if _, err := fs.Stat(root, within(directory+"/lstopo-no-graphics")); err == nil && filepath.IsAbs(directory) {
			return directory + "/lstopo-no-graphics"
		}
	}
	return ""
}

// markAttempt replaces the host's older files with an empty one, which stays if lstopo fails or hangs.
func markAttempt(path string) bool {
	os.RemoveAll(filepath.Dir(path))
	return os.MkdirAll(filepath.Dir(path), 0o700) == nil && os.WriteFile(path, nil, 0o600) == nil
}

// isWhole reports whether text is complete XML of version 2 that describes all online CPUs.
func isWhole(text string, online idset.Set) bool {
	m, err := topo.Parse(text)
	return err == nil && slices.Equal(idset.Of(m.CPUs...), online) &&
		strings.HasPrefix(text, "<?xml") && strings.Contains(text, `<topology version="2.0">`) && isEnded(text)
}

func isEnded(text string) bool { return strings.HasSuffix(text, "</topology>\n") }
