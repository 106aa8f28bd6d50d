package core

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// This file spreads the news of a dead rank or a failed collective, and fails the requests that it affects.

// The errors that callers may test for.
var (
	ErrTruncated = errors.New("the message is longer than the buffer")
	ErrType      = errors.New("the element types differ")
	ErrMismatch  = errors.New("the collective calls do not match")
	ErrRankDead  = errors.New("a rank is lost")
	ErrFinalized = errors.New("the rank has called Finalize")
)

var errBroken = errors.New("the communicator's collectives are broken")

// A notice announces a failure, so that no rank waits for ever. Each rank forwards it to all that it has a link with.
// Either a rank is dead, or the collectives of a communicator are broken from some call on.
type notice struct {
	commID    uint64 // 0 if the notice is about a dead rank
	firstCall uint32 // the number of the first broken collective
	deadRank  int
	text      string
}

func (n notice) isDeath() bool { return n.commID == 0 }

func (n notice) encode() (h header, payload []byte) {
	h = header{
		kind:   frameNotice,
		commID: n.commID,
		call:   callID(n.firstCall),
		tag:    int32(n.deadRank),
		size:   int64(len(n.text)),
	}
	return h, []byte(n.text)
}

func decodeNotice(h *header, payload []byte) notice {
	return notice{commID: h.commID, firstCall: h.call.number(), deadRank: int(h.tag), text: string(payload)}
}

// addNotice keeps a notice and forwards it. One that says nothing new is dropped, which ends the flood.
func (e *Engine) addNotice(n notice) {
	implies := func(known notice) bool {
		return known.commID == n.commID && known.deadRank == n.deadRank && known.firstCall <= n.firstCall
	}
	if slices.ContainsFunc(e.notices, implies) {
		return
	}
	e.notices = append(e.notices, n)
	if n.isDeath() {
		e.peer(n.deadRank).dead = true
	}
	for _, p := range e.usedPeers {
		if p.link != nil || p.connecting {
			e.sendNotices(p)
		}
	}
	e.wake()
}

// sendNotices sends a peer the notices that it has not been sent yet.
func (e *Engine) sendNotices(p *peer) {
	for ; p.noticesSent < len(e.notices) && !p.dead && p.rank != e.Rank; p.noticesSent++ {
		h, payload := e.notices[p.noticesSent].encode()
		e.sendControl(p, h, payload)
	}
}

// markDead announces a peer's death. It first reads the rings, so that the peer's last messages are still delivered.
func (e *Engine) markDead(p *peer, how string) {
	for more := true; more; {
		more = e.pollRings()
	}
	e.addNotice(notice{deadRank: p.rank, text: fmt.Sprintf("rank %d of the world %s", p.rank, how)})
}

// failureOf returns the reason why a request can never complete, or nil.
func (e *Engine) failureOf(r *Request) error {
	if e.closed {
		return e.closeErr
	}
	for _, n := range e.notices {
		switch {
		case n.isDeath() && r.dependsOn(n.deadRank):
			return fmt.Errorf("%w: %s", ErrRankDead, n.text)
		case n.commID == r.commID && r.call != 0 && r.call.number() >= n.firstCall:
			// Only the text of the error has crossed the link, so ErrMismatch is recognized by that.
			if details, ok := strings.CutPrefix(n.text, ErrMismatch.Error()); ok {
				return fmt.Errorf("%w%s", ErrMismatch, details)
			}
			return fmt.Errorf("%w: %s", errBroken, n.text)
		}
	}
	return nil
}

// dependsOn reports whether a request may need a rank. A collective, or a receive from Any, may need any member.
func (r *Request) dependsOn(rank int) bool {
	return rank == r.rank || (r.rank == Any || r.call != 0) && r.comm.commRankOf(rank) >= 0
}

// checkDone reports whether a request is done. One that can never complete is failed first.
func (e *Engine) checkDone(r *Request) bool {
	if !r.done && (len(e.notices) > 0 || e.closed) {
		if err := e.failureOf(r); err != nil {
			e.abandon(r, err)
		}
	}
	return r.done
}
