package report

import (
	"fmt"
	"testing"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

func TestEvidenceIsCutToFitAndStillOpens(t *testing.T) {
	whole := &evidence.Snapshot{Size: 1000, End: &evidence.End{Kind: evidence.Interrupted, Status: 130}}
	for n := range whole.Size {
		rank := evidence.Rank{Number: n, State: evidence.State{Stage: evidence.Running}}
		whole.Hosts = append(whole.Hosts, evidence.Merge(fmt.Sprint("n", n), []evidence.Rank{rank}))
	}
	for limit, isWhole := range map[int]bool{1 << 20: true, 10000: false, 400: false} {
		text := EvidenceJSON(whole, limit)
		s, err := ReadEvidence(text)
		if err != nil {
			t.Fatalf("with %d bytes: %v", limit, err)
		}
		if len(text) > limit || s.End.Status != 130 || (len(s.Hosts) == whole.Size) != isWhole ||
			(s.Gaps == nil) != isWhole {
			t.Errorf("with %d bytes: got %d, %d hosts and the gaps %v", limit, len(text), len(s.Hosts), s.Gaps)
		}
	}
}

func TestNamesOfReports(t *testing.T) {
	if got := ExpandName("a-%j-%%j-%x-100%", "47"); got != "a-47-%j-%x-100%" {
		t.Errorf("got %q", got)
	}
}
