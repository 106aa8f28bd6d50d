package proc

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// This file tells what is at the other end of a process's descriptors and file locks.

// Descriptor returns what the kernel calls an open descriptor: a path, or a name such as "pipe:[4711]". It asks no
// file system.
func Descriptor(pid, fd int) string {
	name, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd)) // One that has been closed has no name.
	return name
}

// OpenFiles yields the name of each of a process's descriptors, as Descriptor gives it.
func OpenFiles(pid int) iter.Seq[string] {
	return func(yield func(string) bool) {
		entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid)) // A process that has ended has none.
		for _, entry := range entries {
			if fd, err := strconv.Atoi(entry.Name()); err == nil && !yield(Descriptor(pid, fd)) {
				return
			}
		}
	}
}

// HasOpen reports whether a process has a descriptor of that name.
func HasOpen(pid int, name string) bool {
	for file := range OpenFiles(pid) {
		if file == name {
			return true
		}
	}
	return false
}

// PeerOf returns the far end of a process's TCP socket, whose name is as Descriptor gives it.
func PeerOf(pid int, socket string) (peer netip.AddrPort, ok bool) {
	inode := strings.TrimSuffix(strings.TrimPrefix(socket, "socket:["), "]")
	return findPeer(string(Read(pid, "net/tcp"))+string(Read(pid, "net/tcp6")), inode)
}

// findPeer searches a table in the form of /proc/net/tcp. An address there is 32-bit words in the host's byte order.
func findPeer(table, inode string) (peer netip.AddrPort, ok bool) {
	const remoteColumn, inodeColumn, wordSize = 2, 9, 4
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) <= inodeColumn || fields[inodeColumn] != inode {
			continue
		}
		digits, portDigits, _ := strings.Cut(fields[remoteColumn], ":")
		raw, _ := hex.DecodeString(digits) // Too few bytes give no address below.
		for i := 0; i+wordSize <= len(raw); i += wordSize {
			binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
		}
		address, ok := netip.AddrFromSlice(raw)
		port, _ := strconv.ParseUint(portDigits, 16, 16)
		return netip.AddrPortFrom(address.Unmap(), uint16(port)), ok && port != 0
	}
	return peer, false
}

// LockHolder returns the process that holds the file lock which pid waits for, or 0.
func LockHolder(pid int) int {
	locks, _ := os.ReadFile("/proc/locks") // Without the file, the holder is not known.
	return findLockHolder(string(locks), pid)
}

// findLockHolder searches a table in the form of /proc/locks. Each lock's line there is followed by one line for each
// process that waits for it, marked with an arrow.
func findLockHolder(table string, waiter int) int {
	const pidColumn = 4
	holder := 0
	for line := range strings.Lines(table) {
		before, after, waits := strings.Cut(line, "->")
		fields := strings.Fields(before + " " + after)
		if len(fields) <= pidColumn {
			continue
		}
		pid, _ := strconv.Atoi(fields[pidColumn]) // It is -1 for a lock that belongs to a descriptor.
		if !waits {
			holder = max(pid, 0)
		} else if pid == waiter {
			return holder
		}
	}
	return 0
}
