package proc

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// This file finds the descriptors that a thread waits for in poll or select.

// Polled returns the first few of them. It returns none for any other system call, and for one that only sleeps.
func Polled(pid, tid int, call SystemCall) (fds []int) {
	const maxPolled, pollFDSize, selectBytes = 16, 8, 128
	read := func(address, size uint64) []byte {
		memory, err := os.Open("/proc/" + strconv.Itoa(pid) + "/mem")
		if err != nil || address == 0 {
			return nil
		}
		defer memory.Close()
		data := make([]byte, size)
		n, _ := memory.ReadAt(data, int64(address)) // What cannot be read names no descriptor.
		return data[:n]
	}
	// A poll with a timeout goes on under this number after a stop, with its arguments as they were.
	if call.Number == unix.SYS_RESTART_SYSCALL && bytes.Contains(readTask(pid, tid, "wchan"), []byte("poll")) {
		call.Number = unix.SYS_PPOLL
	}
	switch call.Number {
	case unix.SYS_PPOLL, plainPoll:
		data := read(call.Args[0], pollFDSize*min(call.Args[1], maxPolled))
		for entry := range slices.Chunk(data[:len(data)&^(pollFDSize-1)], pollFDSize) {
			fds = append(fds, int(int32(binary.NativeEndian.Uint32(entry))))
		}
	case unix.SYS_PSELECT6, plainSelect:
		readable := read(call.Args[1], selectBytes)
		for fd := 0; fd < min(call.First, 8*len(readable)) && len(fds) < maxPolled; fd++ {
			if readable[fd/8]>>(fd%8)&1 != 0 {
				fds = append(fds, fd)
			}
		}
	}
	return fds
}

// IsTimed reports whether a system call is a sleep, or a wait that ends by itself after some time. It is false for
// poll and epoll_wait, in which libraries' own threads wait with a timeout for ever.
func (c SystemCall) IsTimed() bool {
	const futexTimeout, selectTimeout = 3, 4
	switch c.Number {
	case unix.SYS_RESTART_SYSCALL:
		return true
	case unix.SYS_FUTEX:
		return c.Args[futexTimeout] != 0
	case unix.SYS_PSELECT6, plainSelect:
		return c.Args[selectTimeout] != 0
	}
	return c.IsSleep()
}

// IsSleep reports whether a system call waits for nothing but the time to pass.
func (c SystemCall) IsSleep() bool {
	return c.Number == unix.SYS_NANOSLEEP || c.Number == unix.SYS_CLOCK_NANOSLEEP
}
