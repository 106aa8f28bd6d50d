package jobstate

import (
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file is the flow control of stdin.

// input forwards stdin to ranks that cannot read it for themselves. It reads the next piece only when every host that
// wants input has room for it, so the slowest reader sets the pace.
type input struct {
	shared
	unacknowledged map[int]int // by host that wants more: the pieces that it has not taken yet
	hasManyReaders bool
	isReading      bool
	hasEnded       bool
	blockedFor     time.Duration // since the last read, while some host has had no room
}

func (in *input) startForwarding(w *world, readers idset.Set) {
	in.unacknowledged = map[int]int{}
	in.hasManyReaders = readers.Len() > 1
	for rank := range readers.All() {
		in.unacknowledged[w.plan.Hosts[rank]] = 0
	}
	in.readIfThereIsRoom()
}

// wantsToRead reports whether a read is due, but for the room on the hosts.
func (in *input) wantsToRead() bool {
	return !in.isReading && !in.hasEnded && len(in.unacknowledged) > 0
}

func (in *input) readIfThereIsRoom() {
	if !in.wantsToRead() || in.Ending.IsStopping() {
		return
	}
	for _, pieces := range in.unacknowledged {
		if pieces >= msg.InputWindow {
			return
		}
	}
	in.isReading = true
	in.blockedFor = 0
	in.Queue.Add(ReadStdin{})
}

func (in *input) forward(e StdinRead) {
	if e.Err != nil {
		in.Print.Always("cannot read stdin (%v), so the ranks see its end", e.Err)
	}
	for host := range in.unacknowledged {
		in.unacknowledged[host]++
	}
	in.Queue.Send(&msg.Input{Data: e.Data}, slices.Sorted(maps.Keys(in.unacknowledged))...)
	in.isReading = false
	in.hasEnded = len(e.Data) == 0
	in.readIfThereIsRoom()
}

func (in *input) taken(host int, m *msg.InputTaken) {
	if _, wantsMore := in.unacknowledged[host]; wantsMore && !m.Closed {
		in.unacknowledged[host]--
	} else {
		delete(in.unacknowledged, host)
	}
	in.readIfThereIsRoom()
}

// tick reports a rank that starves the other readers by not reading.
func (in *input) tick() {
	const reportAfter = time.Minute
	if !in.hasManyReaders || !in.wantsToRead() {
		return
	}
	in.blockedFor += fleetstate.TickInterval
	if in.blockedFor == reportAfter {
		in.Print.Once("with --stdin all, input goes at the pace of the slowest rank, and one has read nothing for " +
			words.Duration(reportAfter))
	}
}
