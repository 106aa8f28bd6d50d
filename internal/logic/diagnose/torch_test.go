package diagnose

import (
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

func TestGlooOverrunIsAMismatch(t *testing.T) {
	d := afterFailure(printed(evidence.CppException, "gloo::EnforceNotMet: op.preamble.length <= op.nbytes. 9 vs 8", 0))
	if got := closingOf(d); !strings.Contains(got, "tensors of different sizes") {
		t.Errorf("got %q", got)
	}
}

func TestLostPeerYieldsToARankThatHasRaised(t *testing.T) {
	const lost = "RuntimeError: [gloo/pair.cc:598] Connection closed by peer"
	for _, c := range []struct {
		first, seen string
		culprits    string
	}{{lost, "ValueError: bad", "1"}, {lost, lost, "0"}, {"KeyError: 1", "ValueError: bad", "0"}} {
		s := snapshotOf(at(evidence.Exited), busy(evidence.Sleeping).with(func(r *rank) { r.Exception = c.seen }))
		f := printed(evidence.PythonException, c.first, 1)
		f.Ranks, f.Hosts, f.HasLostPeer = idset.Of(0), []string{"n0"}, c.first == lost
		s.End = &evidence.End{Kind: evidence.RankFailed, Failures: []evidence.Failure{f}}
		if d := Of(s); d.Culprits.String() != c.culprits {
			t.Errorf("%q beside %q: got %s", c.first, c.seen, d.Summary)
		}
	}
}
