package survey

import (
	"sync"

	"github.com/rankrun/rankrun/internal/inspect/pystack"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file serves the checks that outlast a rank: it hands out what they need of a page, and looks up places in a rank
// that may have ended.

// NoteCode reads where a rank's program has its code now, unless that has ended.
func (w *Watch) NoteCode(rank jobinfo.Proc, pid int) {
	if code := stack.ReadMap(pid); !code.IsEmpty() {
		w.withRank(rank, func(r *watchedRank) { r.lastCode = code })
	}
}

// knownCode returns the best map of a rank that may have ended.
func (r *watchedRank) knownCode() stack.Map {
	if r.code.Len() >= r.lastCode.Len() {
		return r.code
	}
	return r.lastCode
}

// Findings returns what the checks of --strict have found in a rank, and whether they had no room for more.
func (w *Watch) Findings(rank jobinfo.Proc) (findings []evidence.Finding, isFull bool) {
	w.withRank(rank, func(r *watchedRank) {
		if r.page != nil {
			findings, isFull = r.page.Findings()
		}
	})
	return findings, isFull
}

// Digests returns those of a rank that has finalized as a member of its world.
func (w *Watch) Digests(rank jobinfo.Proc) (digests []evidence.Digest) {
	w.withRank(rank, func(r *watchedRank) {
		if r.page != nil {
			digests = r.page.Digests()
		}
	})
	return digests
}

// Locate returns the user's frame at each of some places. It is zero where that cannot be found.
func (w *Watch) Locate(sampler *stack.Sampler, places []jobinfo.Place) []evidence.Frame {
	lookups := map[jobinfo.Proc]*placeLookup{}
	var processes []*stack.Process
	w.mu.Lock()
	for _, place := range places {
		r := w.ranks[place.Proc]
		if r == nil || r.page == nil {
			continue
		}
		if lookups[place.Proc] == nil {
			lookups[place.Proc] = newPlaceLookup(r.page.Pid, r)
			processes = append(processes, lookups[place.Proc].process)
		}
		if !pystack.IsSite(place.Address) { // The page has those.
			lookups[place.Proc].process.Locations[place.Address] = evidence.Frame{}
		}
	}
	w.mu.Unlock()
	sampler.Sample(processes)
	frames := make([]evidence.Frame, len(places))
	for i, place := range places {
		if l := lookups[place.Proc]; l != nil {
			frames[i] = l.frameAt(place.Address)
		}
	}
	return frames
}

// A placeLookup is the places that are to be found in one process.
type placeLookup struct {
	process  *stack.Process
	inPython func() map[uint64]evidence.Frame
}

func newPlaceLookup(pid int, r *watchedRank) *placeLookup {
	return &placeLookup{stack.NewProcess(pid, r.knownCode()), sync.OnceValue(r.page.PythonPlaces)}
}

// frameAt falls back on the page for a place in Python, which a process that has ended cannot be asked for.
func (l *placeLookup) frameAt(address uint64) evidence.Frame {
	frame := l.process.Locations[address]
	if frame == (evidence.Frame{}) && pystack.IsSite(address) {
		return l.inPython()[address]
	}
	return frame
}
