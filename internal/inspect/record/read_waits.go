package record

import (
	"cmp"
	"slices"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file reads what a rank has begun and not completed, and which of its threads wait for that.

// A pending is a call or a request that has not completed.
type pending struct {
	call
	waiter    int // an index into Waiters, or noWaiter
	cancelled bool
}

const noWaiter = -1

// A waitID names one wait of one thread, in the way that a request names the wait that it was last part of.
type waitID struct {
	thread uint32 // one more than its slot
	steps  uint64 // the page's steps when the wait began
}

// A channelID names a channel within one page.
type channelID struct{ comm, peer, bucket int32 }

// readWaits fills in Waiters, and Posted in the order in which the operations began, which is the order in which MPI
// matches them.
func (r *reader) readWaits(threads []thread, requests []request, channels []channel) {
	var all []pending
	waiterOf := map[waitID]int{}
	for slot := range threads {
		t := &threads[slot]
		switch {
		case t.inCall != 0:
			c := t.calls[t.callCount%recentCalls]
			waiterOf[waitID{uint32(slot + 1), c.order}] = len(r.Waiters)
			all = append(all, r.addBlocked(t, c)...)
		case t.polls > 0 && t.polledAt == r.head.steps:
			waiterOf[waitID{uint32(slot + 1), t.polledAt}] = len(r.Waiters)
			all = append(all, r.addPolling(t)...)
		}
	}
	for _, q := range requests {
		if q.state < requestActive {
			continue
		}
		waiter, isAwaited := waiterOf[waitID{q.waiter, q.waitedAt}]
		if !isAwaited {
			waiter = noWaiter
		}
		all = append(all, pending{call: q.call, waiter: waiter, cancelled: q.state == requestCancelled})
	}
	slices.SortStableFunc(all, func(a, b pending) int { return cmp.Compare(a.order, b.order) })

	sent := map[channelID]uint64{}
	for _, c := range channels {
		sent[channelID{int32(c.comm), c.peer, int32(c.bucket)}] = c.sent.count
	}
	for _, p := range all {
		r.addPending(p, sent[channelID{int32(p.comm), p.dest, p.sendTag % tagBuckets}])
	}
}

// addBlocked adds a Waiter for a thread that is in the call c, and returns that call if it says what the thread waits
// for. A call that should return at once does not say that, and neither does one whose peers are not recorded.
func (r *reader) addBlocked(t *thread, c call) []pending {
	s := signatureOf(int(c.op))
	usesLock := s.role == roleLock || s.role == roleFlush || s.role == roleUnlock
	isOpaque := s.returnsRequest || s.role == roleOther || usesLock
	r.Waiters = append(r.Waiters, Waiter{
		Wait:   evidence.Wait{Call: s.name, Kind: s.meaning().wait, Untracked: t.untracked != 0 || isOpaque},
		Tid:    int(t.tid),
		FileIO: s.isFileIO(),
		Caller: c.caller,
		Frame:  t.frame,
	})
	if usesLock {
		r.Waiters[len(r.Waiters)-1].Window = r.commID(c.comm)
	}
	if isOpaque {
		r.awaited[c.comm] = true
		return nil
	}
	return []pending{{call: c, waiter: len(r.Waiters) - 1}}
}

// addPolling adds a Waiter for a thread that polls, and returns its probes.
func (r *reader) addPolling(t *thread) (probes []pending) {
	name := signatureOf(int(t.lastPoll.op)).name
	r.Waiters = append(r.Waiters, Waiter{
		Wait:   evidence.Wait{Call: name, Kind: evidence.ForAny, Untracked: t.untracked != 0},
		Tid:    int(t.tid),
		Polls:  true,
		Caller: t.lastPoll.caller,
	})
	for _, probe := range t.probes[:min(t.probeCount, maxProbes)] {
		probe.order = r.head.steps + 1 // A probe sees only the messages that no posted receive takes.
		probes = append(probes, pending{call: probe, waiter: len(r.Waiters) - 1})
	}
	return probes
}

// addPending adds the operations of a pending call to Posted. sent is the number of sends on its channel so far.
func (r *reader) addPending(p pending, sent uint64) {
	// It is not yet known whether a cancellation succeeds, so the counts of messages may be off by one.
	if p.cancelled && int(p.comm) < len(r.comms) {
		r.comms[p.comm].lossy = 1
	}
	if r.commID(p.comm) == 0 {
		// A wait for requests has no communicator of its own. Any other call then waits for something unknown.
		role := signatureOf(int(p.op)).role
		if p.waiter != noWaiter && role != roleWaitAll && role != roleWaitAny {
			r.Waiters[p.waiter].Untracked = true
		}
		return
	}
	for _, operation := range r.operations(p.call) {
		if operation.Kind.IsSend() && sent > p.number {
			operation.Later = sent - p.number
		}
		if p.waiter != noWaiter {
			r.Waiters[p.waiter].Ops = append(r.Waiters[p.waiter].Ops, len(r.Posted))
		}
		r.post(operation)
		r.awaited[p.comm] = true
	}
}

// readUnstarted notes the persistent requests that have never been started.
func (r *reader) readUnstarted(requests []request) {
	const maxKept = 8
	for _, q := range requests {
		if q.state != requestIdle || q.call.number != 0 || len(r.Unstarted) == maxKept {
			continue
		}
		if operations := r.operations(q.call); len(operations) == 1 {
			op := evidence.Unstarted{Op: operations[0].Op, FromAny: operations[0].Peer == evidence.Any}
			if op.Comm != 0 && !op.FromAny {
				op.PeerOffset = operations[0].Peer - int(r.comms[q.call.comm].rank)
			}
			op.Bytes = -1
			if !slices.Contains(r.Unstarted, op) {
				r.Unstarted = append(r.Unstarted, op)
			}
		}
	}
}

func (r *reader) readLocks(locks []windowLock) {
	for _, l := range locks {
		if id := r.commID(l.comm); id != 0 && l.target != nobody {
			lock := evidence.Lock{Window: id, Target: int(l.target), Exclusive: l.exclusive != 0}
			lock.Location = r.at(l.place)
			r.Locks = append(r.Locks, lock)
		}
	}
}

func (r *Reading) post(operation evidence.Call) {
	r.Posted = append(r.Posted, operation.Op)
	r.Peers = append(r.Peers, int32(operation.Peer))
}
