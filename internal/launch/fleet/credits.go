package fleet

import (
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/link/tree"
)

// This file is the driver's part in the flow control of output.

// credits gives agents their output window back, as the console writes what they have sent. It belongs to the
// console's goroutine, so that a write costs no event.
type credits struct {
	hub    *tree.Hub
	window int
	owed   map[int]int // by host: what has been written and not yet credited
}

// forOutput takes output that the console is done with.
func (c *credits) forOutput(host int, m *msg.Output) {
	if len(m.Data) == 0 { // the end of a stream takes no room in the window
		return
	}
	c.add(host, len(m.Data))
	if m.Recycle != nil {
		m.Recycle()
	}
}

// add credits size bytes. To save messages, it sends credit only when a quarter of the window is owed.
func (c *credits) add(host, size int) {
	c.owed[host] += msg.Cost(size)
	if c.owed[host] >= c.window/4 {
		c.hub.Send(&msg.Credit{Cost: c.owed[host]}, host)
		c.owed[host] = 0
	}
}

// CreditWhenWritten gives a host credit for size bytes, once all that the console now holds has been written.
func (d *Driver) CreditWhenWritten(host, size int) {
	d.console.After(func() { d.credits.add(host, size) })
}
