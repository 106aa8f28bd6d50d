package proc

import (
	"fmt"
	"os"
)

// This file compares a process's namespaces with this one's.

// HasOtherNamespace reports whether a process is known to be in another namespace of a kind, such as mnt or user.
func HasOtherNamespace(pid int, kind string) bool {
	theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
	ours, errOurs := os.Readlink("/proc/self/ns/" + kind)
	return err == nil && errOurs == nil && theirs != ours
}
