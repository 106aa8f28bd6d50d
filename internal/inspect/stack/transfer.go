package stack

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// A systemCall is a call's number and its arguments.
type systemCall struct {
	number int
	args   [6]uint64
}

// A transfer is what remains of a system call that a stop has cut short. Each buffer gets a call of its own, so that
// nothing has to be written to the process's memory.
type transfer struct {
	call    systemCall // for one buffer, whose address and size are still to be filled in
	address int        // which argument is the address, or noAddress
	size    int        // which is the size
	buffers []buffer
	done    uint64 // bytes
}

type buffer struct{ address, size uint64 }

const noAddress = -1

// restOf returns what remains of a call that has returned done, or nil if it is whole, or may be short by its nature.
func restOf(pid int, c systemCall, done uint64) *transfer {
	t := transferOf(pid, c)
	if t == nil {
		return nil
	}
	room := uint64(1<<31 - os.Getpagesize()) // the kernel moves no more in one call
	for i := range t.buffers {
		t.buffers[i].size = min(t.buffers[i].size, room)
		room -= t.buffers[i].size
	}
	if !t.advance(int64(done)) || !t.wouldBeWhole(pid) {
		return nil
	}
	return t
}

// transferOf returns a whole call as a transfer, or nil if it is of another kind.
func transferOf(pid int, c systemCall) *transfer {
	a := c.args
	by := func(number int, flags uint64, buffers ...buffer) *transfer {
		call := systemCall{number, [6]uint64{0: a[0], 3: flags}}
		return &transfer{call: call, address: 1, size: 2, buffers: buffers}
	}
	switch c.number {
	case unix.SYS_WRITE, unix.SYS_READ:
		return by(c.number, 0, buffer{a[1], a[2]})
	case unix.SYS_SENDTO, unix.SYS_RECVFROM:
		return by(c.number, a[3], buffer{a[1], a[2]})
	case unix.SYS_WRITEV:
		return by(unix.SYS_WRITE, 0, readBuffers(pid, a[1], a[2])...)
	case unix.SYS_PWRITEV2:
		if int64(a[3]) == -1 && int32(a[5]) == 0 { // with no offset and no flags, it is writev
			return by(unix.SYS_WRITE, 0, readBuffers(pid, a[1], a[2])...)
		}
	case unix.SYS_READV:
		return by(unix.SYS_READ, 0, readBuffers(pid, a[1], a[2])...)
	case unix.SYS_SENDMSG: // its ancillary data has gone with the first byte
		m := readMessage(pid, a[1])
		return by(unix.SYS_SENDTO, a[2], readBuffers(pid, m.Vector, m.Count)...)
	case unix.SYS_RECVMSG:
		if m := readMessage(pid, a[1]); m.ControlSize == 0 { // ancillary data may end it early
			return by(unix.SYS_RECVFROM, a[2], readBuffers(pid, m.Vector, m.Count)...)
		}
	case unix.SYS_GETRANDOM:
		return &transfer{call: c, address: 0, size: 1, buffers: []buffer{{a[0], a[1]}}}
	case unix.SYS_SENDFILE: // the kernel keeps the offsets of this one and the next
		return &transfer{call: c, address: noAddress, size: 3, buffers: []buffer{{size: a[3]}}}
	case unix.SYS_COPY_FILE_RANGE:
		return &transfer{call: c, address: noAddress, size: 4, buffers: []buffer{{size: a[4]}}}
	}
	return nil
}

