package watchdog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A scene is a job whose verdict the test sets. It logs what the watchdog does.
type scene struct {
	*Watchdog
	verdict         diagnose.Verdict
	proven, refuted bool
	still           time.Duration
	log             []string
}

func newScene(policy Policy) *scene {
	s := &scene{}
	s.Watchdog = New(policy, s)
	return s
}

func (s *scene) LookOnce(stacks evidence.Stacks) *diagnose.Diagnosis {
	if stacks != evidence.NoStacks {
		s.log = append(s.log, "stacks")
	}
	return &diagnose.Diagnosis{Verdict: s.verdict, Provable: s.proven, Proven: s.proven && stacks != evidence.NoStacks && !s.refuted, Culprits: idset.Of(1),
		Still: s.still, Groups: []diagnose.Group{{}}, Evidence: &evidence.Snapshot{}}
}

func (s *scene) Report(_ *diagnose.Diagnosis, brief bool) {
	s.log = append(s.log, fmt.Sprint(map[bool]string{true: "line", false: "report"}[brief], "@", s.still))
}

func (s *scene) Say(text string) { s.log = append(s.log, strings.Fields(text)[3]) }
func (s *scene) Kill(string)     { s.log = append(s.log, "kill") }

func (s *scene) spend(length time.Duration, verdict diagnose.Verdict) *scene {
	s.verdict, s.proven, s.still = verdict, verdict == diagnose.Deadlock, 0
	for range length / TickEvery {
		if verdict != diagnose.Running {
			s.still += TickEvery
		}
		s.Tick(Signs{Moving: verdict == diagnose.Running, Blocked: s.still == evidence.BlockedAfter && s.proven})
	}
	return s
}

func TestWhatTheWatchdogDoes(t *testing.T) {
	healthy := func(killOn KillOn) *scene {
		return newScene(Policy{5 * time.Minute, killOn}).spend(time.Hour, diagnose.Running)
	}
	for name, c := range map[string]struct {
		*scene
		want string
	}{
		"a healthy job is never sampled": {healthy(Stall), ""},
		"a proof":                        {healthy(Never).spend(time.Hour, diagnose.Deadlock), "stacks report@2s left"},
		"a proof that kills":             {healthy(Deadlock).spend(time.Minute, diagnose.Deadlock), "stacks report@2s kill"},
		"a short stall":                  {healthy(Stall).spend(4*time.Minute, diagnose.Straggler).spend(time.Minute, diagnose.Running), ""},
		"a stall":                        {healthy(Deadlock).spend(time.Hour, diagnose.Straggler).spend(time.Minute, diagnose.Running), "stacks report@5m0s resumed,"},
		"a stall that kills":             {healthy(Stall).spend(6*time.Minute, diagnose.Transport), "stacks report@5m0s kill"},
		"no limit":                       {newScene(Policy{0, Stall}).spend(time.Hour, diagnose.Straggler), ""},
		"the same stall again": {healthy(Never).spend(6*time.Minute, diagnose.Straggler).spend(time.Minute, diagnose.Running).spend(6*time.Minute, diagnose.Straggler),
			"stacks report@5m0s resumed, stacks line@5m0s"},
	} {
		if got := strings.Join(c.log, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestStacksCanRefuteAProof(t *testing.T) {
	s := newScene(Policy{time.Hour, Deadlock})
	s.refuted = true
	if got := strings.Join(s.spend(time.Minute, diagnose.Deadlock).log, ""); got == "" || strings.ReplaceAll(got, "stacks", "") != "" {
		t.Errorf("got %q", s.log)
	}
}
