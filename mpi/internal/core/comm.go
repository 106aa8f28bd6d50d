package core

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// This file holds communicators, and the calls that make and free them.

// A Comm is a handle to a communicator, with the context that cancels calls made through it.
type Comm struct {
	*communicator
	ctx context.Context
}

// These communicators hold all ranks in order. The ids of all others have their top bit set.
const (
	worldID    = 1
	finalizeID = 2 // used only for the barrier in Finalize
)

// A communicator is the state that all handles to it share.
type communicator struct {
	*Engine
	id        uint64          // the same on all members
	madeBy    string          // the MPI call that made it
	members   []int32         // maps a comm rank to a world rank
	commRanks map[int32]int32 // maps a world rank to a comm rank; nil if the two are equal
	commRank  int             // this rank's
	freed     bool
	layout
	collective
	history
}

func (e *Engine) newCommunicator(id uint64, madeBy string, members []int32) *communicator {
	c := &communicator{Engine: e, id: id, madeBy: madeBy, members: members}
	if id > finalizeID {
		c.commRanks = make(map[int32]int32, len(members))
		for commRank, rank := range members {
			c.commRanks[rank] = int32(commRank)
		}
	}
	c.commRank = c.commRankOf(e.Rank)
	c.layout = c.findLayout()
	if id != finalizeID {
		e.comms[id] = c
	}
	return c
}

// commRankOf translates a world rank. It returns -1 for a rank that is not a member.
func (c *communicator) commRankOf(rank int) int {
	if c.commRanks == nil {
		return rank
	}
	if commRank, ok := c.commRanks[int32(rank)]; ok {
		return int(commRank)
	}
	return -1
}

// CommRank returns this rank's number in the communicator.
func (c *Comm) CommRank() int { return c.commRank }

// Size returns the number of ranks in the communicator.
func (c *Comm) Size() int { return len(c.members) }

// Host returns a number that the ranks of one host share.
func (c *Comm) Host() int { return int(c.Hosts[c.Rank]) }

// WithContext returns a handle to the same communicator, with waits that end when ctx does.
func (c *Comm) WithContext(ctx context.Context) *Comm { return &Comm{c.communicator, ctx} }

var errFreed = errors.New("the communicator has been freed")

// checkUsable returns an error after Finalize or Free.
func (c *communicator) checkUsable() error {
	switch {
	case c.closed:
		return c.closeErr
	case c.freed:
		return errFreed
	}
	return nil
}

// Free makes later calls on the communicator fail, unless it is the world. Requests that are under way go on.
func (c *Comm) Free() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.id != worldID {
		c.freed = true
		c.scratch = [2][]byte{}
		delete(c.comms, c.id)
	}
}

// newChild makes the communicator that the current collective returns. Its members agree on the id with no message,
// because that is a hash of what they all know: the parent's id, the number of the collective, and their colour.
func (c *communicator) newChild(madeBy string, colour int, members []int32) *Comm {
	sum := sha256.Sum256(fmt.Append(nil, c.id, " ", c.callCount, " ", colour))
	id := binary.LittleEndian.Uint64(sum[:]) | 1<<63
	return &Comm{c.newCommunicator(id, madeBy, members), context.Background()}
}

// Dup returns a communicator of the same ranks, whose messages never match those of c.
func (c *Comm) Dup() (*Comm, error) {
	var child *Comm
	err := c.runCollective(callDup, noRoot, Type{Size: 1}, 0, func() {
		c.barrier()
		if c.failure == nil {
			child = c.newChild("MPI_Comm_dup", 0, c.members)
		}
	})
	return child, err
}

// Split returns a communicator of the ranks that give the same colour, ordered by key. For a negative colour it
// returns nil.
func (c *Comm) Split(colour, key int) (*Comm, error) {
	type arguments struct{ colour, key int64 }
	const size = int(unsafe.Sizeof(arguments{}))
	var child *Comm
	err := c.runCollective(callSplit, noRoot, Type{ID: uint32(reflect.Int64), Size: 8}, 0, func() {
		all := make([]arguments, len(c.members))
		all[c.commRank] = arguments{int64(colour), int64(key)}
		c.allgather(blocks{data: unsafe.Slice((*byte)(unsafe.Pointer(&all[0])), size*len(all)), blockSize: size})
		if c.failure != nil || colour < 0 {
			return
		}
		var chosen []int
		for commRank := range all {
			if all[commRank].colour == int64(colour) {
				chosen = append(chosen, commRank)
			}
		}
		slices.SortStableFunc(chosen, func(a, b int) int { return cmp.Compare(all[a].key, all[b].key) })
		members := make([]int32, len(chosen))
		for i, commRank := range chosen {
			members[i] = c.members[commRank]
		}
		child = c.newChild("MPI_Comm_split", colour, members)
	})
	return child, err
}
