package survey

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file runs the steps of one survey, over all ranks of the host.

// Survey returns the evidence about the ranks, without the ID of its question.
//
// It aims to answer within the question's timeout, with less evidence if need be. It does without the stacks that it
// has not got after two thirds of that time, or when ctx is done. After four fifths, it reads only the communicators
// that the remaining ranks wait on.
func (w *Watch) Survey(ctx context.Context, hostname string, ask *msg.Survey) *msg.Surveyed {
	const defaultTimeout = 15 * time.Second
	began := time.Now()
	timeout := cmp.Or(ask.Timeout, defaultTimeout)
	ranks, hasMoreWorlds := w.copyRanks(ask.BeforeSignal)
	w.readRecords(ranks, ask.Scope)
	var sampler *stack.Sampler
	if ask.Stacks != evidence.NoStacks {
		var release func()
		sampler, release = w.awaitSampler(ctx, began.Add(timeout*2/3))
		defer release()
	}
	if ask.Stacks > evidence.OnlyPlaces {
		w.tryStacks(sampler, ranks, ask)
	}
	answer := &msg.Surveyed{Host: evidence.Host{Name: hostname}}
	for _, world := range splitByWorld(ranks) {
		host := w.merge(hostname, world, ask, began.Add(timeout*4/5))
		locateCollectives(sampler, &host, world)
		if first := world[0]; first.name.World == jobinfo.FirstWorld {
			answer.Host = host
		} else {
			part := msg.SpawnedPart{World: first.name.World, Size: first.watched.worldSize, Host: host}
			answer.Spawned = append(answer.Spawned, part)
		}
	}
	w.keepStandstills(ranks)
	if hasMoreWorlds {
		text := fmt.Sprintf("only the oldest %d spawned jobs are looked at", evidence.MaxSpawned)
		answer.Host.Gaps = append(answer.Host.Gaps, evidence.Gap{Text: text})
	}
	return answer
}

// copyRanks returns the started ranks, in order, and whether it has left out any spawned world.
func (w *Watch) copyRanks(beforeSignal bool) (ranks []*surveyedRank, hasMoreWorlds bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	spawned := map[int]bool{}
	for _, name := range slices.SortedFunc(maps.Keys(w.ranks), jobinfo.Proc.Compare) {
		watched := *w.ranks[name]
		if watched.worldSize == 0 {
			continue
		}
		if name.World != jobinfo.FirstWorld {
			spawned[name.World] = true
		}
		if len(spawned) > evidence.MaxSpawned {
			return ranks, true
		}
		// Progress since the last Tick is noted only in the copy, so that the next Tick still reports it.
		if watched.page != nil && watched.page.Counters().Steps != watched.counters.Steps {
			watched.noticeProgress(time.Now())
		}
		isRecalled := beforeSignal && watched.recall(time.Now())
		r := newSurveyedRank(name, watched)
		r.beforeSignal, r.isRecalled = beforeSignal, isRecalled
		ranks = append(ranks, r)
	}
	return ranks, false
}

// splitByWorld takes ranks that are in order.
func splitByWorld(ranks []*surveyedRank) (worlds [][]*surveyedRank) {
	for i, r := range ranks {
		if i == 0 || r.name.World != ranks[i-1].name.World {
			worlds = append(worlds, nil)
		}
		worlds[len(worlds)-1] = append(worlds[len(worlds)-1], r)
	}
	return worlds
}

// readRecords reads and judges each rank's waits, while no other survey has any rank stopped.
func (w *Watch) readRecords(ranks []*surveyedRank, scope evidence.Scope) {
	w.tracing.states.Lock()
	defer w.tracing.states.Unlock()
	room := evidence.MaxPosted
	for _, r := range ranks {
		r.readPage(waitsOnly(scope))
		room = r.trim(room)
		r.judgeRecord()
		r.checkStandstill()
	}
}

// merge finishes one rank after another, and adds each to the host's evidence. After hurryAt, it narrows the scope to
// the communicators that the ranks wait on.
func (w *Watch) merge(hostname string, ranks []*surveyedRank, ask *msg.Survey, hurryAt time.Time) evidence.Host {
	w.mu.Lock()
	whyNoRecorder := w.whyNoRecorder
	w.mu.Unlock()

	w.merging.Lock()
	defer w.merging.Unlock()
	merger := evidence.NewMerger()
	var cpus idset.Set
	var steps uint64
	var memory int64
	scope := ask.Scope
	for _, r := range ranks {
		if time.Now().After(hurryAt) {
			scope = evidence.Scope{}
		}
		r.readTables(scope)
		r.conclude()
		if !r.Recorded && r.isPastStart() {
			reason := whyUnrecorded(r.reading.Stop, whyNoRecorder, r.watched.code)
			r.Gaps = append(r.Gaps, "no calls are on record, because "+reason)
		}
		r.mergeInto(merger)
		steps += r.watched.counters.Steps + r.watched.sample.moves + r.watched.standstill.moves
		if ask.Stacks != evidence.NoStacks && !r.ended {
			// A rank that has just ended has no list, and adds no CPUs.
			allowed, _ := idset.Parse(proc.Status(r.program, "Cpus_allowed_list"))
			cpus = cpus.Union(allowed)
			memory = max(memory, proc.WrittenMemory(r.program))
		}
	}
	host := merger.Host(hostname)
	host.Steps = steps
	host.Library = libraryName(ranks)
	host.CPUs = cpus.Len()
	host.Memory = memory
	return host
}

// keepStandstills lets the next survey see whether the ranks are still in the same waits.
func (w *Watch) keepStandstills(ranks []*surveyedRank) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range ranks {
		if kept := w.ranks[r.name]; kept != nil { // A spawned world may have ended meanwhile.
			kept.standstill = r.watched.standstill
		}
	}
}

// libraryName returns what the MPI library has called itself on a page, or else a name that goes by its file.
func libraryName(ranks []*surveyedRank) string {
	for _, r := range ranks {
		if r.reading.Library != "" {
			return r.reading.Library
		}
	}
	for _, r := range ranks {
		switch path := r.watched.code.MPILibrary(); {
		case path == "":
		case r.watched.code.Has("libopen-pal"):
			return "Open MPI (" + path + ")"
		default:
			return "an MPI of the MPICH family (" + path + ")"
		}
	}
	return ""
}
