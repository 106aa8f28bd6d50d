package topo

import (
	"io/fs"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file finds the CPUs of a running host in sysfs.

// Discover describes the machine whose /sys and /proc are in root. mask is the
// CPUs that this process may use. Levels that the kernel does not describe are left out.
//
// Every start of a job waits for it, so it looks at no device, and reads the file of
// an object once, not once for each of its CPUs.
func Discover(root fs.FS, mask idset.Set) (*Machine, error) {
	k := kernelFiles{root}
	cpus := k.set("sys/devices/system/cpu/online")
	limits := k.cgroupLimits()
	if len(limits.cpuset) > 0 {
		cpus = cpus.Intersect(limits.cpuset)
	}
	// This process runs on some CPU of its mask. If the files name none, they are missing or wrong.
	if len(cpus.Intersect(mask)) == 0 {
		cpus = mask
	}
	b := &builder{}
	for cpu := range cpus.Intersect(idset.Range(0, MaxCPUs-1)).All() {
		b.cpus = append(b.cpus, cpu)
	}
	if len(b.cpus) > 0 {
		k.findGroups(b)
		b.slow = k.slowCPUs(b)
		b.sort()
	}
	m, err := b.build()
	if err != nil {
		return nil, err
	}
	m.Granted = m.Granted.Intersect(mask)
	m.Quota = limits.quota
	return m, nil
}

// kernelFiles reads the files of /sys and /proc. A file that is missing or malformed
// gives the zero value, because containers and old kernels lack many of them.
type kernelFiles struct{ root fs.FS }

func (k kernelFiles) text(name string) string {
	data, _ := fs.ReadFile(k.root, name)
	return strings.TrimSpace(string(data))
}

func (k kernelFiles) set(name string) idset.Set {
	set, _ := idset.Parse(k.text(name))
	return set
}

func (k kernelFiles) number(name string) int {
	n, _ := strconv.Atoi(k.text(name))
	return n
}

// socketFile lists the CPUs that share a CPU's socket.
const socketFile = "topology/core_siblings_list"

func cpuFile(cpu int, name string) string {
	return "sys/devices/system/cpu/cpu" + strconv.Itoa(cpu) + "/" + name
}

// findGroups records the NUMA nodes, sockets, caches and cores of the CPUs in b.
func (k kernelFiles) findGroups(b *builder) {
	for node := range k.set("sys/devices/system/node/online").Intersect(idset.Range(0, MaxCPUs-1)).All() {
		b.groups[NUMA] = append(b.groups[NUMA], k.set("sys/devices/system/node/node"+strconv.Itoa(node)+"/cpulist"))
	}
	files := k.cacheFiles(b.cpus[0])
	files[Socket] = socketFile
	files[Core] = "topology/thread_siblings_list"
	for level, file := range files {
		var covered idset.Set
		for _, cpu := range b.cpus {
			if file == "" || covered.Has(cpu) {
				continue
			}
			if group := k.set(cpuFile(cpu, file)); group.Has(cpu) {
				b.groups[level] = append(b.groups[level], group)
				covered = covered.Union(group)
			}
		}
	}
}

// cacheFiles returns, by level, the file that lists the CPUs that share a CPU's data cache.
func (k kernelFiles) cacheFiles(cpu int) (files [Levels]string) {
	for index := 0; ; index++ {
		directory := "cache/index" + strconv.Itoa(index) + "/"
		depth := k.number(cpuFile(cpu, directory+"level"))
		if depth == 0 {
			return files
		}
		level, ok := cacheLevel(depth)
		if ok && files[level] == "" && k.text(cpuFile(cpu, directory+"type")) != "Instruction" {
			files[level] = directory + "shared_cpu_list"
		}
	}
}

// slowCPUs returns the CPUs of efficiency cores. Intel's hybrid chips list them. On
// others, such as Arm's, they are the cores with a low capacity.
func (k kernelFiles) slowCPUs(b *builder) idset.Set {
	if atoms := k.set("sys/devices/cpu_atom/cpus"); len(atoms) > 0 {
		return atoms
	}
	speeds := cpusBySpeed{}
	for _, core := range b.groups[Core] {
		speed := k.number(cpuFile(core[0].Lo, "cpu_capacity"))
		if speed == 0 {
			return nil
		}
		speeds[speed] = speeds[speed].Union(core)
	}
	return speeds.slow()
}
