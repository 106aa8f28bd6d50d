// Package diagnose turns evidence into a verdict. It is pure.
//
// A proof is the greatest set of ranks of which none can go on unless another
// of the set does first. Whatever is not known is taken to let a rank go on, so
// a lack of evidence can lose a proof but never make one. The agents judge what
// holds for one rank, and give it a Doubt. This package judges what depends on
// several: the matching of messages, the numbers of collectives and the network.
// docs/proof.md lists the premises.
package diagnose

import (
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A Verdict is what is the matter with a job.
type Verdict string

// The verdicts.
const (
	Running   Verdict = "running"
	Mismatch  Verdict = "mismatch"
	Deadlock  Verdict = "deadlock"
	Straggler Verdict = "straggler"
	Transport Verdict = "transport"
	Startup   Verdict = "startup"
	Unknown   Verdict = "unknown"
)

// A Diagnosis is a verdict, with all that a report says about it.
type Diagnosis struct {
	Verdict  Verdict   `json:"verdict"`
	Proven   bool      `json:"proven"` // the ranks that are blocked can never advance
	Culprits idset.Set `json:"culprits"`
	Groups   []Group   `json:"groups"` // the culprits' first

	Summary  string   `json:"summary"`            // the verdict in a sentence
	Findings []string `json:"findings,omitempty"` // what bears it out
	Advice   []string `json:"advice,omitempty"`
	Warnings []string `json:"warnings,omitempty"` // faults of the program's that have not stopped it
	Notes    []string `json:"notes,omitempty"`    // about hosts, and evidence that is lacking
	Library  string   `json:"library,omitempty"`

	Cycle []int `json:"cycle,omitempty"` // culprits of which each waits for the next

	Provable bool               `json:"-"` // it is proven, or will be if the stacks that have not been taken agree
	Still    time.Duration      `json:"-"` // for so long no rank has made progress
	TooSoon  bool               `json:"-"` // ranks wait, but have not been watched for long enough to tell why
	Evidence *evidence.Snapshot `json:"evidence"`
}

// A Group is ranks that are at the same place, and alike in blame.
type Group struct {
	Ranks    idset.Set `json:"ranks"`
	Call     string    `json:"call"` // empty outside MPI
	File     string    `json:"file"`
	Line     int       `json:"line"`
	Function string    `json:"function,omitempty"`
	Module   string    `json:"module,omitempty"` // with Offset, where there is no line
	Offset   uint64    `json:"offset,omitempty"`
	Role     Role      `json:"role"`
	Doing    string    `json:"doing"` // a phrase such as "in MPI_Recv" or "computing"
	Detail   string    `json:"detail,omitempty"`
	WaitsFor idset.Set `json:"waits_for,omitempty"`
	Recent   []string  `json:"recent,omitempty"` // the first rank's calls, the latest last
	Hosts    []string  `json:"-"`
}

// A Role is a rank's part in a verdict.
type Role string

// The roles.
const (
	Culprit   Role = "culprit"
	Waiting   Role = "waiting"
	Bystander Role = "other"
)

// A study is the work on one Snapshot.
type study struct {
	*world
	*waits
	Diagnosis
	mismatch *mismatch // that which the verdict is about
	stuck    []bool    // by node, for a deadlock or a mismatch
}

// Of returns the Diagnosis of a Snapshot that has passed its Check.
func Of(snapshot *evidence.Snapshot) *Diagnosis {
	w := newWorld(snapshot)
	s := &study{world: w, waits: findWaits(w), Diagnosis: Diagnosis{Evidence: snapshot, Still: w.still()}}
	s.judge()
	s.group()
	s.explain()
	return &s.Diagnosis
}

func (s *study) judge() {
	switch {
	case s.judgeStuck(s.doubted):
		s.Proven, s.Provable = true, true
	case s.some(rank.unchecked) && s.judgeStuck(func(n int32) bool { return s.doubted(n) && !s.ranks[n].unchecked() }):
		s.Provable = true
	case s.some(func(r rank) bool { return r.Moving }):
		s.Verdict, s.TooSoon = Running, s.some(rank.waits)
	case s.judgeMismatch(), s.judgeStuck(func(int32) bool { return false }), s.judgeStartup(), s.judgeStragglers(), s.judgeTransport():
	case s.some(rank.waits) || s.silent() != nil:
		s.Verdict = Unknown
	default:
		s.Verdict = Running
	}
}

// doubted reports whether a rank may go on although it seems to be blocked. One that has been still
// for less time than the survey took may not have been in its state when the first host was looked at.
func (s *study) doubted(n int32) bool {
	r := s.ranks[n]
	return r.Doubt != "" || r.Still < s.Took || r.Network == evidence.NetworkBusy || s.mayBeSlow[n]
}

// judgeStuck looks for ranks that wait on each other, given those that may go on by themselves.
func (s *study) judgeStuck(mayGoOn func(rank int32) bool) bool {
	stuck := s.graph.stuck(func(node int32) bool { return s.isRank(node) && mayGoOn(node) })
	blocked := s.nodesWhere(func(n int32, r rank) bool { return stuck[n] && !r.finished() })
	if len(blocked) == 0 {
		return false
	}
	s.stuck = stuck
	for _, n := range blocked {
		if m := s.behind[n]; m != nil {
			s.blameMinority(m)
			return true
		}
	}
	var circling, finished idset.Builder
	for _, sink := range s.graph.sinks(blocked, stuck) {
		for _, n := range sink {
			switch {
			case !s.isRank(n):
			case s.ranks[n].finished():
				finished.Add(int(n))
			default:
				circling.Add(int(n))
			}
		}
	}
	if s.Verdict, s.Culprits = Deadlock, circling.Set(); s.Culprits == nil {
		s.Culprits = finished.Set()
	} else {
		s.Cycle = s.graph.cycle(int32(s.Culprits[0].Lo), stuck, s.isRank)
	}
	return true
}

func (s *study) blameMinority(m *mismatch) {
	s.Verdict, s.Culprits, s.mismatch = Mismatch, m.minority(), m
}

// judgeMismatch takes ranks that are held at a mismatch, where a rank that is still to come might free them.
func (s *study) judgeMismatch() bool {
	for n, r := range s.ranks {
		if m := s.behind[int32(n)]; m != nil && (s.state[n] == matched || r.isAt(m)) {
			s.blameMinority(m)
			return true
		}
	}
	return false
}

func (s *study) judgeStartup() bool {
	if !s.some(func(r rank) bool { return r.Stage == evidence.InInit }) || s.some(func(r rank) bool { return r.Stage == evidence.InInit && r.halted() }) {
		return false
	}
	s.Verdict, s.Culprits = Startup, s.where(func(_ int32, r rank) bool {
		return r.Stage == evidence.BeforeInit || !r.Recorded && r.Stage == evidence.Running && !r.waits()
	})
	return true
}

func (s *study) judgeStragglers() bool {
	awaited := s.graph.reach(s.nodesWhere(func(_ int32, r rank) bool { return r.waits() }), blames|guesses|hints)
	s.Culprits = s.where(func(n int32, r rank) bool { return r.halted() || s.state[n] == inFile || awaited[n] && r.busy() })
	switch {
	case s.Culprits == nil:
		return false
	case s.Still < evidence.BlockedAfter && !s.some(rank.halted): // stacks alone have shown it
		s.Verdict, s.Culprits, s.TooSoon = Running, nil, true
	default:
		s.Verdict = Straggler
	}
	return true
}

func (s *study) judgeTransport() bool {
	if s.silent() != nil || len(s.Hosts) == 1 && s.some(rank.waitsWithCounts) { // those are likelier causes
		return false
	}
	var ends idset.Builder
	for _, n := range s.nodesWhere(func(n int32, _ rank) bool { return s.state[n] == matched }) {
		ends.Add(int(n))
		for _, other := range s.otherEnds[n] {
			ends.Add(int(other))
		}
	}
	if s.Culprits = ends.Set(); !s.some(func(r rank) bool { return !r.finished() }) {
		s.Culprits = s.where(func(_ int32, r rank) bool { return r.Stage == evidence.InFinalize })
	}
	s.Verdict = Transport
	return s.Culprits != nil
}
