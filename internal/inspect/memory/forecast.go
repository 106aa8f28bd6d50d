package memory

import "time"

// This file tells whether memory will soon run out. It reads no file and no clock.
//
// A job that takes most of its memory at the start, and keeps to that, must draw no warning. So it is not enough that
// little is left: the use must also have grown at a steady rate, which would soon take the rest. A leak may take
// seconds or days, so the growth is measured over periods of several lengths. A job that climbs again to a peak
// which it has survived before draws no warning either.

const (
	periods     = 4    // the growth must have been steady for so many
	warnAtShare = 0.85 // of the limit
)

// A trend is the use of memory at the ends of the latest periods of one length.
type trend struct {
	period time.Duration
	at     time.Time // of the latest entry
	used   []int64   // the oldest first
}

// A forecast follows the use of memory. Its zero value is ready for use.
type forecast struct {
	trends   []trend
	highest  int64
	survived int64 // the highest use from which the job has come down again
}

// add takes a sample. If memory will soon run out, it returns how soon, and true.
func (f *forecast) add(now time.Time, used, limit int64) (left time.Duration, isSoon bool) {
	if f.trends == nil {
		for period := time.Second; period < 3*time.Hour; period *= 4 {
			f.trends = append(f.trends, trend{period: period})
		}
	}
	f.highest = max(f.highest, used)
	if used < f.highest-limit/10 {
		f.survived = f.highest
	}
	isNew := used > f.survived+limit/100
	for i := range f.trends {
		t := &f.trends[i]
		// The samples come a little early or late, and one that is almost due must not be put off for long.
		if now.Sub(t.at) >= t.period-t.period/10 {
			t.at = now
			t.used = append(t.used[max(0, len(t.used)-periods):], used)
		}
		rate := t.steadyGrowth()
		isStillGrowing := used-t.used[len(t.used)-1] >= int64(float64(rate)*float64(now.Sub(t.at))/float64(t.period))/2
		isNear := float64(used) >= warnAtShare*float64(limit) && limit-used <= periods*rate
		if rate > 0 && isStillGrowing && isNew && isNear && !isSoon {
			left, isSoon = time.Duration(float64(t.period)*float64(max(0, limit-used))/float64(rate)), true
		}
	}
	return left, isSoon
}

// steadyGrowth returns the mean growth in a period, or 0 if some period has had less than half of that.
func (t trend) steadyGrowth() int64 {
	if len(t.used) <= periods {
		return 0
	}
	mean := (t.used[periods] - t.used[0]) / periods
	for i := range periods {
		if t.used[i+1]-t.used[i] < mean/2 {
			return 0
		}
	}
	return max(0, mean)
}
