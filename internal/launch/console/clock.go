package console

import (
	"sync/atomic"
	"time"
)

// This file holds the clock by which unfinished lines are timed.

// A clock measures the time that has passed outside of writes. Otherwise a slow reader of the output would make ranks
// seem slow to finish their lines.
type clock struct {
	start   time.Time
	blocked time.Duration
	writing atomic.Int64 // when the present write began, as time since start; 0 outside one
}

func (c *clock) now() time.Duration { return time.Since(c.start) - c.blocked }

// pause stops the clock for a write, an open or a close, until resume is called.
func (c *clock) pause() (resume func()) {
	began := time.Since(c.start)
	c.writing.Store(int64(began))
	return func() {
		c.writing.Store(0)
		c.blocked += time.Since(c.start) - began
	}
}
