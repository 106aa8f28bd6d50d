package core

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An inbox is a rank's shared memory: a ring for each rank of its host that
// sends to it. It has no name, so it takes no room in /dev/shm and cannot be
// left behind. Others open it through /proc.
type inbox struct {
	fd     int // -1 in the others
	memory []byte
	head   *inboxHead
}

const line, pageSize = 64, 4096

// An inboxHead keeps what changes on lines of its own, 128 bytes apart since CPUs fetch pairs.
type inboxHead struct {
	key      uint64 // random, so that old bytes in a ring are not taken for a stamp
	ringSize uint64
	rings    uint64
	taken    atomic.Uint64
	_        [2*line - 32]byte
	asleep   atomic.Uint32
}

// A ringHead comes before each ring's bytes.
type ringHead struct {
	sender atomic.Int64 // its rank plus one
	_      [2*line - 8]byte
	read   atomic.Uint64
}

// newInbox makes smaller rings for more senders. Only those that are used take memory.
func newInbox(senders int) (*inbox, error) {
	const budget, least, most = 4 << 20, 16 << 10, 256 << 10
	ringSize := min(max(budget>>bits.Len(uint(senders-1)), least), most)
	fd, err := unix.MemfdCreate("go-mpi", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	in, err := (*inbox)(nil), unix.Ftruncate(fd, int64(pageSize+senders*(pageSize+ringSize)))
	if err == nil {
		in, err = mapInbox(fd)
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	var key [8]byte
	_, _ = rand.Read(key[:]) // it never fails
	in.fd, in.head.key, in.head.ringSize, in.head.rings = fd, binary.NativeEndian.Uint64(key[:])|1, uint64(ringSize), uint64(senders)
	return in, nil
}

func mapInbox(fd int) (*inbox, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Size < pageSize {
		return nil, cmp.Or(err, errors.ErrUnsupported)
	}
	memory, err := unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return &inbox{-1, memory, (*inboxHead)(unsafe.Pointer(&memory[0]))}, nil
}

// openInbox makes sure of what it opens, since in another container the pid is another process's.
func openInbox(c card) (in *inbox, bell int, err error) {
	path := fmt.Sprintf("/proc/%d/fd/", c.Pid)
	if name, err := os.Readlink(path + strconv.Itoa(c.Inbox)); !strings.HasPrefix(name, "/memfd:go-mpi") {
		return nil, 0, cmp.Or(err, errors.ErrUnsupported)
	}
	fd, err := unix.Open(path+strconv.Itoa(c.Inbox), unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = unix.Close(fd) }()
	if in, err = mapInbox(fd); err != nil {
		return nil, 0, err
	}
	if err = errors.ErrUnsupported; in.head.key == c.Key {
		bell, err = unix.Open(path+strconv.Itoa(c.Bell), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		in.close()
	}
	return in, bell, err
}

func (in *inbox) close() {
	if in != nil {
		if _ = unix.Munmap(in.memory); in.fd >= 0 {
			_ = unix.Close(in.fd)
		}
	}
}

// adoptInbox also watches the peer's bell, which shows an error once nobody reads it.
func (e *Engine) adoptInbox(p *peer, in *inbox, bell int) {
	if e.closed || p.link != nil {
		in.close()
		_ = unix.Close(bell)
		return
	}
	e.mapped = append(e.mapped, in)
	_ = e.watch(bell, 0, func(uint32) { // then its end is heard of from others
		e.ignore(bell)
		e.bury(p, "has ended")
	})
	out := in.attach(e.Rank, bell)
	out.streams = streamingPays()
	e.linked(p, out)
}

// ring wakes the inbox's owner, if it sleeps.
func (in *inbox) ring(bell int) {
	if in.head.asleep.Load() != 0 && in.head.asleep.Swap(0) != 0 {
		_, _ = unix.Write(bell, []byte{0}) // a full pipe has woken it already
	}
}

// A ring holds records that start on a line: a header, and a part of a payload.
// The first word of a record is its place in the stream, mixed with the inbox's key.
type ring struct {
	*ringHead
	bytes []byte
	key   uint64
	at    uint64 // this side's place in the stream
}

func (in *inbox) nth(n int) ring {
	size := int(in.head.ringSize)
	memory := in.memory[pageSize+n*(pageSize+size):]
	return ring{ringHead: (*ringHead)(unsafe.Pointer(&memory[0])), bytes: memory[pageSize:][:size], key: in.head.key}
}

// record returns the one at this side's place, and all bytes from there to the ring's end.
func (r *ring) record() (*header, []byte) {
	rest := r.bytes[r.at&uint64(len(r.bytes)-1):]
	return (*header)(unsafe.Pointer(unsafe.SliceData(rest))), rest
}

// extent returns where a record's part starts, and the record's size. A small part shares its header's line.
func extent(length int) (offset, size int) {
	if length <= line-headerSize {
		return headerSize, line
	}
	return line, line + (length+line-1)&^(line-1)
}

type outRing struct {
	ring
	inbox *inbox
	bell  int
	limit uint64 // it may write up to here

	streams bool // large parts go past the caches
}

func (in *inbox) attach(rank, bell int) *outRing {
	r := &outRing{ring: in.nth(int(in.head.taken.Add(1) - 1)), inbox: in, bell: bell}
	r.sender.Store(int64(rank) + 1)
	in.ring(bell)
	return r
}

// partSize is small enough for the receiver to copy one part while the sender copies the next.
const partSize = 8 << 10

func (o *outRing) write(r *Request) bool {
	for total := r.payload(); !r.started || r.moved < total; {
		_, rest := o.record()
		length := min(total-r.moved, partSize, max(len(rest)-line, line-headerSize), len(o.bytes)/4)
		if !o.writeRecord(&r.header, r.data[r.moved:r.moved+length]) {
			return false
		}
		r.moved, r.started = r.moved+length, true
	}
	return true
}

// writeRecord takes a part that fits before the ring's end. It reports whether there was room.
func (o *outRing) writeRecord(from *header, part []byte) bool {
	h, rest := o.record()
	offset, size := extent(len(part))
	if o.at+uint64(size) > o.limit {
		if o.limit = o.read.Load() + uint64(len(o.bytes)); o.at+uint64(size) > o.limit {
			return false
		}
	}
	if len(part) > partSize/2 && o.streams {
		stream(rest[offset:], part)
	} else {
		copy(rest[offset:], part)
	}
	h.context, h.size, h.call, h.tag, h.element, h.id, h.length, h.kind = from.context, from.size, from.call, from.tag, from.element, from.id, uint16(len(part)), from.kind
	if runtime.GOARCH == "amd64" { // its stores keep their order, and an atomic one would wait for the line
		h.stamp = o.at ^ o.key
	} else {
		atomic.StoreUint64(&h.stamp, o.at^o.key)
	}
	o.at += uint64(size)
	o.inbox.ring(o.bell)
	return true
}

type inRing struct {
	ring
	from *peer
	told uint64 // the place that the sender knows of
}

func (e *Engine) pollRings() (moved bool) {
	if n := len(e.rings); e.inbox.head.taken.Load() > uint64(n) {
		if r := e.inbox.nth(n); r.sender.Load() != 0 {
			p := e.peer(int(r.sender.Load() - 1))
			p.ring = &inRing{ring: r, from: p}
			e.rings, moved = append(e.rings, p.ring), true
			e.connect(p)
		}
	}
	for _, r := range e.rings {
		if h, _ := r.record(); atomic.LoadUint64(&h.stamp) == r.at^r.key {
			e.readRecord(r)
			moved = true
		}
	}
	return moved
}

// readRecord takes only one, so that a message which follows can find its receive posted.
func (e *Engine) readRecord(r *inRing) {
	h, rest := r.record()
	offset, size := extent(int(h.length))
	if r.from.into == nil {
		e.arrive(r.from, h)
	}
	if h.length > 0 {
		e.take(r.from, rest[offset:][:h.length])
	}
	r.pass(size)
}

// pass gives a record's room back.
func (r *inRing) pass(size int) {
	if r.at += uint64(size); r.at-r.told >= uint64(len(r.bytes)/8) {
		r.told = r.at
		r.read.Store(r.at)
	}
}

// peek returns the next record, if that comes within so many looks.
func (r *inRing) peek(looks int) (*header, []byte) {
	h, rest := r.record()
	for range looks {
		if atomic.LoadUint64(&h.stamp) == r.at^r.key {
			return h, rest
		}
	}
	return nil, nil
}
