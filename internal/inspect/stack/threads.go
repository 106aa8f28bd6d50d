package stack

import (
	"path"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file recognizes threads that are not the cause of a hang: idle workers, and threads that wait for others.

// isIdleWorker reports whether a whole stack has only frames of a thread pool and of the system, and some of the pool.
// A thread that the program has started, or has given work, has a frame of the program's as well.
func (t *backtrace) isIdleWorker() bool {
	isPool := func(f rawFrame) bool { return isThreadPool(f.module.name) }
	isOther := func(f rawFrame) bool {
		return !isPool(f) && (f.module.kind != systemModule || f.module.isPython() || f.signal || f.isInMPI())
	}
	return t.complete && slices.ContainsFunc(t.frames, isPool) && !slices.ContainsFunc(t.frames, isOther)
}

// awaitsThreads reports whether the thread is joining another, or is at the end or at a barrier of a parallel region.
// named are its frames, the innermost first.
func (t *backtrace) awaitsThreads(named []evidence.Frame) bool {
	if len(named) > 0 && path.Base(named[0].File) == "threading.py" {
		return true
	}
	user := slices.IndexFunc(t.frames, func(f rawFrame) bool { return f.module.kind == userModule })
	if user < 1 {
		return false
	}
	// A tail call may have replaced the frame of the function that was called, so the call's target counts too.
	called, offset := t.moduleAt(t.callee(t.frames[user].pc))
	outermost := t.frames[user-1]
	names := slices.Concat(called.namesAt(offset), outermost.module.namesAt(outermost.offset))
	return slices.ContainsFunc(names, func(name string) bool {
		return words.HasPrefix(name, "pthread_join", "GOMP_parallel", "GOMP_barrier", "GOMP_taskwait",
			"__kmpc_fork_call", "__kmpc_barrier", "__kmpc_omp_taskwait") ||
			strings.HasPrefix(name, "GOMP_") && strings.HasSuffix(name, "_end") ||
			sourceName(name) == "std::thread::join"
	})
}
