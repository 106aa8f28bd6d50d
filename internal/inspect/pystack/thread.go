package pystack

import (
	"iter"
	"slices"
)

// This file finds the interpreter's state for one thread.

const (
	maxStates = 8192 // interpreters and threads, together
	maxTops   = 8    // interpreters that one thread is in
)

// topFrames returns a thread's innermost frame in each interpreter where it has one. The newest interpreter comes
// first, since that is usually the one that was called last.
func (r *reader) topFrames(runtime uint64, tid int, isMain bool) []uint64 {
	var tops []uint64
	if r.nativeID != 0 {
		tops = r.topFramesBy(runtime, r.nativeID, uint64(tid))
	}
	// The main thread can also be found by its pthread id. That is needed where the native id is missing or wrong:
	// before 3.11, in a pid namespace, and after a fork in early 3.11.
	if len(tops) == 0 && isMain {
		tops = r.topFramesBy(runtime, r.pthreadID, r.word(runtime+r.mainThread))
	}
	return tops
}

// topFramesBy looks at the thread states that have id in the given field.
func (r *reader) topFramesBy(runtime, field, id uint64) (tops []uint64) {
	// The walk has its own copy of the reader. Another thread may end meanwhile and cause an error, which must not
	// discard a frame that has been found.
	walk := *r
	for state := range walk.threadStates(runtime) {
		if walk.word(state+field) != id {
			continue
		}
		top := state
		for _, offset := range r.topFrame {
			if top != 0 {
				top = walk.word(top + offset)
			}
		}
		if top != 0 && !slices.Contains(tops, top) {
			tops = append(tops, top)
		}
		if len(tops) == maxTops {
			break
		}
	}
	if len(tops) == 0 {
		r.err = walk.err
	}
	return tops
}

// threadStates yields the address of each thread state of each interpreter.
func (r *reader) threadStates(runtime uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		left := maxStates
		more := func(address uint64) bool {
			left--
			if left < 0 {
				r.fail("the list of threads is too long")
			}
			return address != 0 && r.err == nil
		}
		for in := r.word(runtime + r.interpreters); more(in); in = r.word(in + r.nextInterpreter) {
			for state := r.word(in + r.threads); more(state); state = r.word(state + threadNext) {
				if !yield(state) {
					return
				}
			}
		}
	}
}
