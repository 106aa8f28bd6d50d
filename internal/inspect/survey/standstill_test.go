package survey

import (
	"testing"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

func TestStandstill(t *testing.T) {
	gpu := outsideWait{activity: evidence.OnGPU, tid: 1, mark: 7}
	nextStep := outsideWait{activity: evidence.OnGPU, tid: 1, mark: 8}
	gloo := outsideWait{activity: evidence.InGloo, tid: 1, mark: 7, isAsleep: true}
	lock := outsideWait{activity: evidence.OnLock, tid: 1, isAsleep: true}
	for name, c := range map[string]struct {
		first, second outsideWait
		after         time.Duration
		sleeps        uint64
		cpu           time.Duration
		want          evidence.Standstill
		isMoving      bool
	}{
		"the same call for a moment":      {gpu, gpu, time.Second, 0, 0, evidence.Brief, false},
		"the same call for long":          {gpu, gpu, time.Minute, 500, time.Minute, evidence.Lasting, false},
		"the next step at once":           {gpu, nextStep, time.Second, 0, 0, "", false},
		"another step much later":         {gpu, nextStep, time.Minute, 0, 0, evidence.Brief, false},
		"gloo, never woken":               {gloo, gloo, time.Minute, 0, time.Minute, evidence.Lasting, false},
		"gloo, woken just now":            {gloo, gloo, time.Second, 1, 0, "", true},
		"gloo, woken at some time":        {gloo, gloo, time.Minute, 1, 0, evidence.Brief, false},
		"a lock beside idle threads":      {lock, lock, time.Minute, 0, time.Second / 10, evidence.Lasting, false},
		"a lock beside a thread at work":  {lock, lock, time.Minute, 0, 5 * time.Second, evidence.Brief, false},
		"a lock that is no longer needed": {lock, outsideWait{}, time.Minute, 1, 0, "", false},
	} {
		var s standstill
		began := time.Now()
		now := began.Add(c.after)
		s.note(c.first, began)
		s.noteCounts(c.sleeps, work{cpu: c.cpu}, now)
		s.note(c.second, now)
		var a assessment
		a.judgeStandstill(s, now)
		if a.Standstill != c.want || a.Moving != c.isMoving {
			t.Errorf("%s: the standstill is %q, and moving is %v", name, a.Standstill, a.Moving)
		}
	}
}
