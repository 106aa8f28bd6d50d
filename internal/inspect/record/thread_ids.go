package record

import (
	"sync"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file translates the thread ids that a rank in a pid namespace writes into those that the agent sees.

// threadIDs translates for one process. It is safe for concurrent use. If it is nil, ids stay as they are.
type threadIDs struct {
	pid   int
	mu    sync.Mutex
	outer map[int32]int32
}

// outerID returns a negative id for a thread that has ended unseen, since its own may be that of another thread here.
func (ids *threadIDs) outerID(inner int32) int32 {
	if ids == nil || inner <= 0 {
		return inner
	}
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if ids.outer[inner] == 0 {
		ids.outer[inner] = -inner
		for _, tid := range proc.Threads(ids.pid) {
			ids.outer[int32(proc.InnerID(ids.pid, tid))] = int32(tid)
		}
	}
	return ids.outer[inner]
}

// noteNamespace has the page's thread ids translated if the rank knows itself by another id than its Pid.
func (p *Page) noteNamespace() {
	if h := p.header(); h.format == pageFormat && int(h.pid) != p.Pid && proc.IsInContainer(p.Pid) {
		p.ids = &threadIDs{pid: p.Pid, outer: map[int32]int32{}}
	}
}
