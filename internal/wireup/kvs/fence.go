package kvs

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// A Fence is a barrier over any ranks of the job.
type Fence struct {
	Name    string          // keeps different operations on the same members apart
	Members []jobinfo.Group // in rising order of world
	Collect bool            // bring the members' cards to every member's host
	Context bool            // the members need a number that is unique in the job

	pairs bool // exchange the PMI-1 pairs of the members' world
}

func (f Fence) key() string { return fmt.Sprintf("%q%v", f.Name, f.Members) }

// A round is one use of a fence. Ranks may enter the next before this one is released.
type round struct {
	fence   Fence
	arrived map[jobinfo.Proc]func(context uint64)
}

var errMembers = errors.New("the members of a fence must exist and include the caller")

// Enter brings proc to a fence, and calls done when all members have come.
func (s *Store) Enter(proc jobinfo.Proc, fence Fence, done func(context uint64)) error {
	here, everywhere, isMember := 0, 0, false
	for _, group := range fence.Members {
		world := s.worlds[group.World]
		if world == nil || len(group.Ranks) == 0 || group.Ranks[len(group.Ranks)-1].Hi >= world.Size {
			return errMembers
		}
		here += group.Ranks.Intersect(world.Local).Len()
		everywhere += group.Ranks.Len()
		isMember = isMember || group.World == proc.World && group.Ranks.Has(proc.Rank)
	}
	if !isMember {
		return errMembers
	}
	if world, round := s.worlds[proc.World], s.InitCount(proc); round > max(1, world.awaited) && everywhere >= world.Size {
		world.awaited = round
		s.send(&msg.Initialized{Proc: proc, InitCount: round, Waiting: true})
	}
	key := fence.key()
	r := s.openRound(key, proc, fence)
	r.arrived[proc] = done
	r.fence.Collect = r.fence.Collect || fence.Collect
	r.fence.Context = r.fence.Context || fence.Context
	if len(r.arrived) < here {
		return nil
	}
	in := &msg.FenceIn{Key: key, Members: fence.Members, Hosts: idset.Of(s.host), Arrived: here}
	if fence.pairs {
		world := s.worlds[proc.World]
		in.Records, world.unshared = world.unshared, nil
	}
	// An earlier round that is still with the job must be released first.
	if here == everywhere && !r.fence.Context && s.fences[key][0] == r {
		s.release(&msg.FenceOut{Key: key})
		return nil
	}
	if r.fence.Collect {
		for member := range r.arrived {
			in.Records = appendCard(in.Records, s.farCard(member))
		}
	}
	s.send(in)
	return nil
}

// openRound returns the oldest round that proc has not entered.
func (s *Store) openRound(key string, proc jobinfo.Proc, fence Fence) *round {
	for _, r := range s.fences[key] {
		if r.arrived[proc] == nil {
			return r
		}
	}
	r := &round{fence, map[jobinfo.Proc]func(uint64){}}
	s.fences[key] = append(s.fences[key], r)
	return r
}

// Barrier is PMI-1's fence: over the whole world of proc, exchanging its pairs.
func (s *Store) Barrier(proc jobinfo.Proc, done func()) error {
	everyone := jobinfo.Group{World: proc.World, Ranks: idset.Range(0, s.worlds[proc.World].Size-1)}
	return s.Enter(proc, Fence{Name: "barrier", Members: []jobinfo.Group{everyone}, pairs: true}, func(uint64) { done() })
}

func (s *Store) release(out *msg.FenceOut) {
	if len(s.fences[out.Key]) == 0 {
		return
	}
	r := takeFirst(s.fences, out.Key)
	switch {
	case len(out.Table) == 0:
	case r.fence.pairs:
		s.worlds[r.fence.Members[0].World].share(out.Table)
	default:
		s.collect(out.Table)
	}
	for _, done := range r.arrived {
		done(out.Context)
	}
}

// collect keeps the cards that a fence has brought. Those of older fences can be fetched again.
func (s *Store) collect(cards table) {
	const kept = 4
	s.collected = append([]table{cards}, s.collected[:min(len(s.collected), kept-1)]...)
	maps.DeleteFunc(s.cards, func(proc jobinfo.Proc, _ jobinfo.ProcInfo) bool {
		_, newer := cards.find(cardKey(proc))
		return newer
	})
}

// share keeps the pairs that a barrier has brought, with those of this MPI program and the one before.
func (w *World) share(pairs table) {
	w.shared = append(slices.DeleteFunc(w.shared, func(s sharedPairs) bool { return s.round < w.rounds-1 }), sharedPairs{pairs, w.rounds})
	maps.DeleteFunc(w.pairs, func(key, _ string) bool {
		_, newer := pairs.find([]byte(key))
		return newer
	})
}

// takeFirst removes and returns the head of the queue under key.
func takeFirst[T any](queues map[string][]T, key string) T {
	first := queues[key][0]
	if queues[key] = slices.Delete(queues[key], 0, 1); len(queues[key]) == 0 {
		delete(queues, key)
	}
	return first
}
