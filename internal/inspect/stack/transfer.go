package stack

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// This file works out what remains of a read or write that a stop has cut short, and whether to finish it.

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

// flagsArgument is the position of the flags in sendto and recvfrom.
const flagsArgument = 3

// The kernel uses the error numbers from ERESTARTSYS to ERESTART_RESTARTBLOCK for a call that was interrupted and may
// be restarted. Only a tracer sees them.
const (
	errnoRestartSys    = 512
	errnoRestartNoHand = 514
	errnoRestartBlock  = 516
)

// remainderOf returns what remains of a call that has transferred done bytes. It returns nil if nothing remains, or if
// the call could have been short even without a stop.
func remainderOf(pid int, c systemCall, done uint64) *transfer {
	t := transferOf(pid, c)
	if t == nil {
		return nil
	}
	room := uint64(1<<31 - os.Getpagesize()) // MAX_RW_COUNT, which bounds what one call moves
	for i := range t.buffers {
		t.buffers[i].size = min(t.buffers[i].size, room)
		room -= t.buffers[i].size
	}
	more := t.advance(int64(done))
	if !more || !t.wouldBeWhole(pid) {
		return nil
	}
	return t
}

// transferOf returns a whole call as a transfer, or nil if it is of another kind. A call with several buffers becomes
// the plain call that takes one.
func transferOf(pid int, c systemCall) *transfer {
	a := c.args
	plain := func(number int, flags uint64, buffers ...buffer) *transfer {
		call := systemCall{number, [6]uint64{0: a[0], flagsArgument: flags}}
		return &transfer{call: call, address: 1, size: 2, buffers: buffers}
	}
	switch c.number {
	case unix.SYS_WRITE, unix.SYS_READ: // (fd, buffer, size)
		return plain(c.number, 0, buffer{a[1], a[2]})
	case unix.SYS_SENDTO, unix.SYS_RECVFROM: // (fd, buffer, size, flags, ...)
		return plain(c.number, a[3], buffer{a[1], a[2]})
	case unix.SYS_WRITEV: // (fd, vector, count)
		return plain(unix.SYS_WRITE, 0, readBuffers(pid, a[1], a[2])...)
	case unix.SYS_PWRITEV2: // (fd, vector, count, offset, _, flags)
		if int64(a[3]) == -1 && int32(a[5]) == 0 { // With no offset and no flags, it is the same as writev.
			return plain(unix.SYS_WRITE, 0, readBuffers(pid, a[1], a[2])...)
		}
	case unix.SYS_READV: // (fd, vector, count)
		return plain(unix.SYS_READ, 0, readBuffers(pid, a[1], a[2])...)
	case unix.SYS_SENDMSG: // (fd, header, flags)
		// Ancillary data goes with the first byte, so the rest needs none.
		m := readMessage(pid, a[1])
		return plain(unix.SYS_SENDTO, a[2], readBuffers(pid, m.Vector, m.Count)...)
	case unix.SYS_RECVMSG: // (fd, header, flags)
		// A call that has received ancillary data may be short for that reason, so it is left alone.
		if m := readMessage(pid, a[1]); m.ControlSize == 0 {
			return plain(unix.SYS_RECVFROM, a[2], readBuffers(pid, m.Vector, m.Count)...)
		}
	case unix.SYS_GETRANDOM: // (buffer, size, flags)
		return &transfer{call: c, address: 0, size: 1, buffers: []buffer{{a[0], a[1]}}}
	case unix.SYS_SENDFILE: // (to, from, offset, size)
		// The kernel advances the offsets of this call and the next, so only the size has to change.
		return &transfer{call: c, address: noAddress, size: 3, buffers: []buffer{{size: a[3]}}}
	case unix.SYS_COPY_FILE_RANGE: // (from, offset, to, offset, size, flags)
		return &transfer{call: c, address: noAddress, size: 4, buffers: []buffer{{size: a[4]}}}
	}
	return nil
}

// wouldBeWhole reports whether nothing but a signal, an error or the end of the data makes this transfer short.
func (t *transfer) wouldBeWhole(pid int) bool {
	if t.call.number == unix.SYS_GETRANDOM || t.call.number == unix.SYS_COPY_FILE_RANGE {
		return true
	}
	fd := int(int32(t.call.args[0]))
	flags := t.call.args[flagsArgument]
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, fd)
	kind, major := fileKind(path)
	const memoryDevices = 1 // such as /dev/zero and /dev/urandom
	switch t.call.number {
	case unix.SYS_READ:
		return kind == unix.S_IFCHR && major == memoryDevices
	case unix.SYS_RECVFROM:
		const deciding = unix.MSG_WAITALL | unix.MSG_DONTWAIT | unix.MSG_PEEK | unix.MSG_OOB | unix.MSG_ERRQUEUE
		return flags&deciding == unix.MSG_WAITALL && isBlocking(pid, fd) && isStream(pid, path)
	case unix.SYS_SENDTO:
		return flags&(unix.MSG_DONTWAIT|unix.MSG_FASTOPEN|unix.MSG_ZEROCOPY) == 0 && isBlocking(pid, fd)
	case unix.SYS_SENDFILE: // Into a pipe it moves only what fits, so there it may be short.
		return kind != unix.S_IFIFO && isBlocking(pid, fd)
	}
	// A blocking write is whole, except to a regular file. There a short write has met a limit, and another would raise
	// SIGXFSZ.
	return kind != unix.S_IFREG && isBlocking(pid, fd)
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
	if result <= 0 {
		errno := -result
		return errno == int64(unix.EINTR) || errnoRestartSys <= errno && errno <= errnoRestartBlock
	}
	moved := uint64(result)
	t.done += moved
	for len(t.buffers) > 0 && moved >= t.buffers[0].size {
		moved -= t.buffers[0].size
		t.buffers = t.buffers[1:]
	}
	if len(t.buffers) == 0 {
		return false
	}
	t.buffers[0] = buffer{t.buffers[0].address + moved, t.buffers[0].size - moved}
	return true
}

// readMemory fills data from a process's memory. It leaves data as it is if that cannot be read.
func readMemory[T []byte | []uint64 | *messageHeader](pid int, address uint64, data T) {
	memory, err := openMemory(pid)
	if err != nil {
		return
	}
	defer memory.Close()
	section := io.NewSectionReader(memory, int64(address), int64(binary.Size(data)))
	_ = binary.Read(section, binary.LittleEndian, data)
}

// A messageHeader is the start of a struct msghdr.
type messageHeader struct{ Name, NameSize, Vector, Count, Control, ControlSize uint64 }

func readMessage(pid int, address uint64) (m messageHeader) {
	readMemory(pid, address, &m)
	return m
}

// readBuffers reads an array of struct iovec.
func readBuffers(pid int, address, count uint64) (buffers []buffer) {
	const maxBuffers = 1024 // IOV_MAX
	words := make([]uint64, 2*min(count, maxBuffers))
	readMemory(pid, address, words)
	for pair := range slices.Chunk(words, 2) {
		buffers = append(buffers, buffer{pair[0], pair[1]})
	}
	return buffers
}
