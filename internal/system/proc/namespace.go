package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// This file compares a process's namespaces with this one's.

// HasOtherNamespace reports whether a process is known to be in another namespace of a kind, such as mnt or user.
func HasOtherNamespace(pid int, kind string) bool {
	theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind))
	ours, errOurs := os.Readlink("/proc/self/ns/" + kind)
	return err == nil && errOurs == nil && theirs != ours
}

// InnerID returns the id by which a process's thread knows itself, which differs from tid in a pid namespace. It
// returns tid if there is no such thread.
func InnerID(pid, tid int) int {
	_, rest, _ := strings.Cut(string(Read(pid, "task/"+strconv.Itoa(tid)+"/status")), "\nNSpid:")
	ids, _, _ := strings.Cut(rest, "\n")
	if inner, err := strconv.Atoi(ids[strings.LastIndexByte(ids, '\t')+1:]); err == nil {
		return inner
	}
	return tid
}
