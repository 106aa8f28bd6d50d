package diagnose

import (
	"strings"
	"testing"
	"time"

	ev "github.com/rankrun/rankrun/internal/model/evidence"
)

// waiting returns ranks that have each begun one statement. The zero statement is a rank that computes.
func waiting(statements ...statement) []ev.Rank {
	var programs [][]statement
	for _, s := range statements {
		programs = append(programs, []statement{s})
	}
	m := newMachine(programs...)
	for n, s := range statements {
		if s.kind != "" {
			m = m.steps(n)[0]
		}
	}
	return m.ranks()
}

func from(peer int) statement { return statement{ev.Receive, peer, 0} }

func TestVerdicts(t *testing.T) {
	barrier, computes := statement{kind: ev.OfAll}, statement{}
	pair, three := []statement{from(1), from(0)}, []statement{barrier, barrier, barrier}
	for name, c := range map[string]struct {
		statements []statement
		change     func([]ev.Rank)
		want, says string
	}{
		"a queue behind a cycle": {[]statement{from(1), from(2), from(1), barrier}, nil, "deadlock proven 1-2", "wait for each other"},
		"two cycles":             {[]statement{from(1), from(0), from(3), from(2), from(0)}, nil, "deadlock proven 0-3", ""},
		"a cycle beside work":    {[]statement{from(1), from(0), computes}, nil, "deadlock proven 0-1", "Part of the job"},
		"a wildcard":             {[]statement{from(ev.Any), from(0), computes}, nil, "straggler 2", "computing"},
		"a wrong tag":            {[]statement{{ev.Synchronous, 1, 5}, {ev.Receive, 0, 6}}, nil, "deadlock proven 0-1", "with tag 5"},
		"a posted pair":          {[]statement{{ev.Synchronous, 1, 0}, from(0), barrier}, nil, "transport 0-1", "not the program"},
		"a full collective":      {three, nil, "transport 0-2", "same call, root and size"},
		"all compute":            {[]statement{computes, computes}, nil, "running ", "no rank waits"},
		"polls":                  {pair, func(r []ev.Rank) { r[0].Doubt = ev.Polls }, "deadlock 0-1", "might give up"},
		"threads":                {pair, func(r []ev.Rank) { r[1].Doubt = ev.Threads }, "deadlock 0-1", "other threads"},
		"a debugger":             {pair, func(r []ev.Rank) { r[1].Activity = ev.Debugged }, "straggler 1", "quit the debugger"},
		"progress":               {pair, func(r []ev.Rank) { r[1].Moving = true }, "running ", "make progress"},
		"lost counts":            {pair, func(r []ev.Rank) { r[1].Memberships[0].History.Counted = false }, "unknown ", "candidates"},
		"a slow survey":          {pair, func(r []ev.Rank) { r[1].Still = time.Millisecond }, "deadlock 0-1", "Ask again"},
		"an exit":                {pair, func(r []ev.Rank) { r[1].State, r[1].Peers = ev.State{Stage: ev.Exited, Recorded: true}, nil }, "deadlock proven 1", "MPI_Finalize"},
		"another call": {three, func(r []ev.Rank) {
			r[2].Posted[0].Call, r[2].Memberships[0].History.Runs[0].Call = "MPI_Allreduce", "MPI_Allreduce"
		}, "mismatch proven 2", "Rank 2 called MPI_Allreduce"},
		"no stacks":       {pair, func(r []ev.Rank) { r[0].Doubt = ev.Unchecked }, "deadlock 0-1", "stack looked at"},
		"a stale record":  {pair, func(r []ev.Rank) { r[0].Doubt = ev.Unconfirmed }, "deadlock 0-1", "running other code"},
		"bytes that move": {pair, func(r []ev.Rank) { r[0].Network = ev.NetworkBusy }, "deadlock 0-1", "rank 0 has data on its way"},
		"a lost count of collectives": {[]statement{barrier, from(0), computes}, func(r []ev.Rank) {
			r[1].Memberships[0].History.Miscounted = true
		}, "straggler 2", "computing"},
		"a late start": {[]statement{computes, computes}, func(r []ev.Rank) {
			r[0].State, r[1].Stage = ev.State{Stage: ev.InInit, Recorded: true}, ev.BeforeInit
		}, "startup 1", "has not called it"},
	} {
		ranks := waiting(c.statements...)
		if c.change != nil {
			c.change(ranks)
		}
		s := snapshotOf(ranks, 2)
		s.Took = time.Second
		d := Of(s)
		got := string(d.Verdict) + map[bool]string{true: " proven ", false: " "}[d.Proven] + d.Culprits.String()
		if text := d.Summary + strings.Join(append(d.Findings, d.Advice...), " "); got != c.want || !strings.Contains(text, c.says) {
			t.Errorf("%s: got %q, want %q with %q in: %s", name, got, c.want, c.says, text)
		}
	}
}

