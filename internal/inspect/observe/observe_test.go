package observe

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// pairInInit is a job of which rank 0 waits in MPI_Init for rank 1.
func pairInInit() *evidence.Snapshot {
	return snapshotOf(evidence.State{Stage: evidence.InInit}, evidence.State{Stage: evidence.BeforeInit})
}

// pairThatJustWaits is a job of which it is too soon to tell anything: one rank waits, and the other has just moved.
func pairThatJustWaits() *evidence.Snapshot {
	return snapshotOf(
		evidence.State{Stage: evidence.Running, Waits: []evidence.Wait{{Call: "MPI_Recv"}}},
		evidence.State{Stage: evidence.Running, Moving: true})
}

func snapshotOf(first, second evidence.State) *evidence.Snapshot {
	host := evidence.Merge("a", []evidence.Rank{{Number: 0, State: first}, {Number: 1, State: second}})
	return &evidence.Snapshot{Size: 2, Hosts: []evidence.Host{host}}
}

func TestPanicBecomesAnError(t *testing.T) {
	o := Observer{Survey: func(evidence.Scope, evidence.Stacks) *evidence.Snapshot { panic("a bad index") }}
	if _, err := o.Look(evidence.NoStacks); err == nil || !strings.Contains(err.Error(), "a bad index") {
		t.Errorf("got %v", err)
	}
}

func TestInconsistentEvidenceIsRefused(t *testing.T) {
	if _, err := Diagnose(&evidence.Snapshot{Size: -1}); err == nil || !strings.Contains(err.Error(), "inconsistent") {
		t.Errorf("got %v", err)
	}
}

func TestLargeJobIsNeverAskedForAllEvidence(t *testing.T) {
	var scopes []evidence.Scope
	survey := func(scope evidence.Scope, _ evidence.Stacks) *evidence.Snapshot {
		scopes = append(scopes, scope)
		return pairInInit()
	}
	_, err := Observer{Survey: survey, Size: maxRanksInOneSurvey + 1}.LookOnce(evidence.NoStacks)
	if err != nil || len(scopes) != 2 || scopes[0].All || scopes[1].All {
		t.Errorf("got the scopes %+v, and %v", scopes, err)
	}
}

func TestHostsAreCheckedOnlyInALookWithStacks(t *testing.T) {
	o := Observer{
		Survey: func(evidence.Scope, evidence.Stacks) *evidence.Snapshot { return pairInInit() },
		Check:  func(*diagnose.Diagnosis) []string { return []string{"a link is down"} },
	}
	for stacks, want := range map[evidence.Stacks]int{evidence.NoStacks: 0, evidence.AllStacks: 1} {
		if d, err := o.LookOnce(stacks); err != nil || len(d.Evidence.Checks) != want {
			t.Errorf("with stacks %d: got %+v, %v", stacks, d, err)
		}
	}
}

// The first two surveys come too soon, and the third shows the cause.
func TestLookGoesOnWhileItIsTooSoon(t *testing.T) {
	for timeout, want := range map[time.Duration]diagnose.Verdict{
		time.Hour:             diagnose.Startup,
		pauseBetweenLooks + 1: diagnose.Running,
	} {
		synctest.Test(t, func(t *testing.T) {
			answers := []*evidence.Snapshot{pairThatJustWaits(), pairThatJustWaits(), pairInInit()}
			survey := func(evidence.Scope, evidence.Stacks) *evidence.Snapshot {
				next := answers[0]
				answers = answers[1:]
				return next
			}
			d, err := Observer{Survey: survey, Deadline: time.Now().Add(timeout)}.Look(evidence.NoStacks)
			if err != nil || d.Verdict != want {
				t.Errorf("with a timeout of %v: got %+v, %v", timeout, d, err)
			}
		})
	}
}
