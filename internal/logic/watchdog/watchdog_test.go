package watchdog

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A fakeJob has the verdict that the test gives it, and logs what its watchdog does.
type fakeJob struct {
	watchdog *Watchdog
	log      []string

	verdict          diagnose.Verdict
	still            time.Duration
	warnings         []string
	inMismatchedCall bool
	raised           *evidence.Failure
	stacksRefute     bool // the stacks disagree with a deadlock that the records show
}

func newJob(policy Policy) *fakeJob {
	j := &fakeJob{}
	j.watchdog = New(policy, j)
	return j
}

// healthyJob has run for an hour, and counts as stalled after five minutes.
func healthyJob(killOn KillOn) *fakeJob {
	j := newJob(Policy{StallAfter: 5 * time.Minute, KillOn: killOn})
	j.spend(time.Hour, diagnose.Running)
	return j
}

func (j *fakeJob) LookOnce(stacks evidence.Stacks) *diagnose.Diagnosis {
	withStacks := stacks > evidence.OnlyPlaces
	if withStacks {
		j.log = append(j.log, "takes stacks")
	}
	return &diagnose.Diagnosis{
		Verdict:  j.verdict,
		Provable: j.verdict == diagnose.Deadlock,
		Proven:   j.verdict == diagnose.Deadlock && withStacks && !j.stacksRefute,
		Likely:   j.verdict == diagnose.Mismatch,
		Culprits: idset.Of(1),
		Groups:   []diagnose.Group{{}},
		Warnings: j.warnings,
		Survived: !j.inMismatchedCall,
		Still:    j.still,
		Raised:   j.raised,
		Evidence: &evidence.Snapshot{},
	}
}

func (j *fakeJob) Report(d *diagnose.Diagnosis, brief bool) {
	line := fmt.Sprintf("reports a %s after %v", d.Verdict, d.Still)
	if brief {
		line += ", briefly"
	}
	j.log = append(j.log, line)
}

func (j *fakeJob) Fail(*diagnose.Diagnosis) { j.log = append(j.log, "fails the job") }

func (j *fakeJob) Say(text string)    { j.log = append(j.log, "prints: "+text) }
func (j *fakeJob) Kill(reason string) { j.log = append(j.log, "kills: "+reason) }

// spend lets time pass while the job has one verdict.
func (j *fakeJob) spend(length time.Duration, verdict diagnose.Verdict) {
	j.verdict = verdict
	j.still = 0
	for range length / TickEvery {
		if verdict != diagnose.Running {
			j.still += TickEvery
		}
		j.watchdog.Tick(Signs{
			Moving:  verdict == diagnose.Running,
			Blocked: verdict == diagnose.Deadlock && j.still == evidence.BlockedAfter,
		})
	}
}

func (j *fakeJob) expectLog(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(j.log, want) {
		t.Errorf("the watchdog:\n%s\nwant:\n%s", strings.Join(j.log, "\n"), strings.Join(want, "\n"))
	}
}

func TestHealthyJobIsLeftAlone(t *testing.T) {
	healthyJob(Stall).expectLog(t)
}

func TestProofIsReportedOnce(t *testing.T) {
	j := healthyJob(Never)
	j.spend(time.Hour, diagnose.Deadlock)
	j.expectLog(t,
		"takes stacks",
		"reports a deadlock after 2s",
		"prints: the job is left running, and will never finish; --kill-on deadlock would end such a job")
}

func TestAnyProofEndsAStrictJob(t *testing.T) {
	j := newJob(Policy{IsStrict: true})
	j.spend(time.Minute, diagnose.Deadlock)
	j.expectLog(t, "takes stacks", "reports a deadlock after 2s",
		"kills: ended the job over that deadlock, as --strict asks")
}

func TestProofKillsIfAsked(t *testing.T) {
	j := healthyJob(Deadlock)
	j.spend(time.Minute, diagnose.Deadlock)
	j.expectLog(t,
		"takes stacks",
		"reports a deadlock after 2s",
		"kills: ended the job over that deadlock, as --kill-on deadlock asks")
}

func TestStacksCanRefuteAProof(t *testing.T) {
	j := healthyJob(Deadlock)
	j.stacksRefute = true
	j.spend(time.Minute, diagnose.Deadlock)
	j.log = slices.Compact(j.log) // it takes stacks again and again
	j.expectLog(t, "takes stacks")
}

func TestLikelyDeadlockIsReportedEarlyButEndsNothing(t *testing.T) {
	for _, killOn := range []KillOn{Never, Deadlock, Stall} {
		j := healthyJob(killOn)
		j.spend(29*time.Second, diagnose.Mismatch)
		j.spend(time.Minute, diagnose.Running)
		j.expectLog(t)
		j.spend(4*time.Minute, diagnose.Mismatch)
		j.spend(time.Second, diagnose.Running)
		j.expectLog(t, "takes stacks", "reports a mismatch after 30s",
			"prints: the job has resumed, after a stall of 4 min")
	}
}

