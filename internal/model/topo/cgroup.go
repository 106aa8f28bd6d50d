package topo

import (
	"path"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
)

// This file finds the limits that cgroups, of version 1 or 2, put on this process's CPUs.

// cpuLimits are the limits found so far.
type cpuLimits struct {
	cpuset idset.Set // that of the innermost cgroup which has one
	quota  int       // the lowest quota, in whole CPUs; 0 for none
}

// cgroupLimits reads each cgroup of this process and then its ancestors. They limit
// it too, and a container may see only the root of the path that it is given.
func (k kernelFiles) cgroupLimits() cpuLimits {
	var limits cpuLimits
	for line := range strings.Lines(k.text("proc/self/cgroup")) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		for group = path.Clean("/" + group); ; group = path.Dir(group) {
			limits.read(k, controllers, group)
			if group == "/" {
				break
			}
		}
	}
	return limits
}

// read adds the limits of one cgroup.
func (l *cpuLimits) read(k kernelFiles, controllers, group string) {
	directory := path.Join("sys/fs/cgroup", controllers, group) + "/"
	switch controllers {
	case "": // Version 2 has one hierarchy for all controllers.
		if l.cpuset == nil {
			l.cpuset = k.set(directory + "cpuset.cpus.effective")
		}
		allowedText, periodText, _ := strings.Cut(k.text(directory+"cpu.max"), " ")
		allowed, _ := strconv.Atoi(allowedText) // "max" gives 0, which is no quota.
		period, _ := strconv.Atoi(periodText)
		l.addQuota(allowed, period)
	case "cpuset":
		if l.cpuset == nil {
			l.cpuset = k.set(directory + "cpuset.effective_cpus")
		}
	case "cpu", "cpu,cpuacct", "cpuacct,cpu":
		if allowed := k.number(directory + "cpu.cfs_quota_us"); allowed > 0 {
			l.addQuota(allowed, k.number(directory+"cpu.cfs_period_us"))
		}
	}
}

// addQuota takes the CPU time that is allowed in each period. It rounds down to
// whole CPUs, but not below one.
func (l *cpuLimits) addQuota(allowed, period int) {
	if allowed > 0 && period > 0 && (l.quota == 0 || allowed/period < l.quota) {
		l.quota = max(1, allowed/period)
	}
}
