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

// This file drives the transports: polling and sleeping inside a call, and the timer that polls between calls.

// A poller is the part of an Engine that waits for traffic. At most one goroutine sleeps in epoll. Any others wait on
// woken until that one returns.
type poller struct {
	epollFD     int
	wakeReadFD  int // a byte written to this pipe ends the sleep in epoll
	wakeWriteFD int
	handlers    map[int]func() // every descriptor that the engine owns, and what to do on an event; nil once released
	asleep      bool           // a goroutine is in epoll
	woken       sync.Cond

	// Any progress changes one of these two counters.
	completions uint64 // requests and collectives that are done
	bytesMoved  uint64

	cancellableSleeps  int         // the goroutines that sleep until a message comes or their context ends
	mayStartGoroutines func() bool // mayStartGoroutinesLater, which is slow, at most once

	pollCount       uint
	cpuShared       bool // another process ran during the last yield
	startGoroutines int  // the number of goroutines when the engine started
	timer           *time.Timer
	tickingFast     bool
	backgroundCount int // nonblocking requests that are not done
}

func (e *Engine) openPoller() (err error) {
	e.woken.L = &e.mu
	e.handlers = map[int]func(){}
	e.mayStartGoroutines = sync.OnceValue(mayStartGoroutinesLater)
	if e.epollFD, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	e.handlers[e.epollFD] = nil
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return err
	}
	e.wakeReadFD, e.wakeWriteFD = pipe[0], pipe[1]
	e.handlers[e.wakeWriteFD] = nil
	discard := make([]byte, 256)
	return e.watch(e.wakeReadFD, unix.EPOLLIN, func() { _, _ = unix.Read(e.wakeReadFD, discard) })
}

// watch takes ownership of a descriptor, and has pollDescriptors call handle when it has one of the events or an error.
func (e *Engine) watch(fd int, events uint32, handle func()) error {
	e.handlers[fd] = handle
	return unix.EpollCtl(e.epollFD, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

// unwatch stops a descriptor's events. It stays open until release, so that its number is not reused.
func (e *Engine) unwatch(fd int) { _ = unix.EpollCtl(e.epollFD, unix.EPOLL_CTL_DEL, fd, nil) }

// wake makes the goroutines that sleep in await test their conditions again.
func (e *Engine) wake() {
	if e.asleep {
		e.inbox.wakeOwner(e.wakeWriteFD)
	}
}

// poll sends and receives what it can without waiting, and reports whether it has made progress.
func (e *Engine) poll() bool {
	const (
		socketsEvery     = 8 // A socket costs a system call, so a rank that also has local peers polls it less often.
		maxDirectSockets = 2 // Up to this many, reading each socket is quicker than asking epoll first.
	)
	if e.closed {
		return false
	}
	before := e.completions + e.bytesMoved
	if len(e.blocked) > 0 {
		e.retryBlocked()
	}
	moved := e.pollRings()
	e.pollCount++
	switch {
	case len(e.sockets) == 0:
	case len(e.rings) > 1 && e.pollCount%socketsEvery != 0 && !e.cpuShared:
	case len(e.sockets) <= maxDirectSockets:
		for _, s := range e.sockets {
			s.read()
		}
	default:
		e.pollDescriptors()
	}
	return moved || e.completions+e.bytesMoved != before
}

// retryBlocked flushes the peers whose links were full, and keeps in the list those that still have frames to send.
func (e *Engine) retryBlocked() {
	for _, p := range e.blocked {
		e.flush(p)
	}
	e.blocked = slices.DeleteFunc(e.blocked, func(p *peer) bool {
		p.blocked = p.outgoing.head != nil && !p.dead
		return !p.blocked
	})
}

// pollDescriptors runs the handlers of the descriptors that are ready. It does not block, so it uses a raw system
// call, which skips Go's scheduler.
func (e *Engine) pollDescriptors() {
	var events [16]unix.EpollEvent
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT,
		uintptr(e.epollFD), uintptr(unsafe.Pointer(&events)), uintptr(len(events)), 0, 0, 0)
	for i := 0; errno == 0 && i < int(n); i++ {
		// While another goroutine sleeps, the byte in the pipe must stay there, or that one would miss its wake-up.
		if fd := int(events[i].Fd); fd != e.wakeReadFD || !e.asleep {
			e.handlers[fd]()
		}
	}
}

// await polls until isDone reports true, or ctx ends. It calls beforeSleep each time that it is about to sleep.
// peer is the world rank that is waited for, or Any.
//
// While nothing arrives it goes through three phases: it spins for the lowest latency, then yields the CPU between
// polls, and then sleeps. The mutex is released during a yield or a sleep. readDump looks for this function by name.
func (e *Engine) await(ctx context.Context, peer int, isDone func() bool, beforeSleep func()) error {
	const (
		maxSpins      = 1000
		maxTCPSpins   = maxSpins / 10 // Each poll of a socket is a system call.
		minYields     = 8
		yieldDuration = time.Millisecond
	)
	var idlePolls int
	var yieldingSince time.Time
	if isDone() {
		return nil
	}
	e.beginWait(peer)
	defer e.endWait()
	for isFirst := true; isFirst || !isDone(); isFirst = false {
		if e.poll() {
			idlePolls = 0
			if ctx.Done() == nil {
				continue
			}
		}
		idlePolls++
		// Spinning is cut short where it would keep the CPU from the rank that is waited for.
		if idlePolls < maxSpins && (e.cpuShared || e.InProcess || len(e.sockets) > 0 && idlePolls > maxTCPSpins) {
			idlePolls = maxSpins
		}
		// The context is checked on the first spin, so that steady traffic cannot hide its end, and after the last.
		if idlePolls < maxSpins && idlePolls > 1 {
			continue
		}
		if err := ctx.Err(); err != nil && !isDone() {
			return err
		}
		switch {
		case idlePolls < maxSpins || isDone():
		case idlePolls == maxSpins:
			yieldingSince = time.Now()
			e.showCaller()
			e.yield()
		case idlePolls < maxSpins+minYields || time.Since(yieldingSince) < yieldDuration && !e.InProcess:
			e.yield()
		default:
			beforeSleep()
			if !isDone() {
				e.sleep(ctx)
			}
		}
	}
	return nil
}

// yield lets other goroutines and processes run, and notes whether another process wanted the CPU.
func (e *Engine) yield() {
	const maxIdleYield = 5 * time.Microsecond // A yield that takes longer has let another process run.
	hasOtherGoroutines := e.InProcess || runtime.NumGoroutine() > e.startGoroutines
	e.mu.Unlock()
	if hasOtherGoroutines {
		runtime.Gosched()
	}
	began := time.Now()
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	cpuShared := time.Since(began) > maxIdleYield
	e.mu.Lock()
	e.cpuShared = cpuShared
}

// sleep blocks until there may be something to do, or ctx ends. It may return early.
func (e *Engine) sleep(ctx context.Context) {
	const oneMillisecond, forever = 1, -1
	if ctx.Done() != nil {
		stop := context.AfterFunc(ctx, func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			e.wake()
		})
		defer stop()
		e.cancellableSleeps++
		defer func() { e.cancellableSleeps-- }()
	}
	if e.asleep {
		e.woken.Wait()
		return
	}
	// A sender reads this flag after it has written its record, but with no memory fence between the two. So it may
	// miss the flag while this rank misses the record. A short sleep and another poll close that gap.
	e.inbox.head.asleep.Store(1)
	isQuiet := !e.poll() && !e.epollWait(oneMillisecond) && !e.poll()
	if isQuiet && len(e.blocked) == 0 && !e.closed && e.inbox.head.asleep.Load() == 1 {
		e.epollWait(forever)
	}
	e.inbox.head.asleep.Store(0)
	if !e.closed {
		e.pollDescriptors()
	}
}

