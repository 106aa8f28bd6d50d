package memory

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

const gibibyte = 1 << 30

// firstWarning samples a job whose use of memory is a share of its limit, until that is reached or the time is up.
func firstWarning(length time.Duration, shareAt func(time.Duration) float64) (at, left time.Duration, warns bool) {
	var f forecast
	for ; at < length && shareAt(at) < 1; at += max(time.Second/2, length/5000) {
		if left, warns = f.add(time.Unix(1, 0).Add(at), int64(shareAt(at)*gibibyte), gibibyte); warns {
			break
		}
	}
	return at, left, warns
}

func TestLeakIsForetoldAtAnyRate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lifetime := time.Duration(rapid.IntRange(10, 7*24*3600).Draw(t, "seconds until the limit")) * time.Second
		start := rapid.Float64Range(0, 0.8).Draw(t, "share at the start")
		at, left, warns := firstWarning(lifetime, func(at time.Duration) float64 {
			return start + (1-start)*float64(at)/float64(lifetime)
		})
		if truth := lifetime - at; !warns || left < truth/2 || left > 2*truth {
			t.Fatalf("with %v to go, it warns (%v) that %v are left", truth, warns, left)
		}
	})
}

func TestJobThatFillsItsMemoryAtTheStartDrawsNoWarning(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		share, setup := rapid.Float64Range(0, 0.99).Draw(t, "share"), time.Second
		if share < warnAtShare { // A slow climb to beyond that cannot be told from a leak.
			setup *= time.Duration(rapid.IntRange(1, 600).Draw(t, "seconds of setup"))
		}
		at, _, warns := firstWarning(time.Hour, func(at time.Duration) float64 {
			return share * min(1, float64(at)/float64(setup))
		})
		if warns {
			t.Fatalf("it warns after %v", at)
		}
	})
}

func TestMemoryThatIsTakenForEachStepDrawsNoWarning(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		step := time.Duration(rapid.IntRange(1, 900).Draw(t, "seconds of a step")) * time.Second
		at, _, warns := firstWarning(2*time.Hour, func(at time.Duration) float64 {
			return 0.5 + 0.45*float64(at/step%2)
		})
		if warns {
			t.Fatalf("it warns after %v", at)
		}
	})
}

func TestSteadyClimbToAnEarlierPeakDrawsNoWarning(t *testing.T) {
	var f forecast
	now := time.Unix(1, 0)
	f.add(now, gibibyte*95/100, gibibyte)
	for percent := int64(10); percent <= 95; percent++ {
		now = now.Add(time.Second)
		if _, warns := f.add(now, gibibyte*percent/100, gibibyte); warns {
			t.Fatalf("it warns at %d%%", percent)
		}
	}
}
