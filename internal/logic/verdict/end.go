package verdict

import (
	"cmp"
	"slices"
	"strings"
	"syscall"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/logic/errortext"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file decides why a job that has ended has failed.

// The verdicts on a job that has ended. The culprits of Failed are the ranks that have failed like the first.
const (
	Failed   Verdict = "failed"
	Finished Verdict = "finished"
	Unsafe   Verdict = "unsafe" // --strict has found errors, whose ranks are the culprits
)

// A FailureCause is why a job has failed. Its values appear in JSON reports.
type FailureCause string

// The causes of a failure.
const (
	BySignal        FailureCause = "signal"
	ByStackOverflow FailureCause = "stack-overflow"
	ByOutOfMemory   FailureCause = "out-of-memory"
	ByException     FailureCause = "exception"
	ByAbort         FailureCause = "abort"     // the program has called MPI_Abort
	ByMPIError      FailureCause = "mpi-error" // the library has
	ByExit          FailureCause = "exit"
	ByCancellation  FailureCause = "cancelled"
	ByLostHost      FailureCause = "lost-host"
	ByLaunch        FailureCause = "launch"
)

// CauseOfEnd returns why a job has failed, or "" if it has not.
func (w *World) CauseOfEnd() FailureCause {
	switch end := w.End; {
	case end == nil || end.Kind == evidence.Finished || end.Kind == evidence.FoundUnsafe:
		return ""
	case end.Kind == evidence.RankFailed && len(end.Failures) > 0:
		return CauseOf(w.Complete(w.FailuresByCause()[0]))
	case end.Kind == evidence.RankFailed:
		return ByExit
	case end.Kind == evidence.HostLost:
		return ByLostHost
	case end.Kind == evidence.NotLaunched:
		return ByLaunch
	}
	return ByCancellation
}

// FailuresByCause returns the failures of a job that has some, the cause first. That is the earliest, unless it only
// follows from the loss of a peer, and a rank that had yet to exit was seen to have raised an exception of its own.
func (w *World) FailuresByCause() []evidence.Failure {
	failures := w.End.Failures
	raised := w.Where(func(r Rank) bool { return r.HasRaised() && !errortext.HasLostPeer(r.Exception) })
	if !failures[0].HasLostPeer || raised == nil {
		return failures
	}
	cause := w.FirstException(raised)
	for _, h := range w.Hosts {
		if h.Ranks.Has(cause.First) {
			cause.Hosts = slices.Insert(cause.Hosts, 0, h.Name)
		} else if h.Ranks.Intersect(cause.Ranks) != nil {
			cause.Hosts = append(cause.Hosts, h.Name)
		}
	}
	isCause := func(f evidence.Failure) bool { return f.World == cause.World && cause.Ranks.Has(f.First) }
	return slices.Insert(slices.DeleteFunc(slices.Clone(failures), isCause), 0, cause)
}

// FirstException returns the earliest exception of some ranks that have raised one, without its hosts.
func (w *World) FirstException(ranks idset.Set) evidence.Failure {
	n := slices.MinFunc(slices.Collect(ranks.All()), func(a, b int) int {
		return cmp.Compare(w.Ranks[a].RaisedAt, w.Ranks[b].RaisedAt)
	})
	rank := w.Ranks[n]
	return evidence.Failure{
		First: n, World: w.Number, Code: 1,
		Ranks: w.Where(func(other Rank) bool { return other.HasRaised() && other.Location == rank.Location }),
		Error: evidence.ErrorText{Kind: evidence.PythonException, Text: rank.Exception},
		Place: evidence.Place{Stack: rank.Stack, Location: rank.Location, Source: rank.Source},
	}
}

// Complete gives a failure that has no place the one at which the snapshot has its rank. A rank that aborts waits to be
// ended, so it was still there. One that has been killed has left only the call on its page.
func (w *World) Complete(f evidence.Failure) evidence.Failure {
	if f.World != 0 || f.First < 0 || f.First >= len(w.Ranks) || f.Place.Stack != nil {
		return f
	}
	rank := w.Ranks[f.First]
	if len(rank.Waits) > 0 && rank.Doubt != evidence.Polls {
		f.Place.Call = rank.Waits[0].Call
	} else if last := len(rank.Stack) - 1; last >= 0 && strings.HasPrefix(rank.Stack[last].Function, "MPI_") {
		f.Place.Call = rank.Stack[last].Function
	}
	if f.Aborted || f.Place.Call != "" {
		f.Place.Stack, f.Place.Location, f.Place.Source = rank.Stack, rank.Location, rank.Source
	}
	return f
}

// CauseOf returns the cause of one failure.
func CauseOf(f evidence.Failure) FailureCause {
	exceptions := []evidence.ErrorKind{evidence.PythonException, evidence.CppException, evidence.GoPanic}
	switch {
	case f.Memory != nil:
		return ByOutOfMemory
	case f.Fault.Overflow || f.Error.Kind == evidence.GoPanic && strings.Contains(f.Error.Text, "stack overflow"):
		return ByStackOverflow
	case slices.Contains(exceptions, f.Error.Kind):
		return ByException
	case f.Error.Kind == evidence.MissingLibrary:
		return ByLaunch
	case f.Aborted && f.Place.Call != "" && f.Place.Call != "MPI_Abort":
		return ByMPIError
	case f.Aborted:
		return ByAbort
	case f.Signal != 0:
		return BySignal
	}
	return ByExit
}

// IsNullPointer reports whether a failure was an access so near to the address 0 that the pointer was null, and the
// rest an index or the offset of a field. Linux maps nothing below 64 KiB.
func IsNullPointer(f evidence.Failure) bool {
	const lowestMapped = 64 << 10
	const noAddress = 0x80 // SI_KERNEL, as for an address that the processor cannot even look up
	return f.Signal == int(syscall.SIGSEGV) && f.Fault.Code > 0 && f.Fault.Code != noAddress &&
		f.Fault.Address < lowestMapped
}

// HasRaised reports whether the rank's Python script has ended with an uncaught exception.
func (r Rank) HasRaised() bool { return r.Exception != "" }
