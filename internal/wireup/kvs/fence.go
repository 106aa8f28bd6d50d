package kvs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds a host's side of a fence: it counts the local members in, and releases them.

// A Fence is a barrier over any ranks of the job.
type Fence struct {
	Name    string          // keeps different operations on the same members apart
	Members []jobinfo.Group // in rising order of world
	Collect bool            // bring each member's ProcInfo to every member's host
	Context bool            // the members need a context id, a number that is unique in the job

	exchangesPairs bool // bring the PMI-1 pairs of the members' world to all its hosts
}

// key names the fence in the same way on every host.
func (f Fence) key() string { return fmt.Sprintf("%q%v", f.Name, f.Members) }

// An openFence is one instance of a fence that has not been released. A rank may enter
// the next instance before then, so several with one key can be open. They are
// released in the order in which they were opened.
type openFence struct {
	Fence
	arrived map[jobinfo.Proc]func(contextID uint64)
}

var errMembers = errors.New("the members of a fence must exist and include the caller")

// Enter brings proc to a fence, and calls done when all members have entered. The
// context id is valid only if the fence asks for one.
func (s *Store) Enter(proc jobinfo.Proc, fence Fence, done func(contextID uint64)) error {
	local, total, err := s.countMembers(proc, fence.Members)
	if err != nil {
		return err
	}
	world := s.worlds[proc.World]
	if total >= world.Size {
		s.reportWait(proc)
	}
	key := fence.key()
	open := s.instanceFor(proc, key, fence)
	open.arrived[proc] = done
	open.Collect = open.Collect || fence.Collect
	open.Context = open.Context || fence.Context
	if len(open.arrived) < local {
		return nil
	}

	in := &msg.FenceIn{Key: key, Members: fence.Members, Hosts: idset.Of(s.host), Arrived: local}
	if fence.exchangesPairs {
		in.Records = world.pairs.takeUnsent()
	}
	// If all members are on this host, the launcher is not needed. It still is for a
	// context id, and to keep the order behind an earlier instance that it has yet to release.
	if local == total && !open.Context && s.fences[key][0] == open {
		s.release(&msg.FenceOut{Key: key})
		return nil
	}
	if open.Collect {
		for member := range open.arrived {
			in.Records = appendProcInfo(in.Records, s.remoteProcInfo(member))
		}
	}
	s.send(in)
	return nil
}

// countMembers counts a fence's members on this host and in all. They must exist, and include proc.
func (s *Store) countMembers(proc jobinfo.Proc, members []jobinfo.Group) (local, total int, err error) {
	isMember := false
	for _, group := range members {
		world := s.worlds[group.World]
		if world == nil || len(group.Ranks) == 0 || group.Ranks[len(group.Ranks)-1].Hi >= world.Size {
			return 0, 0, errMembers
		}
		local += group.Ranks.Intersect(world.Local).Len()
		total += group.Ranks.Len()
		isMember = isMember || group.World == proc.World && group.Ranks.Has(proc.Rank)
	}
	if !isMember {
		return 0, 0, errMembers
	}
	return local, total, nil
}

// reportWait tells the launcher that a second or later MPI program waits for the whole
// world. From then on, a rank that has ended after fewer programs would hang the job.
// It is sent once for each init count.
func (s *Store) reportWait(proc jobinfo.Proc) {
	world := s.worlds[proc.World]
	if count := s.InitCount(proc); count > 1 && count > world.reportedWait {
		world.reportedWait = count
		s.send(&msg.Initialized{Proc: proc, InitCount: count, Waiting: true})
	}
}

// instanceFor returns the oldest instance of a fence that proc has not entered, and opens one if there is none.
func (s *Store) instanceFor(proc jobinfo.Proc, key string, fence Fence) *openFence {
	for _, open := range s.fences[key] {
		if open.arrived[proc] == nil {
			return open
		}
	}
	open := &openFence{Fence: fence, arrived: map[jobinfo.Proc]func(uint64){}}
	s.fences[key] = append(s.fences[key], open)
	return open
}

// release keeps the data that the oldest instance of a fence has brought, and then lets its members go on.
func (s *Store) release(out *msg.FenceOut) {
	if len(s.fences[out.Key]) == 0 { // Forget has removed the fence.
		return
	}
	open := takeFirst(s.fences, out.Key)
	switch {
	case len(out.Table) == 0:
	case open.exchangesPairs:
		world := s.worlds[open.Members[0].World]
		world.pairs.keepShared(out.Table, world.maxInitCount)
	default:
		s.keepCollected(out.Table)
	}
	for _, done := range open.arrived {
		done(out.Context)
	}
}

// takeFirst removes and returns the head of the queue under key. An empty queue is deleted.
func takeFirst[T any](queues map[string][]T, key string) T {
	first := queues[key][0]
	queues[key] = slices.Delete(queues[key], 0, 1)
	if len(queues[key]) == 0 {
		delete(queues, key)
	}
	return first
}
