package diagnose

import (
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

func stayingIn(activity evidence.Activity, at int) rank {
	r := busy(activity).through(line("main", at))
	r.Standstill = evidence.Lasting
	return r
}

func (r rank) onFile() rank {
	r.Resource = evidence.Resource{Kind: evidence.File, Name: "/data/x"}
	return r
}

func TestWaitsOutsideMPI(t *testing.T) {
	gloo, gpu, locked := stayingIn(evidence.InGloo, 5), stayingIn(evidence.OnGPU, 5), stayingIn(evidence.OnLock, 5)
	brief := func(r *rank) { r.Standstill = evidence.Brief }
	for name, c := range map[string]struct {
		ranks    []rank
		verdict  Verdict
		culprits string
		tooSoon  bool
	}{
		"all in gloo":             {[]rank{gloo, gloo}, Unknown, "", false},
		"one at another line":     {[]rank{gloo, stayingIn(evidence.InGloo, 9), gloo}, Unknown, "1", false},
		"one in MPI":              {[]rank{gloo, gloo, inBarrier()}, Unknown, "2", false},
		"one computes":            {[]rank{gloo, busy(evidence.Computing)}, Straggler, "1", false},
		"one has just come":       {[]rank{gloo, gloo.with(brief)}, Running, "", true},
		"a GPU beside work":       {[]rank{gpu, busy(evidence.Computing)}, Running, "", false},
		"a GPU that MPI awaits":   {[]rank{inBarrier(), gpu}, Straggler, "1", false},
		"all locked":              {[]rank{locked, locked, at(evidence.Exited)}, Unknown, "2", false},
		"all locked for a moment": {[]rank{locked.with(brief), locked}, Running, "", true},
		"a lock beside sleep":     {[]rank{locked.with(brief), busy(evidence.Sleeping)}, Running, "", false},
	} {
		d := Of(snapshotOf(c.ranks...))
		if d.Verdict != c.verdict || d.Culprits.String() != c.culprits || d.TooSoon != c.tooSoon || d.Proven {
			t.Errorf("%s: got %s of %q, too soon: %v", name, d.Verdict, d.Culprits, d.TooSoon)
		}
	}
}

func TestSpawnedWorlds(t *testing.T) {
	waits, works := inCall("MPI_Recv", 0), busy(evidence.Computing)
	moving := busy(evidence.Computing).with(func(r *rank) { r.Moving = true })
	for name, c := range map[string]struct {
		parents, children []rank
		verdict           Verdict
		blamed            string // among the children
	}{
		"a child computes":             {[]rank{waits}, []rank{waits, busy(evidence.Computing)}, Straggler, "1"},
		"the children make progress":   {[]rank{waits}, []rank{moving, waits}, Running, ""},
		"the children are deadlocked":  {[]rank{moving}, []rank{receiving(1), receiving(0)}, Deadlock, "0-1"},
		"all wait":                     {[]rank{waits}, []rank{waits, waits}, Unknown, ""},
		"nobody waits for the child":   {[]rank{works}, []rank{works}, Running, ""},
		"the parents have a deadlock":  {[]rank{receiving(1), receiving(0)}, []rank{moving}, Deadlock, ""},
		"a parent computes, and waits": {[]rank{waits, busy(evidence.Computing)}, []rank{moving}, Straggler, ""},
	} {
		s, children := snapshotOf(c.parents...), snapshotOf(c.children...)
		children.Number = 2
		s.Spawned = []evidence.Snapshot{*children}
		if err := s.Check(); err != nil {
			t.Fatal(err)
		}
		d, blamed := Of(s), ""
		if g := d.Groups[0]; g.World == 2 && g.Role == Culprit {
			blamed = g.Ranks.String()
		}
		if d.Verdict != c.verdict || blamed != c.blamed || strings.Contains(d.Summary, "spawned") != (blamed != "") {
			t.Errorf("%s: got %q, of the children %q", name, d.Summary, blamed)
		}
	}
}
