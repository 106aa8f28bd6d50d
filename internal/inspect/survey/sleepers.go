package survey

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file finds out, without stopping them, whether threads sleep until another thread of their process wakes them.

// allAwaitWakeUp reports whether there was a moment at which all the threads slept in such a way. One pass over them
// would not show that, since each might have woken the next before it went to sleep. So a second pass must find that
// none has woken in between.
func allAwaitWakeUp(pid int, tids []int) bool {
	first, ok := sleepCounts(pid, tids)
	if !ok {
		return false
	}
	second, ok := sleepCounts(pid, tids)
	return ok && slices.Equal(first, second)
}

// sleepCounts returns how often each thread has gone to sleep. It reports false unless each awaits a wake-up.
func sleepCounts(pid int, tids []int) (counts []uint64, ok bool) {
	for _, tid := range tids {
		before, isKnown := proc.Sleeps(pid, tid)
		call, isBlocked := proc.BlockedIn(pid, tid)
		after, _ := proc.Sleeps(pid, tid)
		if !isKnown || !isBlocked || !awaitsWakeUp(call) || before != after {
			return nil, false
		}
		counts = append(counts, after)
	}
	return counts, true
}

// awaitsWakeUp reports whether a system call is a wait with no timeout, on a futex that no other process can reach.
func awaitsWakeUp(call proc.SystemCall) bool {
	const wait, waitBitset, private, realTime = 0, 9, 128, 256
	operation := uint32(call.Args[1])
	command := operation &^ (private | realTime)
	isWait := call.Number == unix.SYS_FUTEX && (command == wait || command == waitBitset)
	return isWait && operation&private != 0 && !call.IsTimed()
}
