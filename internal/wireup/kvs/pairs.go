package kvs

import (
	"maps"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file holds the keys and values that ranks put through PMI-1.

// A pairSpace is one world's pairs as a host knows them.
type pairSpace struct {
	local  map[string]string // preset or put on this host, and not replaced by a barrier since
	unsent []byte            // the records of those put since the last barrier
	shared []sharedPairs     // oldest first
}

// sharedPairs are what one barrier has brought.
type sharedPairs struct {
	table
	initCount int // of the MPI program that was running
}

// Put sets a key. Ranks on this host see it at once, and others after the next Barrier.
func (s *Store) Put(world int, key, value string) {
	space := &s.worlds[world].pairs
	space.local[key] = value
	space.unsent = appendRecord(space.unsent, []byte(key), []byte(value))
}

// Get returns the newest value of a key that this host knows.
func (s *Store) Get(world int, key string) (string, bool) {
	space := &s.worlds[world].pairs
	if value, ok := space.local[key]; ok {
		return value, true
	}
	for _, shared := range slices.Backward(space.shared) {
		if value, ok := shared.find([]byte(key)); ok {
			return string(value), true
		}
	}
	return "", false
}

// Barrier is PMI-1's fence. It spans the whole world of proc, and exchanges that world's pairs.
func (s *Store) Barrier(proc jobinfo.Proc, done func()) error {
	everyone := jobinfo.Group{World: proc.World, Ranks: idset.Range(0, s.worlds[proc.World].Size-1)}
	fence := Fence{Name: "barrier", Members: []jobinfo.Group{everyone}, exchangesPairs: true}
	return s.Enter(proc, fence, func(uint64) { done() })
}

// takeUnsent returns the records for the next barrier, and forgets them.
func (space *pairSpace) takeUnsent() []byte {
	records := space.unsent
	space.unsent = nil
	return records
}

// keepShared keeps the table that a barrier has brought. To bound the memory of a long
// series of MPI programs, it drops the tables of all but this program and the one before.
func (space *pairSpace) keepShared(t table, initCount int) {
	space.shared = slices.DeleteFunc(space.shared, func(old sharedPairs) bool { return old.initCount < initCount-1 })
	space.shared = append(space.shared, sharedPairs{table: t, initCount: initCount})
	// Get prefers local pairs, so those that the table replaces must go.
	maps.DeleteFunc(space.local, func(key, _ string) bool {
		_, superseded := t.find([]byte(key))
		return superseded
	})
}
