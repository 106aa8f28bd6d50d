package timeuse

import (
	"math"
	"slices"

	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file puts the hosts' bins on one axis of time.

// timeline returns nil if nothing was seen.
func (j *job) timeline() *profile.Timeline {
	const maxRows = 128
	axis := commonSeries(j.hosts, func(h *profile.Samples) profile.Series { return h.Bins })
	if axis.Count == 0 || len(j.ranks) == 0 {
		return nil
	}
	t := &profile.Timeline{
		PeriodSeconds: round(float64(axis.Step) * profile.Tick.Seconds()),
		TotalBytes:    make([]int64, axis.Count), LargestBytes: make([]int64, axis.Count),
	}
	j.addMemory(t, axis)

	all, most := make(means, axis.Count), make([]float64, axis.Count)
	own, perRow := make(means, axis.Count), (len(j.ranks)+maxRows-1)/maxRows
	for first := 0; first < len(j.ranks); first += perRow {
		var indexes []int32
		row := make(means, axis.Count)
		for i := first; i < min(first+perRow, len(j.ranks)); i++ {
			indexes = append(indexes, int32(i))
			j.ranks[i].resample(own, axis)
			for period, m := range own {
				if m.count > 0 {
					row[period].add(m.value())
					all[period].add(m.value())
					most[period] = max(most[period], m.value())
				}
			}
		}
		t.Rows = append(t.Rows, profile.Row{Ranks: j.numbersOf(indexes), Outside: row.rounded()})
	}
	for period, m := range all {
		balance := -1.0
		if most[period] > 0 {
			balance = round(m.value() / most[period])
		}
		t.LoadBalance = append(t.LoadBalance, balance)
	}
	trim(t)
	return t
}

// periodOf returns the period of an axis in which one of a host's bins lies.
func periodOf(h *profile.Samples, bin int, axis profile.Series) int {
	return min(int((h.Bins.First+int64(bin)*h.Bins.Step-axis.First)/axis.Step), axis.Count-1)
}

func (j *job) addMemory(t *profile.Timeline, axis profile.Series) {
	for _, h := range j.hosts {
		totals := make([]int64, axis.Count)
		for bin, m := range h.Memory {
			period := periodOf(h, bin, axis)
			totals[period], t.LargestBytes[period] = max(totals[period], m.Total), max(t.LargestBytes[period],
				m.Largest)
		}
		for period, total := range totals {
			t.TotalBytes[period] += total
		}
	}
}

func (r rank) resample(into means, axis profile.Series) {
	clear(into)
	for bin, percent := range r.Outside {
		if percent != profile.NoSample {
			into[periodOf(r.host, bin, axis)].add(float64(percent))
		}
	}
}

// trim drops the periods before and after the span.
func trim(t *profile.Timeline) {
	isUsed := func(period int) bool {
		if slices.Max(t.LoadBalance) < 0 {
			return t.TotalBytes[period] > 0
		}
		return slices.ContainsFunc(t.Rows, func(r profile.Row) bool { return r.Outside[period] >= 0 })
	}
	from, to := 0, len(t.LoadBalance)
	for from < to && !isUsed(from) {
		from++
	}
	for from < to && !isUsed(to-1) {
		to--
	}
	t.LoadBalance, t.TotalBytes, t.LargestBytes = t.LoadBalance[from:to], t.TotalBytes[from:to], t.LargestBytes[from:to]
	for i := range t.Rows {
		t.Rows[i].Outside = t.Rows[i].Outside[from:to]
	}
}

type runningMean struct{ sum, count float64 }

func (m *runningMean) add(x float64) { m.sum, m.count = m.sum+x, m.count+1 }

func (m runningMean) value() float64 { return m.sum / m.count }

type means []runningMean

// rounded has -1 for a mean of nothing.
func (ms means) rounded() []int {
	values := slices.Repeat([]int{-1}, len(ms))
	for i, m := range ms {
		if m.count > 0 {
			values[i] = int(math.Round(m.value()))
		}
	}
	return values
}
