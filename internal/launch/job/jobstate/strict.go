package jobstate

import (
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/exit"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/logic/strict"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file gathers the findings of --strict. Their places are addresses in ranks, which the hosts are asked to look
// up. A finding after which the program cannot go on ends the job, and the others are reported at its end.

// findings holds the launcher back while hosts are looking up places.
type findings struct {
	shared
	byRank map[jobinfo.Proc][]evidence.Finding
	hang   *evidence.Finding // what the watchdog has ended the job over
	frames map[jobinfo.Place]evidence.Frame

	isLookupDue    bool
	pendingLookups int
	isIncomplete   bool // some rank had no room for all its findings
}

// lookupDue comes a moment after a finding, so that those of other ranks are looked up with it.
type lookupDue struct{ step.IsEvent }

func newFindings(s shared) *findings {
	return &findings{shared: s, byRank: map[jobinfo.Proc][]evidence.Finding{},
		frames: map[jobinfo.Place]evidence.Frame{}}
}

// take replaces all that a rank has found so far.
func (f *findings) take(m *msg.Findings) {
	const delay = 100 * time.Millisecond
	f.byRank[m.Proc] = m.Findings
	f.isIncomplete = f.isIncomplete || m.IsFull
	// A spawned rank's host forgets it when its world ends.
	if m.Proc.World != jobinfo.FirstWorld {
		f.lookUp()
	} else if !f.isLookupDue {
		f.isLookupDue = true
		f.Queue.After(delay, lookupDue{})
	}
}

func placeOf(world int, side evidence.Side) jobinfo.Place {
	return jobinfo.Place{Proc: jobinfo.Proc{World: world, Rank: side.Ranks[0].Lo}, Address: side.Location.Offset}
}

// lookUp asks for the places that no host has been asked for. It must be called before the hosts are told to stop.
func (f *findings) lookUp() {
	f.isLookupDue = false
	byHost := map[int]*msg.Locate{}
	for _, rank := range f.ranksInOrder() {
		for _, finding := range f.byRank[rank] {
			for _, side := range finding.Sides {
				place := placeOf(rank.World, side)
				host, isKnown := f.worlds.hostOf(place.Proc)
				if _, wasAsked := f.frames[place]; wasAsked || !isKnown {
					continue
				}
				if byHost[host] == nil {
					byHost[host] = &msg.Locate{Timeout: fleetstate.AnswerTimeout * 2 / 3}
				}
				f.frames[place], byHost[host].Places = evidence.Frame{}, append(byHost[host].Places, place)
			}
		}
	}
	if len(byHost) == 0 {
		f.endIfFatal() // A new finding may be at places that are known.
		return
	}
	query := fleetstate.Query{Hosts: slices.Sorted(maps.Keys(byHost)), Timeout: fleetstate.AnswerTimeout}
	for _, host := range query.Hosts {
		query.Each = append(query.Each, byHost[host])
	}
	f.pendingLookups++
	f.Questions.Ask(query, func(answers []fleetstate.Answer) {
		for i, answer := range answers {
			if located, hasAnswered := answer.Message.(*msg.Located); hasAnswered {
				for k, frame := range located.Frames {
					f.frames[byHost[query.Hosts[i]].Places[k]] = frame
				}
			}
		}
		f.pendingLookups--
		f.endIfFatal()
	})
}

func (f *findings) ranksInOrder() []jobinfo.Proc {
	return slices.SortedFunc(maps.Keys(f.byRank), jobinfo.Proc.Compare)
}

// errors merges the findings whose places have been asked for. One that came after the hosts were told to stop is left
// out, since nothing could be said about it.
func (f *findings) errors() (errors []evidence.Finding, suppressed int) {
	var located []evidence.Finding
	for _, rank := range f.ranksInOrder() {
		for _, finding := range f.byRank[rank] {
			finding.Sides = slices.Clone(finding.Sides)
			wereAsked := true
			for i, side := range finding.Sides {
				frame, wasAsked := f.frames[placeOf(rank.World, side)]
				finding.Sides[i].Location, wereAsked = frame, wereAsked && wasAsked
			}
			finding.World = rank.SpawnedWorld()
			if wereAsked {
				located = append(located, finding)
			}
		}
	}
	errors, suppressed = strict.Errors(located, f.rankOptions.Recorder.Suppressions)
	if f.hang != nil {
		errors = slices.Insert(errors, 0, *f.hang)
	}
	return errors, suppressed
}

// coverMismatch reports whether the checks have found collectives that do not match, be they accepted or not.
func (f *findings) coverMismatch() bool {
	for _, found := range f.byRank {
		if slices.ContainsFunc(found, func(e evidence.Finding) bool {
			return e.Reason.Class() == evidence.CollectiveError || e.Reason == evidence.DifferentTypes
		}) {
			return true
		}
	}
	return false
}

func (f *findings) endIfFatal() {
	if f.pendingLookups > 0 || f.Ending.IsStopping() {
		return
	}
	errors, _ := f.errors()
	if slices.ContainsFunc(errors, func(e evidence.Finding) bool { return e.IsFatal }) {
		f.endJob()
	}
}

// endOverHang takes a deadlock that the checks have brought about.
func (f *findings) endOverHang(hang *evidence.Finding) {
	f.hang = hang
	f.endJob()
}

func (f *findings) endJob() {
	f.Ending.Interrupt(exit.Errorf(exit.Unsafe, "ended the job, since it could not have gone on rightly"))
}

// conclude returns the job's errors, and makes them its cause unless it has another.
func (f *findings) conclude(wasCutShort bool) []evidence.Finding {
	errors, suppressed := f.errors()
	if suppressed > 0 {
		f.Print.Note("--strict has left out %s that the suppressions accept", words.Count(suppressed, "error"))
	}
	if f.isIncomplete {
		f.Print.Note("some rank had more different errors than --strict can note, so some are missing")
	}
	if len(errors) == 0 {
		return nil
	}
	found := "--strict has found " + words.Count(len(errors), "error")
	switch {
	case f.Ending.Status() == exit.Unsafe && f.Ending.WasInterrupted():
		f.Ending.Explain(found+", and has ended the job", "", "")
	case wasCutShort:
		f.Ending.ChangeStatus(exit.Unsafe)
	default:
		f.Ending.RecordFailure(exit.Errorf(exit.Unsafe, "%s", found))
	}
	return errors
}
