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

// A Comm is a communicator, and the context that ends its waits.
type Comm struct {
	*group
	ctx context.Context
}

const worldID, finalID = 1, 2

// A group is a communicator's state. Its ranks are called places here, and only those of the world ranks.
type group struct {
	*Engine
	id      uint64 // the same on all members
	madeBy  string
	members []int32         // by place
	places  map[int32]int32 // by rank; nil if they are the same
	place   int
	freed   bool
	layout
	collective
	history
}

func (e *Engine) newGroup(id uint64, madeBy string, members []int32) *group {
	g := &group{Engine: e, id: id, madeBy: madeBy, members: members}
	if id > finalID {
		g.places = make(map[int32]int32, len(members))
		for place, rank := range members {
			g.places[rank] = int32(place)
		}
	}
	g.place = g.placeOf(e.Rank)
	if g.layout = g.findLayout(); id != finalID {
		e.groups[id] = g
	}
	return g
}

// placeOf returns -1 for a rank that is no member.
func (g *group) placeOf(rank int) int {
	if g.places == nil {
		return rank
	}
	if place, ok := g.places[int32(rank)]; ok {
		return int(place)
	}
	return -1
}

// Place returns this rank's number in the communicator.
func (c *Comm) Place() int { return c.place }

// Size returns the number of its ranks.
func (c *Comm) Size() int { return len(c.members) }

// WithContext returns the same communicator, with waits that end when ctx does.
func (c *Comm) WithContext(ctx context.Context) *Comm { return &Comm{c.group, ctx} }

var errFreed = errors.New("the communicator has been freed")

func (g *group) usable() error {
	switch {
	case g.closed:
		return g.ended
	case g.freed:
		return errFreed
	}
	return nil
}

// Free forgets the communicator. Requests that are under way go on.
func (c *Comm) Free() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.id != worldID {
		c.freed, c.scratch = true, [2][]byte{}
		delete(c.groups, c.id)
	}
}

// childID needs no message: all members know the parent's id, and the number of the call.
func (g *group) childID(colour int64) uint64 {
	sum := sha256.Sum256(fmt.Append(nil, g.id, " ", g.count, " ", colour))
	return binary.LittleEndian.Uint64(sum[:]) | 1<<63
}

// Dup returns a communicator of the same ranks, whose messages are apart.
func (c *Comm) Dup() (*Comm, error) {
	var child *Comm
	err := c.run(callDup, noRoot, Type{Size: 1}, 0, func() {
		if c.allreduce(nil, nil, nil); c.failure == nil {
			child = &Comm{c.newGroup(c.childID(0), "MPI_Comm_dup", c.members), context.Background()}
		}
	})
	return child, err
}

// Split returns nil for a negative colour.
func (c *Comm) Split(colour, key int) (*Comm, error) {
	const size = 16
	var child *Comm
	err := c.run(callSplit, noRoot, Type{uint32(reflect.Int64), 8}, 0, func() {
		all := make([][2]int64, len(c.members))
		all[c.place] = [2]int64{int64(colour), int64(key)}
		if c.allgather(blocks{data: unsafe.Slice((*byte)(unsafe.Pointer(&all[0])), size*len(all)), each: size}); c.failure != nil || colour < 0 {
			return
		}
		var members []int32
		for place := range all {
			if all[place][0] == int64(colour) {
				members = append(members, int32(place))
			}
		}
		slices.SortStableFunc(members, func(a, b int32) int { return cmp.Compare(all[a][1], all[b][1]) })
		for i, place := range members {
			members[i] = c.members[place]
		}
		child = &Comm{c.newGroup(c.childID(int64(colour)), "MPI_Comm_split", members), context.Background()}
	})
	return child, err
}

// Host returns a number that the ranks of one host share.
func (c *Comm) Host() int { return int(c.Hosts[c.Rank]) }
