package record

import (
	"encoding/json"
	"slices"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A rank of the Go package has a page of another format. Its head is a header up to
// the size, and then the length of a statement in JSON. mpi/internal/core writes it.
const goFormat, statementAt, longestStatement = 0x476f0001, 4096, 4 << 20

type statement struct {
	Posted, Recent []evidence.Call
	Waits          []evidence.Wait
	Polls          bool
	Seats          []struct {
		evidence.Comm
		Place int32
		Count uint64
		Runs  []evidence.Run
	}
	Flows []struct {
		evidence.Channel
		Tag int64
	}
	Stack    []evidence.Frame
	Activity evidence.Activity
}

// readStatement returns only the head's facts if the rank has made no statement, or is just making one.
func (p *Page) readStatement(h *header, scope evidence.Scope) Reading {
	r := Reading{Counters: h.pulse(), Size: int(h.size), Library: "rankrun's Go package", Told: true}
	var s statement
	if json.Unmarshal(load[byte](p, statementAt, min(h.multiple, longestStatement)), &s) != nil {
		return r
	}
	r.Recent, r.Stack, r.Activity = s.Recent, s.Stack, s.Activity
	used, counted, seated := map[evidence.CommID]bool{}, map[evidence.CommID]bool{}, seating{}
	for _, call := range s.Posted {
		r.Posted, r.Peers, used[call.Comm] = append(r.Posted, call.Op), append(r.Peers, int32(call.Peer)), true
	}
	for _, w := range s.Waits {
		w.Ops = slices.DeleteFunc(w.Ops, func(i int) bool { return i < 0 || i >= len(r.Posted) })
		r.Waiters = append(r.Waiters, Waiter{Wait: w, Tid: p.Pid})
	}
	r.Polling = s.Polls
	for _, seat := range s.Seats {
		collectives, messages := scope.Wants(seat.ID)
		if seat.Members = nil; (collectives || used[seat.ID] || seat.MadeBy == evidence.World) && seated.admit(seat.Comm, r.Size) {
			counted[seat.ID] = messages
			r.Memberships = append(r.Memberships, evidence.Membership{Comm: seat.Comm, CommRank: seat.Place, History: evidence.Members{Count: seat.Count, Runs: seat.Runs, Counted: messages}})
		}
	}
	for _, f := range s.Flows {
		if f.Bucket = int32(f.Tag % evidence.Buckets); counted[f.Comm] {
			r.Flows = append(r.Flows, evidence.Flow{Channel: f.Channel, Tally: evidence.Tally{Count: 1, Sum: f.Tag, Squares: f.Tag * f.Tag}})
		}
	}
	return r
}
