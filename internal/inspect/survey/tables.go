package survey

import (
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file keeps a survey from holding the tables of all ranks at once. A page's tables of communicators, channels and
// requests take megabytes each when they are full. So a page is read twice: for its waits at the start of a survey, and
// for its tables just before the rank is merged.

// waitsOnly narrows a scope to what the first reading needs. If scope asks for any flows, the result asks for those of
// the id 0, which no communicator has. That returns no flows, but still has the channels read, and from those the
// reader counts how many sends have followed an open one.
func waitsOnly(scope evidence.Scope) evidence.Scope {
	if scope.All || len(scope.Flows) > 0 {
		return evidence.Scope{Flows: []evidence.CommID{0}}
	}
	return evidence.Scope{}
}

// trim drops the tables of the first reading. It takes the number of open operations for which the host has room, and
// returns the room that is left. If the rank's do not fit they are dropped too, and what it waits for becomes unknown.
func (r *surveyedRank) trim(room int) int {
	r.reading.Memberships, r.reading.Flows = nil, nil
	if len(r.Posted) <= room {
		return room - len(r.Posted)
	}
	r.trimmed = true
	r.Posted, r.Peers = nil, nil
	r.reading.Posted, r.reading.Peers = nil, nil
	for i := range r.reading.Waiters {
		r.reading.Waiters[i].Ops = nil
		r.reading.Waiters[i].Untracked = true
	}
	r.Gaps = append(r.Gaps, "their host has so many open requests that theirs are left out")
	return room
}

// readTables reads the rank's communicators and flows. The location of each run of collectives is for now only the
// address that it was called from, since few runs outlast the merge. locateCollectives looks up those that do.
func (r *surveyedRank) readTables(scope evidence.Scope) {
	if !r.Recorded {
		return
	}
	reading := r.watched.page.Read(r.watched.counters, scope, keepAddress)
	r.Memberships = reading.Memberships
	r.Flows = reading.Flows
	if r.trimmed { // Without the posted receives, the counts would suggest messages that nothing takes.
		r.dropMessageCounts()
	}
}

// mergeInto hands over the rank's evidence, and frees its tables.
func (r *surveyedRank) mergeInto(merger *evidence.Merger) {
	merger.Add(r.Rank)
	r.Memberships, r.Flows = nil, nil
}
