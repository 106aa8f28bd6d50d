package core

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestDistanceIsFarAfterAFewSlowMeasurements(t *testing.T) {
	const quick, slow = 60 * time.Nanosecond, 150 * time.Nanosecond
	var d distance
	for i, c := range []struct {
		took  time.Duration
		times int
		isFar bool
	}{{quick, 0, true}, {quick, 13, true}, {quick, 3, false}, {slow, 2, false}, {slow, 1, true}, {quick, 14, false}} {
		for range c.times {
			d.note(c.took)
		}
		if d.isFar() != c.isFar {
			t.Errorf("after step %d, the measurements are %016b", i, d)
		}
	}
}

func TestOnlyAWordThatHasChangedIsAMeasurement(t *testing.T) {
	var word atomic.Uint64
	word.Store(7)
	d := distance(1)
	if value := d.load(&word, 7); value != 7 || d != 1 {
		t.Errorf("an unchanged word reads as %d, and leaves %016b", value, d)
	}
	if value := d.load(&word, 6); value != 7 || d>>1 != 1 {
		t.Errorf("a changed word reads as %d, and leaves %016b", value, d)
	}
}
