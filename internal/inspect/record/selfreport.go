package record

import (
	"encoding/json"
	"slices"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file reads the page of a rank of the Go package. That page has a goHeader, and then the rank's own report of its
// state, in JSON. mpi/internal/core writes it, and only while the rank makes no progress.

const (
	goFormat        = 0x476f0001
	reportOffset    = 4096
	maxReportLength = 4 << 20
)

// A selfReport is what a rank of the Go package says of itself.
type selfReport struct {
	Posted, Recent []evidence.Call
	Waits          []evidence.Wait
	Polls          bool
	OnlyMPI        bool `json:"only_mpi"`
	Memberships    []struct {
		evidence.Comm
		CommRank int32 `json:"place"`
		Count    uint64
		Runs     []evidence.Run
	} `json:"seats"`
	// Each of Flows is one message that has arrived and has not been received.
	Flows []struct {
		evidence.Channel
		Tag int64
	}
	Stack    []evidence.Frame
	Activity evidence.Activity
}

// IsSelfReported reports whether the page is that of a rank of the Go package.
func (p *Page) IsSelfReported() bool { return p.header().format == goFormat }

// readSelfReport is Read for a rank of the Go package. If the rank has made no report, or is just writing one, the
// result has only what the header says.
func (p *Page) readSelfReport(scope evidence.Scope) Reading {
	h := load[goHeader](p, 0, 1)[0]
	r := Reading{
		Counters:     Counters{Steps: h.steps, Polls: h.polls, Stage: h.stage.asEvidence()},
		Size:         int(h.size),
		Library:      "rankrun's Go package",
		SelfReported: true,
	}
	var report selfReport
	if json.Unmarshal(load[byte](p, reportOffset, min(h.reportLength, maxReportLength)), &report) != nil {
		return r
	}
	r.Recent = report.Recent
	r.Stack = report.Stack
	r.Activity = report.Activity
	r.Polling = report.Polls
	r.OnlyMPI = report.OnlyMPI

	awaited := map[evidence.CommID]bool{}
	for _, operation := range report.Posted {
		r.post(operation)
		awaited[operation.Comm] = true
	}
	for _, w := range report.Waits {
		w.Ops = slices.DeleteFunc(w.Ops, func(i int) bool { return i < 0 || i >= len(r.Posted) })
		r.Waiters = append(r.Waiters, Waiter{Wait: w, Tid: p.Pid})
	}

	counted := map[evidence.CommID]bool{}
	admitted := commSet{}
	for _, m := range report.Memberships {
		m.Members = nil // Only the merge of a host's ranks may fill this in.
		wantsCollectives, wantsMessages := scope.Wants(m.ID)
		isWanted := wantsCollectives || awaited[m.ID] || m.MadeBy == evidence.World
		if !isWanted || !admitted.admit(m.Comm, r.Size) {
			continue
		}
		counted[m.ID] = wantsMessages
		history := evidence.Members{Count: m.Count, Runs: m.Runs, Counted: wantsMessages}
		r.Memberships = append(r.Memberships, evidence.Membership{Comm: m.Comm, CommRank: m.CommRank, History: history})
	}
	for _, f := range report.Flows {
		if counted[f.Comm] {
			f.Bucket = int32(f.Tag % evidence.Buckets)
			one := evidence.Tally{Count: 1, Sum: f.Tag, Squares: f.Tag * f.Tag}
			r.Flows = append(r.Flows, evidence.Flow{Channel: f.Channel, Tally: one})
		}
	}
	return r
}
