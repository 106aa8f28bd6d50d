package memory

import (
	"cmp"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the Watch, which keeps the sizes of the ranks and the kernel's count of kills.

const (
	// killWindow is how long a killed process may take to give back its memory, and to be reported as ended.
	killWindow = 30 * time.Second
	// growthPeriod is the least time over which a rank's growth is measured, once it has run for that long.
	growthPeriod = 30 * time.Second
)

// A Watch follows one host's ranks. It is safe for concurrent use.
type Watch struct {
	mu       sync.Mutex
	source   source
	ranks    map[jobinfo.Proc]*rankSize
	forecast forecast
	warned   bool

	kills     int64     // the kernel's count, when it was last read
	unclaimed int64     // how many of the recent kills have not been matched with a rank
	killedAt  time.Time // when the count was last seen to rise
}

// A rankSize is a rank's latest size, and two earlier ones from which its growth is told.
type rankSize struct {
	pid             int
	bytes           int64
	earlier, recent sizeAt
}

type sizeAt struct {
	bytes int64
	at    time.Time
}

// NewWatch must be called before any rank starts. files is the root of the file system.
func NewWatch(files fs.FS) *Watch {
	s := findSource(files)
	return &Watch{source: s, ranks: map[jobinfo.Proc]*rankSize{}, kills: s.kills()}
}

// Follow adds a rank, or says that another process is its program from now on.
func (w *Watch) Follow(rank jobinfo.Proc, pid int, now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ranks[rank] == nil {
		w.ranks[rank] = &rankSize{earlier: sizeAt{at: now}, recent: sizeAt{at: now}}
	}
	w.ranks[rank].pid = pid
}

// Forget takes a rank that has ended.
func (w *Watch) Forget(rank jobinfo.Proc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.ranks, rank)
}

// A Warning says that memory will soon run out.
type Warning struct {
	evidence.OutOfMemory
	Used int64
	Left time.Duration // until then, at the present rate
}

// Sample returns a Warning at most once.
func (w *Watch) Sample(now time.Time) *Warning {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.countKills(now)
	used := w.source.used()
	left, isSoon := w.forecast.add(now, used, w.source.limit)
	var all int64
	for _, r := range w.ranks {
		if now.Sub(r.recent.at) >= growthPeriod {
			w.measure(r)
			r.earlier, r.recent = r.recent, sizeAt{r.bytes, now}
		} else if isSoon && !w.warned {
			w.measure(r)
		}
		all += r.bytes
	}
	// Other jobs may share the host or the cgroup, and their growth is not this job's business.
	if !isSoon || w.warned || all < used/2 {
		return nil
	}
	w.warned = true
	return &Warning{OutOfMemory: w.describe(now), Used: used, Left: left}
}

func (w *Watch) measure(r *rankSize) { r.bytes = cmp.Or(w.source.resident(r.pid), r.bytes) }

func (w *Watch) countKills(now time.Time) {
	if now.Sub(w.killedAt) > killWindow {
		w.unclaimed = 0
	}
	if kills := w.source.kills(); kills > w.kills {
		w.unclaimed += kills - w.kills
		w.kills, w.killedAt = kills, now
	}
}

// ExplainKill takes a rank that has died of SIGKILL, and the most memory that it has held. It returns nil unless the
// kernel has lately counted a kill that no other rank accounts for.
func (w *Watch) ExplainKill(rank jobinfo.Proc, peak int64, now time.Time) *evidence.OutOfMemory {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.countKills(now)
	if w.unclaimed == 0 {
		return nil
	}
	w.unclaimed--
	for name, r := range w.ranks {
		if name == rank {
			r.bytes = max(r.bytes, peak)
		} else {
			w.measure(r)
		}
	}
	described := w.describe(now)
	return &described
}

func (w *Watch) describe(now time.Time) evidence.OutOfMemory {
	const maxListed = 3
	m := evidence.OutOfMemory{Limit: w.source.limit, IsCgroup: w.source.limited != "", Ranks: len(w.ranks)}
	for name, r := range w.ranks {
		size := evidence.RankMemory{
			Rank: name.Rank, World: name.SpawnedWorld(), Bytes: r.bytes,
			Growth: r.bytes - r.earlier.bytes, Over: now.Sub(r.earlier.at),
		}
		m.Largest = append(m.Largest, size)
	}
	slices.SortFunc(m.Largest, func(a, b evidence.RankMemory) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), a.Rank-b.Rank)
	})
	m.Largest = m.Largest[:min(len(m.Largest), maxListed)]
	return m
}
