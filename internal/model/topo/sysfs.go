package topo

import (
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// Discover describes the machine whose /sys and /proc are in root. mask is the
// CPUs that this process may use. What the kernel does not tell is left out.
//
// It looks at no device, and reads the file of an object once, not once for each of its CPUs.
func Discover(root fs.FS, mask idset.Set) (*Machine, error) {
	k := kernel{root}
	cpus := k.set("sys/devices/system/cpu/online")
	cpuset, quota := k.cgroupLimits()
	if len(cpuset) > 0 {
		cpus = cpus.Intersect(cpuset)
	}
	if len(cpus.Intersect(mask)) == 0 {
		cpus = mask
	}
	s := &survey{}
	for cpu := range cpus.Intersect(idset.Range(0, MaxCPUs-1)).All() {
		s.cpus = append(s.cpus, cpu)
	}
	if len(s.cpus) > 0 {
		k.findGroups(s)
		s.slow = k.slowCPUs(s)
		s.sort()
	}
	m, err := s.machine()
	if err == nil {
		m.Granted, m.Quota = m.Granted.Intersect(mask), quota
	}
	return m, err
}

// A kernel answers with nothing for a file that is missing or makes no sense.
type kernel struct{ root fs.FS }

func (k kernel) text(name string) string {
	data, _ := fs.ReadFile(k.root, name)
	return strings.TrimSpace(string(data))
}

func (k kernel) set(name string) idset.Set {
	set, _ := idset.Parse(k.text(name))
	return set
}

func (k kernel) number(name string) int {
	n, _ := strconv.Atoi(k.text(name))
	return n
}

func cpuFile(cpu int, name string) string {
	return "sys/devices/system/cpu/cpu" + strconv.Itoa(cpu) + "/" + name
}

func (k kernel) findGroups(s *survey) {
	for node := range k.set("sys/devices/system/node/online").Intersect(idset.Range(0, MaxCPUs-1)).All() {
		s.groups[NUMA] = append(s.groups[NUMA], k.set("sys/devices/system/node/node"+strconv.Itoa(node)+"/cpulist"))
	}
	files := k.cacheFiles(s.cpus[0])
	files[Socket], files[Core] = "topology/core_siblings_list", "topology/thread_siblings_list"
	for level, file := range files {
		var covered idset.Set
		for _, cpu := range s.cpus {
			if file == "" || covered.Has(cpu) {
				continue
			}
			if group := k.set(cpuFile(cpu, file)); group.Has(cpu) {
				s.groups[level], covered = append(s.groups[level], group), covered.Union(group)
			}
		}
	}
}

// cacheFiles returns, by level, the file that lists who shares a CPU's data cache.
func (k kernel) cacheFiles(cpu int) (files [Levels]string) {
	for index := 0; ; index++ {
		directory := "cache/index" + strconv.Itoa(index) + "/"
		depth := k.number(cpuFile(cpu, directory+"level"))
		if depth == 0 {
			return files
		}
		if level, ok := cacheLevel(depth); ok && files[level] == "" && k.text(cpuFile(cpu, directory+"type")) != "Instruction" {
			files[level] = directory + "shared_cpu_list"
		}
	}
}

func cacheLevel(depth int) (Level, bool) { return L1 + 1 - Level(depth), depth >= 1 && depth <= 3 }

func (k kernel) slowCPUs(s *survey) idset.Set {
	if atoms := k.set("sys/devices/cpu_atom/cpus"); len(atoms) > 0 {
		return atoms
	}
	speeds := map[int]idset.Set{}
	for _, core := range s.groups[Core] {
		speed := k.number(cpuFile(core[0].Lo, "cpu_capacity"))
		if speed == 0 {
			return nil
		}
		speeds[speed] = speeds[speed].Union(core)
	}
	return slowOnes(speeds)
}

// cgroupLimits returns this process's cpuset and CPU quota, in cgroups of either version.
func (k kernel) cgroupLimits() (cpuset idset.Set, quota int) {
	tighten := func(allowed, period int) {
		if allowed > 0 && period > 0 && (quota == 0 || allowed/period < quota) {
			quota = max(1, allowed/period)
		}
	}
	for line := range strings.Lines(k.text("proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		// A group's ancestors limit it too, and a container may see only the last of them.
		for group, done := path.Clean("/"+group), false; !done; group, done = path.Dir(group), group == "/" {
			directory := path.Join("sys/fs/cgroup", controllers, group) + "/"
			switch controllers {
			case "":
				if cpuset == nil {
					cpuset = k.set(directory + "cpuset.cpus.effective")
				}
				allowedText, periodText, _ := strings.Cut(k.text(directory+"cpu.max"), " ")
				allowed, _ := strconv.Atoi(allowedText) // "max" gives 0
				period, _ := strconv.Atoi(periodText)
				tighten(allowed, period)
			case "cpuset":
				if cpuset == nil {
					cpuset = k.set(directory + "cpuset.effective_cpus")
				}
			case "cpu", "cpu,cpuacct", "cpuacct,cpu":
				if allowed := k.number(directory + "cpu.cfs_quota_us"); allowed > 0 {
					tighten(allowed, k.number(directory+"cpu.cfs_period_us"))
				}
			}
		}
	}
	return cpuset, quota
}
