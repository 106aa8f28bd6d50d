package core

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A sleeper is how an engine waits without spinning. One goroutine sleeps in the kernel, and any others on woken.
type sleeper struct {
	epoll   int
	bell    [2]int               // a pipe that wakes it
	watched map[int]func(uint32) // all descriptors that it owns, and what an event on each means
	asleep  bool
	woken   sync.Cond

	steps, moves uint64 // requests that are done, and bytes that have been copied
	polls        uint
	crowded      bool // another process has lately wanted this CPU
	goroutines   int  // that there were at the start
	timer        *time.Timer
	hurried      bool
	active       int // requests that nobody may be waiting for
}

func (e *Engine) openSleeper() (err error) {
	e.woken.L, e.watched = &e.mu, map[int]func(uint32){}
	if e.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	e.watched[e.epoll] = nil
	if err := unix.Pipe2(e.bell[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return err
	}
	e.watched[e.bell[1]] = nil
	rings := make([]byte, 256)
	return e.watch(e.bell[0], unix.EPOLLIN, func(uint32) { _, _ = unix.Read(e.bell[0], rings) })
}

func (e *Engine) watch(fd int, events uint32, handle func(uint32)) error {
	e.watched[fd] = handle
	return unix.EpollCtl(e.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// ignore keeps the descriptor open, so that its number is not given to another.
func (e *Engine) ignore(fd int) { _ = unix.EpollCtl(e.epoll, unix.EPOLL_CTL_DEL, fd, nil) }

func (e *Engine) wake() {
	if e.asleep {
		e.inbox.ring(e.bell[1])
	}
}

// poll moves what can be moved, and reports whether anything was.
func (e *Engine) poll() bool {
	const socketsEvery, few = 8, 2
	if e.closed {
		return false
	}
	before := e.steps + e.moves
	if len(e.blocked) > 0 {
		for _, p := range e.blocked {
			e.flush(p)
		}
		e.blocked = slices.DeleteFunc(e.blocked, func(p *peer) bool {
			p.blocked = p.outgoing.head != nil && !p.dead
			return !p.blocked
		})
	}
	moved := e.pollRings()
	switch e.polls++; {
	case len(e.sockets) == 0 || len(e.rings) > 1 && e.polls%socketsEvery != 0 && !e.crowded:
	case len(e.sockets) <= few:
		for _, s := range e.sockets {
			s.read()
		}
	default:
		e.pollKernel()
	}
	return moved || e.steps+e.moves != before
}

func (e *Engine) pollKernel() {
	var events [16]unix.EpollEvent
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(e.epoll), uintptr(unsafe.Pointer(&events)), uintptr(len(events)), 0, 0, 0)
	for i := 0; errno == 0 && i < int(n); i++ {
		if fd := int(events[i].Fd); fd != e.bell[0] || !e.asleep { // that ring is for the sleeper
			e.watched[fd](events[i].Events)
		}
	}
}

// await moves messages until done reports true, or ctx ends. Before each sleep it calls prepare.
// It spins, then lets others have the CPU in turn, and then sleeps. The mutex is held on entry and on return.
func (e *Engine) await(ctx context.Context, done func() bool, prepare func()) error {
	const spins, yields, patience = 1000, 8, time.Millisecond
	var idle int
	var since time.Time
	for !done() {
		if e.poll() {
			if idle = 0; ctx.Done() == nil {
				continue
			}
		}
		if idle++; idle < spins && (e.crowded || e.InProcess || len(e.sockets) > 0 && idle > spins/10) {
			idle = spins
		}
		if idle < spins && idle > 1 {
			continue
		}
		if err := ctx.Err(); err != nil && !done() {
			return err
		}
		switch {
		case idle < spins || done():
		case idle == spins:
			since = time.Now()
			fallthrough
		case idle < spins+yields || time.Since(since) < patience && !e.InProcess:
			e.yield()
		default:
			if prepare(); !done() {
				e.sleep(ctx)
			}
		}
	}
	return nil
}

func (e *Engine) yield() {
	const alone = 5 * time.Microsecond // a yield that takes longer has let another process run
	others := e.InProcess || runtime.NumGoroutine() > e.goroutines
	e.mu.Unlock()
	if others {
		runtime.Gosched()
	}
	began := time.Now()
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	crowded := time.Since(began) > alone
	e.mu.Lock()
	e.crowded = crowded
}

func (e *Engine) sleep(ctx context.Context) {
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.wake()
		})()
	}
	if e.asleep {
		e.woken.Wait()
		return
	}
	// A sender looks at this flag after it has written, but with no fence between. So the first nap is short.
	e.inbox.head.asleep.Store(1)
	if !e.poll() && !e.nap(1) && !e.poll() && len(e.blocked) == 0 && !e.closed && e.inbox.head.asleep.Load() == 1 {
		e.nap(-1)
	}
	if e.inbox.head.asleep.Store(0); !e.closed {
		e.pollKernel()
	}
}

// nap lasts so many milliseconds, or with -1 for ever, unless it reports that something has happened.
func (e *Engine) nap(timeout int) bool {
	e.asleep = true
	e.mu.Unlock()
	var event [1]unix.EpollEvent
	n, _ := unix.EpollWait(e.epoll, event[:], timeout) // a signal only wakes it early
	e.mu.Lock()
	e.asleep = false
	e.woken.Broadcast()
	return n != 0
}

const slowTick, quickTick = 250 * time.Millisecond, 2 * time.Millisecond

// startTicking keeps messages moving while the program computes.
func (e *Engine) startTicking() {
	e.goroutines = runtime.NumGoroutine()
	e.timer = time.AfterFunc(slowTick, e.tick)
	e.tell()
}

func (e *Engine) hurry() {
	if !e.hurried && e.timer != nil {
		e.hurried = true
		e.timer.Reset(quickTick)
	}
}

func (e *Engine) tick() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return
	}
	// With links in a ring, a rank's death is heard of even if it has never sent or received.
	e.connect(e.peer((e.Rank + 1) % len(e.Hosts)))
	e.pollKernel()
	for began, more := time.Now(), true; more && time.Since(began) < quickTick; {
		more = e.poll()
	}
	e.tell()
	if e.hurried = len(e.blocked) > 0 || e.active > 0 && !e.asleep; e.hurried {
		e.timer.Reset(quickTick)
	} else {
		e.timer.Reset(slowTick)
	}
}
