package tune

import (
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/cache"
	"github.com/rankrun/rankrun/internal/idset"
	"github.com/rankrun/rankrun/internal/topo"
)

// A Topology is hwloc's description of this host, in version 2 of its XML.
type Topology struct{ Path, XML string }

// A Runner returns what a program prints, within a deadline.
type Runner func(argv []string) (string, error)

// CachedTopology returns one that holds the whole machine as it is now, or the zero Topology.
// It is hwloc's own work, since only that knows all that the libraries ask: lstopo is run once after each boot.
func CachedTopology(root fs.FS, p Program, caches []string, run Runner) Topology {
	online, name := machineName(root)
	if name == "" || slices.ContainsFunc(slices.Collect(maps.Keys(p.Env)), func(name string) bool { return strings.HasPrefix(name, "HWLOC_") }) {
		return Topology{}
	}
	for _, folder := range caches {
		if text, err := os.ReadFile(filepath.Join(folder, name)); err == nil {
			return topologyAt(filepath.Join(folder, name), string(text))
		}
	}
	if !p.IsMPI && !strings.HasPrefix(filepath.Base(p.Path), "python") {
		return Topology{}
	}
	lstopo := findLstopo(root, p)
	for _, folder := range caches {
		// A job that could keep no answer would ask every time.
		if path := filepath.Join(folder, name); lstopo != "" && cache.Make(folder) && begin(path) {
			text, err := run([]string{lstopo, "--of", "xml", "-"})
			if err == nil && isWhole(text, online) && cache.Write(path, []byte(text)) == nil {
				return topologyAt(path, text)
			}
			break
		}
	}
	return Topology{}
}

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
	return online, fmt.Sprintf("topology/host-%s/%08x.xml", filepath.Base(host), crc32.ChecksumIEEE(fmt.Append(nil, boot, online, field("Mems_allowed_list:"))))
}

func findLstopo(root fs.FS, p Program) string {
	for _, folder := range slices.Concat(p.beside("bin"), filepath.SplitList(p.Env["PATH"])) {
		if _, err := fs.Stat(root, within(folder+"/lstopo-no-graphics")); err == nil && filepath.IsAbs(folder) {
			return folder + "/lstopo-no-graphics"
		}
	}
	return ""
}

// begin puts an empty file in the place of the host's older ones. If lstopo fails or hangs, that spares later jobs the attempt.
func begin(path string) bool {
	os.RemoveAll(filepath.Dir(path))
	return os.MkdirAll(filepath.Dir(path), 0o700) == nil && os.WriteFile(path, nil, 0o600) == nil
}

func isWhole(text string, online idset.Set) bool {
	m, err := topo.Parse(text)
	return err == nil && slices.Equal(idset.Of(m.CPUs...), online) && strings.HasPrefix(text, "<?xml") && strings.Contains(text, `<topology version="2.0">`)
}

// topologyAt refuses a file that is cut short, over which MPI_Init would fail.
func topologyAt(path, text string) Topology {
	if !strings.HasSuffix(text, "</topology>\n") {
		return Topology{}
	}
	return Topology{path, text}
}
