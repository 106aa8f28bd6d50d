package fleetstate

import (
	"testing"
	"time"
)

func TestSuspendedTime(t *testing.T) {
	// Each character is a second: a tick of a running job, a tick of a suspended one, or no tick.
	for seconds, want := range map[string]struct {
		delay  time.Duration
		silent bool
	}{
		"rrrr":      {0, false},
		"r.r.r":     {0, false},
		"rr.....r":  {5 * time.Second, false},
		"rr......":  {5 * time.Second, false},
		"rsssr":     {3 * time.Second, true},
		"rsssrrrrr": {3 * time.Second, false},
		"rsss":      {2 * time.Second, true},
	} {
		var s suspension
		now := time.Unix(1, 0)
		for _, second := range seconds {
			now = now.Add(time.Second)
			if second != '.' {
				s.tick(now, second == 's')
			}
		}
		if delay := s.spend(now); delay != want.delay || s.explainsSilence(now) != want.silent || s.spend(now) != 0 {
			t.Errorf("%s: the limit is put off by %v; silence is explained: %v", seconds, delay,
				s.explainsSilence(now))
		}
	}
}