func TestSendsThatMayBeBuffered(t *testing.T) {
	for name, c := range map[string]struct {
		bytes    int64
		perHost  int
		networks [2]ev.Network
		want     string
	}{
		"on one host":               {1024, 2, [2]ev.Network{}, "deadlock proven"},
		"over an idle network":      {1024, 1, [2]ev.Network{ev.NetworkIdle, ev.NetworkIdle}, "deadlock proven"},
		"over a network that waits": {1024, 1, [2]ev.Network{ev.NetworkIdle, ev.NetworkBusy}, "transport"},
		"over a fabric":             {1024, 1, [2]ev.Network{ev.NetworkIdle, ""}, "deadlock"},
		"too large to buffer":       {1 << 20, 1, [2]ev.Network{}, "deadlock proven"},
		"large, with bytes moving":  {1 << 20, 1, [2]ev.Network{ev.NetworkBusy, ""}, "deadlock"},
	} {
		ranks := waiting(statement{ev.Send, 1, 0}, statement{ev.Send, 0, 0})
		for n := range ranks {
			ranks[n].Posted[0].Bytes, ranks[n].Network = c.bytes, c.networks[n]
		}
		d := Of(snapshotOf(ranks, c.perHost))
		if got := string(d.Verdict) + map[bool]string{true: " proven"}[d.Proven]; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// Ranks 0 and 1 are in a collective with counts, and rank 2 waits for a message from rank 1.
func TestCollectiveOfUnknownSizeMayBeALongTransfer(t *testing.T) {
	for memory, want := range map[int64]bool{100 << 20: true, 1 << 30: false} {
		ranks := waiting(statement{kind: ev.OfAll}, statement{kind: ev.OfAll}, from(1))
		for _, r := range ranks[:2] {
			r.Posted[0].Call, r.Posted[0].Kind, r.Memberships[0].History.Runs[0].Call = "MPI_Scatterv", ev.OfSome, "MPI_Scatterv"
		}
		s := snapshotOf(ranks, 3)
		s.Hosts[0].Memory = memory
		if d := Of(s); d.Proven != want || d.Verdict != Deadlock {
			t.Errorf("after a minute, with %d bytes: %s", memory, d.Summary)
		}
	}
}

// Rank 0 has a wildcard receive open, and waits for rank 1's message. Rank 1 waits for rank 0's answer.
func TestWildcardMayHaveTakenAnUncountedMessage(t *testing.T) {
	for _, counted := range []bool{true, false} {
		m := newMachine([]statement{from(1)}, []statement{{ev.Buffered, 0, 0}, {ev.Receive, 0, 1}}, []statement{})
		ranks := m.steps(0)[0].steps(1)[0].steps(1)[0].steps(1)[0].ranks()
		wildcard := ev.Op{Call: "MPI_Irecv", Kind: ev.Receive, Comm: worldID}
		ranks[0].Posted, ranks[0].Peers = append([]ev.Op{wildcard}, ranks[0].Posted...), []int32{ev.Any, 1}
		ranks[0].Waits[0].Ops = []int{1}
		ranks[2].Stage, ranks[2].Moving, ranks[2].Memberships[0].History.Counted = ev.Running, !counted, counted
		if d := Of(snapshotOf(ranks, 1)); d.Proven != counted {
			t.Errorf("with rank 2 counted %v: %s", counted, d.Summary)
		}
	}
}

func TestStacksAreTakenOnlyIfTheyWouldCompleteAProof(t *testing.T) {
	for doubt, want := range map[ev.Doubt]bool{ev.Unchecked: true, ev.Threads: false} {
		ranks := waiting(from(1), from(0))
		ranks[0].Doubt, ranks[1].Doubt = ev.Unchecked, doubt
		if d := Of(snapshotOf(ranks, 2)); d.Proven || d.Provable != want {
			t.Errorf("%s: proven is %v, and provable %v", doubt, d.Proven, d.Provable)
		}
	}
}

func TestLikeRanksAreMergedBeforeTheyAreSent(t *testing.T) {
	var ring []statement
	for n := range 128 {
		ring = append(ring, from((n+1)%128))
	}
	s := snapshotOf(waiting(ring...), 128)
	if h := s.Hosts[0]; len(h.Groups) != 1 || len(h.Comms[0].Members) != 1 || len(Of(s).Cycle) != 128 {
		t.Errorf("got %d groups and %d kinds of member", len(h.Groups), len(h.Comms[0].Members))
	}
}
