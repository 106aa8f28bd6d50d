package stack

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file tells what kind of file or socket another process's descriptor refers to.

// fileKind returns the type of a file and, for a device, its major number. It does not ask the file's server, which may
// hang. A file whose type cannot be told passes for a regular one.
func fileKind(path string) (kind uint16, major uint32) {
	var info unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &info) == nil {
		return info.Mode & unix.S_IFMT, info.Rdev_major
	}
	switch name, _ := os.Readlink(path); { // Kernels before 4.11 have no statx.
	case strings.HasPrefix(name, "pipe:"):
		return unix.S_IFIFO, 0
	case strings.HasPrefix(name, "socket:"):
		return unix.S_IFSOCK, 0
	}
	return unix.S_IFREG, 0
}

// isBlocking reports whether a process's descriptor lacks O_NONBLOCK.
func isBlocking(pid, fd int) bool {
	_, text, _ := strings.Cut(string(proc.Read(pid, "fdinfo/"+strconv.Itoa(fd))), "flags:\t")
	text, _, _ = strings.Cut(text, "\n")
	flags, err := strconv.ParseUint(text, 8, 64)
	return err == nil && flags&unix.O_NONBLOCK == 0
}

// isStream reports whether a socket carries bytes. On one that carries messages, MSG_WAITALL has no effect.
func isStream(pid int, path string) bool {
	var name [32]byte
	n, err := unix.Getxattr(path, "system.sockprotoname", name[:])
	if err != nil {
		return false
	}
	protocol := strings.TrimRight(string(name[:n]), "\x00")
	if protocol != "UNIX" {
		return slices.Contains([]string{"TCP", "TCPv6", "MPTCP", "MPTCPv6", "UNIX-STREAM"}, protocol)
	}
	// Kernels before 5.15 have one name for all types of local socket.
	const typeField, inodeField, stream = 4, 6, "0001"
	link, _ := os.Readlink(path) // If this fails, no line matches.
	for line := range strings.Lines(string(proc.Read(pid, "net/unix"))) {
		fields := strings.Fields(line)
		if len(fields) > inodeField && link == "socket:["+fields[inodeField]+"]" {
			return fields[typeField] == stream
		}
	}
	return false
}
