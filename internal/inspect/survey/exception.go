package survey

import (
	"slices"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file finds the ranks whose Python script has ended with an uncaught exception. Such a rank does not exit,
// because mpi4py calls MPI_Finalize for it.

// An ExceptionFinder returns the exception with which a script has ended, if that is sure or was printed since some
// time.
type ExceptionFinder func(rank jobinfo.Proc, pid int, since time.Time) (evidence.Exception, bool)

// noteException puts the place of the exception in place of the rank's stack, which shows only the shutdown.
//
// A script may also print an exception that it has caught, and go on. So the interpreter must be shutting down, and the
// rank must have made no further calls, apart from those that libraries make at once when they clean up.
func (r *surveyedRank) noteException(find ExceptionFinder) {
	const cleanUpTime = evidence.BlockedAfter
	hasEnded := func(t *stack.Thread) bool { return t.Tid == r.program && t.View.PythonHasEnded }
	if find == nil || r.ended || !slices.ContainsFunc(r.stacks, hasEnded) {
		return
	}
	if e, ok := find(r.name, r.program, r.watched.lastRunning.Add(-cleanUpTime)); ok {
		r.Exception, r.RaisedAt = e.Text, e.Time.UnixNano()
		r.Stack, r.Location, r.Source = e.Place.Stack, e.Place.Location, e.Place.Source
	}
}