// epollWait sleeps without the mutex, and reports whether it was woken before the timeout.
func (e *Engine) epollWait(milliseconds int) bool {
	e.asleep = true
	e.mu.Unlock()
	var event [1]unix.EpollEvent
	n, _ := unix.EpollWait(e.epollFD, event[:], milliseconds) // An interruption by a signal is just an early wake-up.
	e.mu.Lock()
	e.asleep = false
	e.woken.Broadcast()
	return n != 0
}

// The timer ticks fast while there is traffic that no call is driving, and slowly otherwise.
const (
	slowTick = 250 * time.Millisecond
	fastTick = 2 * time.Millisecond
)

// startTicking starts the timer that keeps messages moving while the program computes.
func (e *Engine) startTicking() {
	e.startGoroutines = runtime.NumGoroutine()
	e.timer = time.AfterFunc(slowTick, e.tick)
	e.updatePage()
}

func (e *Engine) tickFast() {
	if !e.tickingFast && e.timer != nil {
		e.tickingFast = true
		e.timer.Reset(fastTick)
	}
}

// tick polls for a bounded time, updates the page, and sets the timer again.
func (e *Engine) tick() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return
	}
	// Each rank connects to the next, so that a death is noticed even if that rank has never sent or received.
	e.connect(e.peer((e.Rank + 1) % len(e.Hosts)))
	e.pollDescriptors()
	for began := time.Now(); time.Since(began) < fastTick; {
		if !e.poll() {
			break
		}
	}
	e.updatePage()
	e.tickingFast = len(e.blocked) > 0 || e.backgroundCount > 0 && !e.asleep
	if e.tickingFast {
		e.timer.Reset(fastTick)
	} else {
		e.timer.Reset(slowTick)
	}
}
