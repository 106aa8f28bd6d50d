package survey

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file looks at the ranks' TCP connections: whether bytes are on their way, and whether a transfer advances.

// observeNetwork reads the connections a second time only if some rank that waits has a busy one.
func observeNetwork(ranks []*surveyedRank) {
	const interval, minBytes = 250 * time.Millisecond, 4 << 10 // Heartbeats and log lines are smaller than that.
	ranks = those(ranks, func(r *surveyedRank) bool { return !r.ended && r.Recorded })
	traffic := proc.ReadTraffic(evidence.BlockedAfter / 2)
	before := map[*surveyedRank]uint64{}
	for _, r := range ranks {
		seen := traffic.Of(r.program)
		switch {
		case seen.Busy:
			r.Network = evidence.NetworkBusy
		case seen.Complete:
			r.Network = evidence.NetworkIdle
		}
		before[r] = seen.Received
	}
	mayReceive := func(r *surveyedRank) bool {
		return r.Network == evidence.NetworkBusy && len(r.Waits) > 0 &&
			time.Since(r.watched.lastProgress) >= evidence.BlockedAfter
	}
	if !slices.ContainsFunc(ranks, mayReceive) {
		return
	}
	time.Sleep(interval)
	traffic = proc.ReadTraffic(evidence.BlockedAfter / 2)
	for _, r := range those(ranks, mayReceive) {
		r.Receiving = traffic.Of(r.program).Received >= before[r]+minBytes
	}
}
