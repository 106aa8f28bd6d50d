package core

import (
	"math/bits"
	"sync/atomic"
	"time"
	"unsafe"
)

// This file finds out whether a peer's core shares a cache with this one. That is measured again and again, because a
// rank that is not bound moves between cores, and so does a core of a virtual machine.

// A distance holds the latest 16 measurements, with a bit set for each that was quick.
type distance uint16

// load reads a word that the peer writes. If it is no longer last, its cache line has had to come from the peer's
// core, and the time for that is a measurement.
func (d *distance) load(word *atomic.Uint64, last uint64) uint64 {
	epoch := time.Now()
	before := time.Since(epoch)
	// The offset is 0. It keeps the processor from starting the load before it has read the clock.
	value := (*atomic.Uint64)(unsafe.Add(unsafe.Pointer(word), before>>63)).Load()
	if took := time.Since(epoch) - before; value != last {
		d.note(took)
	}
	return value
}

// note takes a time that includes one reading of the clock. With a shared cache that is about 60 ns, and without one
// about 150 ns. A slow clock makes every peer seem far, which costs only speed.
func (d *distance) note(took time.Duration) {
	const maxQuick = 95 * time.Nanosecond
	*d <<= 1
	if took <= maxQuick {
		*d |= 1
	}
}

// isFar needs only a few slow measurements. The processor often fetches the line ahead of time, so that a far peer
// seems near, while the opposite takes an interrupt.
func (d distance) isFar() bool { return bits.OnesCount16(^uint16(d)) >= 3 }
