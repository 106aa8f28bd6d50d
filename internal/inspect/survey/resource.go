package survey

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/hung"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file finds what a thread is blocked on outside MPI. It asks only the kernel, and never the file's own file
// system, which may be the thing that hangs.

// resourceOf returns the zero Resource for a thread that runs, or that sleeps in some other way.
func resourceOf(pid, tid int) evidence.Resource {
	call, isBlocked := proc.BlockedIn(pid, tid)
	if !isBlocked {
		return evidence.Resource{}
	}
	switch call.Number {
	case unix.SYS_WAIT4, unix.SYS_WAITID:
		return evidence.Resource{Kind: evidence.Child, Name: namesOf(proc.AllChildren(pid))}
	case unix.SYS_FLOCK, unix.SYS_FCNTL:
		path := proc.Descriptor(pid, call.First)
		return evidence.Resource{Kind: evidence.FileLock, Name: path, Holder: proc.LockHolder(pid)}
	}
	for _, fd := range proc.Polled(pid, tid, call) {
		// A library may poll descriptors of its own as a way to sleep, and those have no name.
		if resource := describeDescriptor(pid, tid, proc.Descriptor(pid, fd)); resource.Name != "" {
			return resource
		}
	}
	name := hung.PathOf(pid, tid)
	if name == "" && activityOfSystemCall(call) == evidence.InIO {
		name = proc.Descriptor(pid, call.First)
	}
	return describeDescriptor(pid, tid, name)
}

func describeDescriptor(pid, tid int, name string) evidence.Resource {
	switch {
	case strings.HasPrefix(name, "pipe:"):
		lacksPipe := func(child int) bool { return !proc.HasOpen(child, name) }
		holders := slices.DeleteFunc(proc.AllChildren(pid), lacksPipe)
		return evidence.Resource{Kind: evidence.Pipe, Name: namesOf(holders)}
	case strings.HasPrefix(name, "socket:"):
		if peer, ok := proc.PeerOf(pid, name); ok {
			return evidence.Resource{Kind: evidence.Socket, Name: peer.String()}
		}
		return evidence.Resource{Kind: evidence.Socket}
	case !filepath.IsAbs(name):
		return evidence.Resource{}
	case sleepsOnPipe(pid, tid):
		return evidence.Resource{Kind: evidence.NamedPipe, Name: name}
	}
	return evidence.Resource{Kind: evidence.File, Name: name}
}

// sleepsOnPipe goes by the kernel function that a thread sleeps in.
func sleepsOnPipe(pid, tid int) bool {
	function := string(proc.Read(pid, "task/"+strconv.Itoa(tid)+"/wchan"))
	return strings.Contains(function, "pipe") || strings.Contains(function, "fifo") || function == "wait_for_partner"
}

// namesOf names the programs of some processes. Their arguments must stay out of the evidence.
func namesOf(pids []int) string {
	var names []string
	for _, pid := range pids {
		if name := strings.TrimSpace(string(proc.Read(pid, "comm"))); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return words.List(names)
}
