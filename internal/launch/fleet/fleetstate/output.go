package fleetstate

import (
	"math"

	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file decides whether the hosts' output is written or dropped.

// Output is the flow control of what the hosts print. Each agent may send one window of output, and the driver gives
// it credit for more as the console writes. A console that is blocked therefore blocks the ranks that write.
type Output struct {
	queue   *step.Queue
	window  int
	dropped bool
}

// newOutput shares the memory for unwritten output among a number of hosts.
func newOutput(queue *step.Queue, hosts int) *Output {
	const total, minWindow, maxWindow = 16 << 20, 64 << 10, 2 << 20
	return &Output{queue: queue, window: min(max(total/hosts, minWindow), maxWindow)}
}

// IsDropped reports whether the console has been given up on, so that further output is to be discarded.
func (o *Output) IsDropped() bool { return o.dropped }

// drop gives up on a console that is blocked. The agents get unlimited credit, so that they can finish.
func (o *Output) drop() {
	if !o.dropped {
		o.dropped = true
		o.queue.Broadcast(&msg.Credit{Cost: math.MaxInt / 4})
	}
}