// wouldBeWhole reports whether nothing but a signal, an error or the end of the data makes this transfer short.
func (t *transfer) wouldBeWhole(pid int) bool {
	if t.call.number == unix.SYS_GETRANDOM || t.call.number == unix.SYS_COPY_FILE_RANGE {
		return true
	}
	fd, flags := int(int32(t.call.args[0])), t.call.args[3]
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, fd)
	kind, major := fileKind(path)
	const memoryDevices = 1 // such as /dev/zero and /dev/urandom
	switch t.call.number {
	case unix.SYS_READ:
		return kind == unix.S_IFCHR && major == memoryDevices
	case unix.SYS_RECVFROM:
		const deciding = unix.MSG_WAITALL | unix.MSG_DONTWAIT | unix.MSG_PEEK | unix.MSG_OOB | unix.MSG_ERRQUEUE
		return flags&deciding == unix.MSG_WAITALL && blocks(pid, fd) && isStream(pid, path)
	case unix.SYS_SENDTO:
		return flags&(unix.MSG_DONTWAIT|unix.MSG_FASTOPEN|unix.MSG_ZEROCOPY) == 0 && blocks(pid, fd)
	case unix.SYS_SENDFILE: // into a pipe it moves only what fits
		return kind != unix.S_IFIFO && blocks(pid, fd)
	}
	// A short write to a regular file has met a limit, and one more would draw SIGXFSZ.
	return kind != unix.S_IFREG && blocks(pid, fd)
}

// next returns the call for the first buffer that remains.
func (t *transfer) next() systemCall {
	c := t.call
	c.args[t.size] = t.buffers[0].size
	if t.address != noAddress {
		c.args[t.address] = t.buffers[0].address
	}
	return c
}

// advance takes the result of a call, and reports whether another is to be made.
func (t *transfer) advance(result int64) bool {
	// These are the kernel's own errors for a call that has been interrupted, and could be made again.
	const restartFirst, restartLast = 512, 516
	if result <= 0 {
		return -result == int64(unix.EINTR) || -result >= restartFirst && -result <= restartLast
	}
	moved := uint64(result)
	t.done += moved
	for len(t.buffers) > 0 && moved >= t.buffers[0].size {
		moved, t.buffers = moved-t.buffers[0].size, t.buffers[1:]
	}
	if len(t.buffers) == 0 {
		return false
	}
	t.buffers[0] = buffer{t.buffers[0].address + moved, t.buffers[0].size - moved}
	return true
}

// readMemory fills data from a process's memory, and leaves it as it is if that cannot be read.
func readMemory(pid int, address uint64, data any) {
	if memory, err := openMemory(pid); err == nil {
		defer memory.Close()
		_ = binary.Read(io.NewSectionReader(memory, int64(address), int64(binary.Size(data))), binary.LittleEndian, data)
	}
}

// A messageHeader is the start of a struct msghdr.
type messageHeader struct{ Name, NameSize, Vector, Count, Control, ControlSize uint64 }

func readMessage(pid int, address uint64) (m messageHeader) {
	readMemory(pid, address, &m)
	return m
}

// readBuffers reads an array of struct iovec.
func readBuffers(pid int, address, count uint64) (buffers []buffer) {
	const most = 1024 // the kernel refuses more
	words := make([]uint64, 2*min(count, most))
	readMemory(pid, address, words)
	for pair := range slices.Chunk(words, 2) {
		buffers = append(buffers, buffer{pair[0], pair[1]})
	}
	return buffers
}

// fileKind returns the type of a file and, for a device, its major number. It does not ask the file's server, which may
// hang. A file whose type cannot be told passes for a regular one.
func fileKind(path string) (kind uint16, major uint32) {
	var info unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE, &info) == nil {
		return info.Mode & unix.S_IFMT, info.Rdev_major
	}
	switch name, _ := os.Readlink(path); { // kernels before 4.11 have no statx
	case strings.HasPrefix(name, "pipe:"):
		return unix.S_IFIFO, 0
	case strings.HasPrefix(name, "socket:"):
		return unix.S_IFSOCK, 0
	}
	return unix.S_IFREG, 0
}

// blocks reports whether a process's descriptor lacks O_NONBLOCK.
func blocks(pid, fd int) bool {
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
	link, _ := os.Readlink(path) // then no line matches
	for line := range strings.Lines(string(proc.Read(pid, "net/unix"))) {
		if fields := strings.Fields(line); len(fields) > inodeField && link == "socket:["+fields[inodeField]+"]" {
			return fields[typeField] == stream
		}
	}
	return false
}
