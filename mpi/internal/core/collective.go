package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// This file holds what all collectives share: runCollective, and the steps that algorithms are written in.
// An algorithm posts steps with sendTo and recvFrom, and then calls waitSteps. It need not check for errors, because
// once a step has failed, all later ones do nothing.

// A collective is the state of a communicator's current or latest collective.
type collective struct {
	busy      bool
	callCount uint64 // the collectives that have been begun
	call      callID
	root      int32
	element   Type
	callCtx   context.Context
	failure   error      // never cleared, so all later collectives on the communicator fail too
	pending   []*Request // the steps that have been posted and not waited for

	// These buffers last from call to call, so that a collective does not allocate.
	scratch       [2][]byte
	unfusedBuffer []byte   // takes a reduction's operand where a fusedOp cannot be used
	offsets       [2][]int // indexed by side

	lastLogged algorithmChoice
}

// The sizes in bytes at which algorithms change.
const (
	tinySize   = 1 << 10
	mediumSize = 8 << 10
	largeSize  = 128 << 10
)

// runCollective runs algorithm with the mutex held, and announces its failure to the other members.
// count is the number of elements on each rank, or 0 if that may differ between ranks.
func (c *Comm) runCollective(kind callKind, root int, element Type, count int, algorithm func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.checkUsable(); err != nil {
		return err
	}
	if c.busy {
		return errors.New("another goroutine is in a collective on this communicator; give each its own, with Dup")
	}
	c.busy = true
	c.callCount++
	c.call = newCallID(kind, count, c.callCount)
	c.root = int32(root)
	c.element = element
	c.callCtx = c.ctx
	c.logCollective(kind, root, count*element.Size)
	if len(c.notices) > 0 { // An algorithm that only sends would never look at the notices.
		sample := Request{header: header{commID: c.id, call: c.call}, comm: c.communicator, rank: c.Rank}
		c.failure = cmp.Or(c.failure, c.failureOf(&sample))
	}
	if c.failure == nil {
		algorithm()
	}
	c.busy = false
	c.completions++
	if c.failure != nil && !errors.Is(c.failure, ErrRankDead) && !c.closed { // A death has its own notice.
		c.announceFailure()
	}
	return c.failure
}

func (c *communicator) announceFailure() {
	text := c.failure.Error()
	if !errors.Is(c.failure, ErrMismatch) { // A mismatch names its calls and ranks already.
		call := c.call.describe(c.root, c.element.ID, unknownSize)
		text = fmt.Sprintf("%s failed on rank %d: %s", call, c.commRank, text)
	}
	c.addNotice(notice{commID: c.id, firstCall: c.call.number(), text: text})
}

// require fails the collective unless ok, and reports whether the collective may go on. The error is made by a
// function, so that a correct call does not pay for it.
func (c *communicator) require(ok bool, newError func() error) bool {
	if !ok && c.failure == nil {
		c.failure = newError()
	}
	return c.failure == nil
}

func (c *communicator) requireRoot(root int) bool {
	return c.require(root >= 0 && root < len(c.members), func() error {
		return fmt.Errorf("there is no root %d: the communicator has ranks 0 to %d", root, len(c.members)-1)
	})
}

// requireLength requires that the buffer with that name has exactly so many bytes.
func (c *communicator) requireLength(name string, data []byte, bytes int) bool {
	return c.require(len(data) == bytes, func() error {
		return fmt.Errorf("%s has %d elements, and must have %d", name, len(data)/c.element.Size, bytes/c.element.Size)
	})
}

type algorithmChoice struct {
	algorithm    string
	kindAndCount callID
}

// logAlgorithm prints the algorithm to Config.Verbose, on comm rank 0. A repeat of the last line is left out.
func (c *communicator) logAlgorithm(algorithm string, bytes int) {
	choice := algorithmChoice{algorithm, c.call >> numberBits}
	if c.Verbose == nil || c.commRank != 0 || choice == c.lastLogged || c.id == finalizeID {
		return
	}
	c.lastLogged = choice
	name, _ := c.call.kind().names()
	hosts := map[int32]bool{}
	for _, rank := range c.members {
		hosts[c.Hosts[rank]] = true
	}
	_, _ = fmt.Fprintf(c.Verbose, "mpi: %s of %d bytes, on %d ranks and %d hosts: %s\n",
		name, bytes, len(c.members), len(hosts), algorithm)
}

// postStep posts one send or receive of the current collective.
func (c *communicator) postStep(role role, commRank int, data []byte, f fusedOp) {
	if c.failure != nil {
		return
	}
	r := c.newRequest()
	r.comm, r.commID = c, c.id
	r.call, r.tag = c.call, c.root
	r.typeID, r.elementSize = c.element.ID, c.element.Size
	r.role = role
	r.rank = int(c.members[commRank])
	r.data = data
	r.fusedOp = f
	c.pending = append(c.pending, r)
	if role == roleRecv {
		c.postReceive(r)
	} else {
		c.postSend(r)
	}
}

func (c *communicator) sendTo(commRank int, data []byte) {
	if c.failure != nil {
		return
	}
	h := header{commID: c.id, size: int64(len(data)), call: c.call, tag: c.root, typeID: c.element.ID}
	if !c.trySendInline(c.members[commRank], &h, data) {
		c.postStep(roleSend, commRank, data, fusedOp{})
	}
}

func (c *communicator) recvFrom(commRank int, data []byte) {
	c.postStep(roleRecv, commRank, data, fusedOp{})
}

// waitSteps waits for all pending steps, or for the first failure, which abandons the rest.
func (c *communicator) waitSteps() {
	steps := c.pending
	next := 0 // The steps before this one are done.
	isDone := func() bool {
		for c.failure == nil && next < len(steps) && c.checkDone(steps[next]) {
			c.failure = steps[next].err
			next++
		}
		return c.failure != nil || next == len(steps)
	}
	// If the members' calls differ, the next step may never end. The sign of that is in a later step, or is unexpected.
	beforeSleep := func() {
		for _, r := range steps[next:] {
			c.watchPeer(r)
			c.failure = cmp.Or(c.failure, r.err)
		}
		c.failure = cmp.Or(c.failure, c.checkUnexpected())
	}
	if err := c.await(c.callCtx, peerOf(steps), isDone, beforeSleep); err != nil {
		c.failure = err
	}
	for _, r := range steps {
		if !r.done {
			c.abandon(r, c.failure)
		}
		c.recycle(r)
	}
	c.pending = steps[:0]
}

// throttle bounds the number of pending steps.
func (c *communicator) throttle() {
	const maxPending = 64
	if len(c.pending) >= maxPending {
		c.waitSteps()
	}
}

// An algorithm may use both scratch buffers at once.
const (
	scratchPartial = 0 // partial results, or a copy of the input
	scratchResult  = 1 // the result of ReduceScatter, which is built from partial results
)

// scratchBuffer returns size bytes, which are valid until the next call for the same buffer.
func (c *communicator) scratchBuffer(which, size int) []byte {
	c.scratch[which] = slices.Grow(c.scratch[which][:0], size)
	return c.scratch[which][:size]
}

// copyIfApart is a copy that does nothing when an operation is in place.
func copyIfApart(dst, src []byte) {
	if unsafe.SliceData(dst) != unsafe.SliceData(src) {
		copy(dst, src)
	}
}
