package core

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file makes a rank's shared memory, and opens that of its peers.

// An inbox is a rank's shared memory: a head, and then a ring for each rank of its host that may send to it.
// It is a memfd, so it takes no room in /dev/shm and cannot be left behind. Peers open it through /proc.
type inbox struct {
	fd     int // -1 except in the owner
	memory []byte
	head   *inboxHead
}

const (
	inboxName  = "go-mpi"
	cacheLine  = 64
	osPageSize = 4096
	// Fields that different ranks write are kept this far apart, since CPUs fetch cache lines in pairs.
	linePair = 2 * cacheLine
)

// An inboxHead takes the first osPageSize bytes of an inbox.
type inboxHead struct {
	key        uint64 // random and odd, so that neither old payload nor zeros in a ring look like a stamp
	ringSize   uint64
	ringCount  uint64
	ringsTaken atomic.Uint64
	_          [linePair - 32]byte
	asleep     atomic.Uint32 // 1 while the owner needs a byte in its pipe to notice a new record
}

// newInbox makes smaller rings for more senders. A ring takes memory only once it is used.
func newInbox(senders int) (*inbox, error) {
	const totalSize, minRingSize, maxRingSize = 4 << 20, 16 << 10, 256 << 10
	ringSize := min(max(totalSize>>bits.Len(uint(senders-1)), minRingSize), maxRingSize) // It is a power of two.
	fd, err := unix.MemfdCreate(inboxName, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := unix.Ftruncate(fd, int64(osPageSize+senders*(osPageSize+ringSize))); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	in, err := mapInbox(fd)
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	var key [8]byte
	_, _ = rand.Read(key[:]) // rand.Read never fails.
	in.fd = fd
	in.head.key = binary.NativeEndian.Uint64(key[:]) | 1
	in.head.ringSize = uint64(ringSize)
	in.head.ringCount = uint64(senders)
	return in, nil
}

// mapInbox maps the whole of fd, which the caller still owns.
func mapInbox(fd int) (*inbox, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Size < osPageSize {
		return nil, cmp.Or(err, errors.ErrUnsupported)
	}
	memory, err := unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return &inbox{fd: -1, memory: memory, head: (*inboxHead)(unsafe.Pointer(&memory[0]))}, nil
}

// openInbox opens a peer's inbox, and the pipe that wakes the peer. It checks the inbox's name and key, because if the
// peer is in another container, its pid means some other process here.
func openInbox(remote endpoint) (in *inbox, wakeFD int, err error) {
	directory := fmt.Sprintf("/proc/%d/fd/", remote.Pid)
	inboxPath := directory + strconv.Itoa(remote.InboxFD)
	if name, err := os.Readlink(inboxPath); !strings.HasPrefix(name, "/memfd:"+inboxName) {
		return nil, 0, cmp.Or(err, errors.ErrUnsupported)
	}
	fd, err := unix.Open(inboxPath, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = unix.Close(fd) }()
	if in, err = mapInbox(fd); err != nil {
		return nil, 0, err
	}
	if in.head.key != remote.Key {
		in.close()
		return nil, 0, errors.ErrUnsupported
	}
	wakeFD, err = unix.Open(directory+strconv.Itoa(remote.WakeFD), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		in.close()
		return nil, 0, err
	}
	return in, wakeFD, nil
}

// close does nothing to a nil inbox.
func (in *inbox) close() {
	if in == nil {
		return
	}
	_ = unix.Munmap(in.memory)
	if in.fd >= 0 {
		_ = unix.Close(in.fd)
	}
}

// adoptInbox makes a ring in a peer's inbox the link to that peer. It takes ownership of in and wakeFD.
func (e *Engine) adoptInbox(p *peer, in *inbox, wakeFD int) {
	if e.closed || p.link != nil {
		in.close()
		_ = unix.Close(wakeFD)
		return
	}
	e.peerInboxes = append(e.peerInboxes, in)
	// A pipe shows an error once its reader has gone, which is how the peer's death is noticed. If the pipe cannot be
	// watched, another rank's notice still brings the news.
	_ = e.watch(wakeFD, 0, func() {
		e.unwatch(wakeFD)
		e.markDead(p, "has ended")
	})
	out := in.attach(e.Rank, wakeFD)
	out.nonTemporal = prefersNonTemporal()
	e.setLink(p, out)
}

// wakeOwner wakes the inbox's owner, if it sleeps. Clearing the flag means that only one sender pays for the write.
func (in *inbox) wakeOwner(wakeFD int) {
	if in.head.asleep.Load() != 0 && in.head.asleep.Swap(0) != 0 {
		_, _ = unix.Write(wakeFD, []byte{0}) // If the pipe is full, the owner has been woken already.
	}
}

// ring returns the nth ring, at the start of its stream.
func (in *inbox) ring(n int) ring {
	size := int(in.head.ringSize)
	memory := in.memory[osPageSize+n*(osPageSize+size):]
	return ring{ringHead: (*ringHead)(unsafe.Pointer(&memory[0])), bytes: memory[osPageSize:][:size], key: in.head.key}
}

// attach claims the next free ring for a sender. The owner finds it in pollRings.
func (in *inbox) attach(rank, wakeFD int) *outRing {
	r := &outRing{ring: in.ring(int(in.head.ringsTaken.Add(1) - 1)), inbox: in, wakeFD: wakeFD}
	r.sender.Store(int64(rank) + 1)
	in.wakeOwner(wakeFD)
	return r
}
