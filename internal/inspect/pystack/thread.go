package pystack

import (
	"iter"
	"slices"
)

const (
	maxStates = 8192 // interpreters and threads, together
	maxTops   = 8    // interpreters that one thread is in
)

// topFrames returns a thread's innermost frame in each interpreter where it
// has one. The newest interpreter is first, as it is the one called last as a rule.
func (r *reader) topFrames(runtime uint64, tid int, isMain bool) []uint64 {
	var tops []uint64
	if r.nativeID != 0 {
		tops = r.topFramesBy(runtime, r.nativeID, uint64(tid))
	}
	// The native id is also of no use in a pid namespace, or after a fork in early 3.11.
	if len(tops) == 0 && isMain {
		tops = r.topFramesBy(runtime, r.pthreadID, r.word(runtime+r.mainThread))
	}
	return tops
}

// topFramesBy looks at the thread states that have id in the given field.
func (r *reader) topFramesBy(runtime, field, id uint64) (tops []uint64) {
	// The walk has its own reader, so that a thread which ends under it does not hide the one found.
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

func (r *reader) threadStates(runtime uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		left := maxStates
		more := func(address uint64) bool {
			if left--; left < 0 {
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
