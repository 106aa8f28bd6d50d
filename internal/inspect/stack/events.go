package stack

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file captures threads through the kernel's perf events, which neither stop a thread nor disturb a system call.

// ErrNotInOwnCode is the Err of a thread that has run none of its own code while it was watched.
var ErrNotInOwnCode = errors.New("it is in the kernel, or waits for a CPU")

// Events lets a Sampler take stacks again and again at little cost. Its zero value is ready for use.
type Events struct {
	MayStop    bool // a thread for which the kernel refuses an event is left to the Tracer
	HasStopped bool

	byProcess map[int]*event
}

// An event is a timer on one thread's CPU time. Once it is armed it fires once, and copies the thread's registers and
// the top of its stack into a ring.
type event struct {
	tid     int
	fd      int
	mapping []byte // a page of counters, and then the ring
	isArmed bool
	refusal error // if this is set, there is no event
}

const eventTopSize = 16 << 10

// Close frees all events.
func (es *Events) Close() {
	for _, e := range es.byProcess {
		e.close()
	}
	es.byProcess = nil
}

// capture gives each target a capture or an error, apart from those that it returns for the Tracer.
func (es *Events) capture(targets []target) (toStop []target) {
	const timeout = 20 * time.Millisecond
	var armed []target
	for _, th := range targets {
		th.topSize = eventTopSize
		if captured := th.captureIfBlocked(); captured {
			continue
		}
		switch e := es.eventFor(th); {
		case e.refusal == nil:
			e.arm()
			armed = append(armed, th)
		case es.MayStop:
			es.HasStopped = true
			toStop = append(toStop, th)
		default:
			th.Err = e.refusal
		}
	}
	for began := time.Now(); len(armed) > 0 && time.Since(began) < timeout; {
		// A signal only ends the wait early. Its timeout lets a thread that has gone to sleep be found soon.
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(es.byProcess[armed[0].pid].fd), Events: unix.POLLIN}}, 2)
		armed = slices.DeleteFunc(armed, func(th target) bool {
			th.captured = es.byProcess[th.pid].take(th.Request)
			return th.captured != nil || th.captureIfBlocked() || unix.Tgkill(th.pid, th.Tid, 0) == unix.ESRCH
		})
	}
	for _, th := range targets {
		if th.captured == nil && th.Err == nil && es.byProcess[th.pid].refusal == nil {
			th.Err = ErrNotInOwnCode
		}
	}
	return toStop
}

// eventFor keeps one event for each process.
func (es *Events) eventFor(th target) *event {
	e := es.byProcess[th.pid]
	if e != nil && e.tid == th.Tid {
		return e
	}
	if e != nil {
		e.close()
	}
	if es.byProcess == nil {
		es.byProcess = map[int]*event{}
	}
	e = &event{tid: th.Tid}
	e.refusal = e.open()
	es.byProcess[th.pid] = e
	return e
}

func (e *event) open() (err error) {
	const period, spareDescriptors = 30 * time.Microsecond, 64
	attributes := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_TASK_CLOCK, Size: unix.PERF_ATTR_SIZE_VER3,
		Sample: uint64(period), Sample_type: unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER,
		Sample_regs_user: eventRegisterMask, Sample_stack_user: eventTopSize, Bits: unix.PerfBitDisabled, Wakeup: 1,
	}
	e.fd, err = unix.PerfEventOpen(&attributes, e.tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil { // Most kernels let an ordinary user's event fire only while the thread runs its own code.
		attributes.Bits |= unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv
		e.fd, err = unix.PerfEventOpen(&attributes, e.tid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	}
	if err != nil {
		return err
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil && uint64(e.fd+spareDescriptors) > limit.Cur {
		err = unix.EMFILE
	} else {
		size := os.Getpagesize() + max(os.Getpagesize(), 2*eventTopSize)
		e.mapping, err = unix.Mmap(e.fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		unix.Close(e.fd)
	}
	return err
}

func (e *event) close() {
	if e.refusal == nil {
		_ = unix.Munmap(e.mapping) // This fails only for what is no mapping.
		unix.Close(e.fd)
	}
}

// arm first drops a sample that has come too late for the last capture.
func (e *event) arm() {
	e.take(Request{})
	if !e.isArmed {
		e.isArmed = unix.IoctlSetInt(e.fd, unix.PERF_EVENT_IOC_REFRESH, 1) == nil
	}
}

// take empties the ring, and returns the sample that was in it, or nil.
func (e *event) take(request Request) (c *capture) {
	const headerSize = 8
	counters, ring := (*unix.PerfEventMmapPage)(unsafe.Pointer(&e.mapping[0])), e.mapping[os.Getpagesize():]
	head := atomic.LoadUint64(&counters.Data_head)
	data := make([]byte, head-counters.Data_tail)
	copy(data[copy(data, ring[counters.Data_tail%uint64(len(ring)):]):], ring)
	atomic.StoreUint64(&counters.Data_tail, head)
	for len(data) >= headerSize {
		kind, size := binary.NativeEndian.Uint32(data), int(binary.NativeEndian.Uint16(data[6:]))
		if size < headerSize || size > len(data) {
			break
		}
		if kind == unix.PERF_RECORD_SAMPLE {
			e.isArmed = false
			c = parseSample(data[headerSize:size], request)
		}
		data = data[size:]
	}
	return c
}

// parseSample takes the registers' ABI, the registers, the room for the stack, the stack, and how much of it is filled.
func parseSample(sample []byte, request Request) *capture {
	const wordsBeforeTop = 1 + eventRegisterCount + 1
	if len(sample) <= (wordsBeforeTop+1)*wordSize {
		return nil
	}
	var values [eventRegisterCount]uint64
	for i := range values {
		values[i] = binary.NativeEndian.Uint64(sample[(1+i)*wordSize:])
	}
	r := registersOfEvent(values)
	top, filled := sample[wordsBeforeTop*wordSize:len(sample)-wordSize], sample[len(sample)-wordSize:]
	top = top[:min(uint64(len(top)), binary.NativeEndian.Uint64(filled))]
	return &capture{
		Request: request, PC: r.pc, Registers: r.values, Known: r.known, Top: top, TopAt: r.values[stackPointer],
	}
}