func TestLikelyDeadlockBecomesAStall(t *testing.T) {
	j := healthyJob(Stall)
	j.spend(6*time.Minute, diagnose.Mismatch)
	j.expectLog(t, "takes stacks", "reports a mismatch after 30s", "takes stacks",
		"reports a mismatch after 5m0s, briefly", "kills: ended the job over that stall, as --kill-on stall asks")
}

func TestNothingLikelyIsReportedIfStallsAreNot(t *testing.T) {
	j := newJob(Policy{})
	j.spend(time.Hour, diagnose.Mismatch)
	j.expectLog(t)
}

func TestNoWarningWhileTheMismatchedCallMayStillFail(t *testing.T) {
	j := healthyJob(Never)
	j.warnings, j.inMismatchedCall = []string{"Calls differ."}, true
	j.spend(time.Hour, diagnose.Running)
	j.expectLog(t)
	j.inMismatchedCall = false
	j.spend(time.Hour, diagnose.Running)
	j.expectLog(t, "prints: WARNING: Calls differ.\nThe job still advances, so it goes on.")
}

func TestShortStallIsNotReported(t *testing.T) {
	j := healthyJob(Stall)
	j.spend(4*time.Minute, diagnose.Straggler)
	j.spend(time.Minute, diagnose.Running)
	j.expectLog(t)
}

func TestStallIsReportedOnceAndSoIsItsEnd(t *testing.T) {
	j := healthyJob(Deadlock)
	j.spend(time.Hour, diagnose.Straggler)
	j.spend(time.Minute, diagnose.Running)
	j.expectLog(t,
		"takes stacks",
		"reports a straggler after 5m0s",
		"prints: the job has resumed, after a stall of 60 min")
}

func TestStallKillsIfAsked(t *testing.T) {
	j := healthyJob(Stall)
	j.spend(6*time.Minute, diagnose.Straggler)
	j.expectLog(t,
		"takes stacks",
		"reports a straggler after 5m0s",
		"kills: ended the job over that stall, as --kill-on stall asks")
}

func TestNoStallIsReportedWithoutALimit(t *testing.T) {
	j := newJob(Policy{StallAfter: 0, KillOn: Stall})
	j.spend(time.Hour, diagnose.Straggler)
	j.expectLog(t)
}

func TestRepeatedStallIsReportedBriefly(t *testing.T) {
	j := healthyJob(Never)
	j.spend(6*time.Minute, diagnose.Straggler)
	j.spend(time.Minute, diagnose.Running)
	j.spend(6*time.Minute, diagnose.Straggler)
	j.expectLog(t,
		"takes stacks",
		"reports a straggler after 5m0s",
		"prints: the job has resumed, after a stall of 6 min",
		"takes stacks",
		"reports a straggler after 5m0s, briefly")
}

func TestMismatchThatTheJobSurvivesIsWarnedOfOnce(t *testing.T) {
	j := healthyJob(Stall)
	j.warnings = []string{"Ranks have made different calls."}
	j.spend(time.Hour, diagnose.Running)
	j.expectLog(t, "prints: WARNING: Ranks have made different calls.\nThe job still advances, so it goes on.")
}

func TestOutputCountsAsProgressOfUnrecordedRanks(t *testing.T) {
	j := newJob(Policy{StallAfter: time.Minute, KillOn: Stall})
	j.verdict = diagnose.Unknown
	for range time.Hour / TickEvery {
		j.watchdog.Tick(Signs{Unrecorded: true, Printed: true})
	}
	j.expectLog(t)
}

func TestWhatAProvenWaitForAnExceptionLeadsTo(t *testing.T) {
	for killOn, want := range map[KillOn]string{
		Default:  "fails the job",
		Never:    "prints: the job is left running, and will never finish; --kill-on deadlock would end such a job",
		Deadlock: "kills: ended the job over that deadlock, as --kill-on deadlock asks",
		Stall:    "kills: ended the job over that deadlock, as --kill-on stall asks",
	} {
		j := healthyJob(killOn)
		j.raised = &evidence.Failure{}
		j.spend(3*time.Second, diagnose.Deadlock)
		j.log = j.log[len(j.log)-1:]
		j.expectLog(t, want)
	}
}

func TestExceptionEndsNothingWithoutAProof(t *testing.T) {
	j := healthyJob(Default)
	j.raised = &evidence.Failure{}
	j.spend(6*time.Minute, diagnose.Straggler)
	j.expectLog(t, "takes stacks", "reports a straggler after 5m0s")
}
