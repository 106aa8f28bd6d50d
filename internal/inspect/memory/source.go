// Package memory follows the memory of a host's ranks. It notices when the kernel has killed one for want of memory,
// and when that is about to happen.
//
// A [Watch] is sampled twice a second (watch.go). It reads the limit, the use and the kernel's count of kills from the
// job's cgroup, or else from the whole host (source.go), and looks for steady growth (forecast.go). It reads only the
// kernel's files, and changes nothing.
package memory

import (
	"io/fs"
	"path"
	"strconv"
	"strings"
)

// A source is the files that tell of this process's memory. The ranks inherit its cgroup.
type source struct {
	files fs.FS

	limit    int64
	limited  string // the directory of the cgroup that has the limit; empty if the host's memory is less
	version  cgroupFiles
	killFile string // has the count of kills; empty on a kernel that keeps none
}

// cgroupFiles are the names that one version of cgroups has for things.
type cgroupFiles struct {
	mount, limit, usage, kills string
	anonymous, shared          string // in memory.stat
}

const killCount = "oom_kill"

func findSource(files fs.FS) source {
	s := source{files: files}
	s.limit = s.field("proc/meminfo", "MemTotal:") << 10
	version, group := s.findCgroup()
	s.version = version
	// The ancestors limit a cgroup too, and a container may see only the root of the path that it is given.
	for ; ; group = path.Dir(group) {
		directory := path.Join(version.mount, group)
		if limit := s.number(path.Join(directory, version.limit)); limit > 0 && limit < s.limit {
			s.limit, s.limited = limit, directory
		}
		if kills := path.Join(directory, version.kills); s.killFile == "" && s.field(kills, killCount) >= 0 {
			s.killFile = kills
		}
		if group == "/" {
			break
		}
	}
	if s.killFile == "" && s.field("proc/vmstat", killCount) >= 0 {
		s.killFile = "proc/vmstat"
	}
	return s
}

// findCgroup prefers version 1, because a host that has both keeps the memory controller there.
func (s source) findCgroup() (version cgroupFiles, group string) {
	version = cgroupFiles{"sys/fs/cgroup", "memory.max", "memory.current", "memory.events", "anon", "shmem"}
	for line := range strings.Lines(s.text("proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		switch controllers, name, _ := strings.Cut(rest, ":"); {
		case strings.Contains(","+controllers+",", ",memory,"):
			return cgroupFiles{
				"sys/fs/cgroup/" + controllers, "memory.limit_in_bytes", "memory.usage_in_bytes", "memory.oom_control",
				"total_rss", "total_shmem",
			}, path.Clean("/" + name)
		case controllers == "":
			group = name
		}
	}
	return version, path.Clean("/" + group)
}

// used returns the memory that counts against the limit and that the kernel cannot take back, which leaves out the page
// cache. Far below the limit it may return more than that, since the exact figure is costly.
func (s source) used() int64 {
	if s.limited == "" {
		if available := s.field("proc/meminfo", "MemAvailable:"); available >= 0 {
			return s.limit - available<<10
		}
		return 0
	}
	if withCache := s.number(path.Join(s.limited, s.version.usage)); withCache < s.limit/4 {
		return withCache
	}
	stat := s.text(path.Join(s.limited, "memory.stat"))
	return max(0, fieldIn(stat, s.version.anonymous)) + max(0, fieldIn(stat, s.version.shared))
}

// kills returns how many processes the kernel has killed for want of memory, or -1.
func (s source) kills() int64 { return s.field(s.killFile, killCount) }

// resident returns the memory that a process holds, apart from the files that it has mapped. It is 0 once it has ended.
func (s source) resident(pid int) int64 {
	status := s.text("proc/" + strconv.Itoa(pid) + "/status")
	if anonymous := fieldIn(status, "RssAnon:"); anonymous >= 0 {
		return (anonymous + max(0, fieldIn(status, "RssShmem:"))) << 10
	}
	return max(0, fieldIn(status, "VmRSS:")) << 10
}

func (s source) text(name string) string {
	text, _ := fs.ReadFile(s.files, name) // A file that this kernel lacks reads as empty.
	return string(text)
}

// number returns 0 for a file that holds none, as memory.max does if there is no limit.
func (s source) number(name string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(s.text(name)), 10, 64)
	return n
}

func (s source) field(name, key string) int64 { return fieldIn(s.text(name), key) }

// fieldIn returns the number that follows key on some line, or -1.
func fieldIn(text, key string) int64 {
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, key) {
			continue
		}
		if fields := strings.Fields(line); len(fields) >= 2 && fields[0] == key {
			if n, err := strconv.ParseInt(fields[1], 10, 64); err == nil {
				return n
			}
		}
	}
	return -1
}
