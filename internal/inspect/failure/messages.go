package failure

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/record"
	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/logic/errortext"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file picks the message that explains a failure from a rank's last output.

type finder func(output string) (errortext.Message, bool)

// findersFor returns the messages that can go with the way in which a rank has ended, the likeliest first.
func findersFor(f *evidence.Failure, pythonException finder) []finder {
	const goStatus, loaderStatus = 2, 127
	isInAssert := func(frame evidence.Frame) bool { return strings.Contains(frame.Function, "assert") }
	switch {
	case f.Signal == int(syscall.SIGABRT) && f.Place.Stack != nil && !slices.ContainsFunc(f.Place.Stack, isInAssert):
		return []finder{errortext.CppException, errortext.HeapCorruption, errortext.FortranError}
	case f.Signal == int(syscall.SIGABRT):
		return []finder{errortext.CppException, errortext.Assertion, errortext.HeapCorruption, errortext.FortranError}
	case f.Signal != 0:
		return nil
	case f.Aborted && isInExceptionHook(f.Place):
		return []finder{errortext.PythonException}
	case f.Aborted && f.Place.Location != evidence.Frame{}: // An earlier traceback has nothing to do with this call.
		return nil
	case f.Aborted: // python -m mpi4py aborts after the script has ended.
		return []finder{pythonException}
	case f.Code == loaderStatus:
		return []finder{errortext.MissingLibrary}
	case f.Code == goStatus:
		return []finder{errortext.FortranError, errortext.GoPanic, errortext.FortranStop}
	case f.Code == 1:
		return []finder{pythonException, errortext.FortranError, errortext.FortranStop}
	}
	return []finder{errortext.FortranError, errortext.FortranStop}
}

// isInExceptionHook reports whether a place is in a function that Python has called after the end of the script.
func isInExceptionHook(p evidence.Place) bool {
	return len(p.Stack) > 0 && p.Stack[0].Module == "" && p.Stack[0].File != "" && !p.InThread &&
		!errortext.IsScript(p.Stack[0])
}

// exceptionFinder takes the interpreter's word if there is one, and else searches the output.
func exceptionFinder(end record.ScriptEnd) finder {
	if end.Time.IsZero() {
		return errortext.PythonException
	}
	return func(string) (errortext.Message, bool) { return errortext.PythonException(end.Traceback) }
}

// addMessage adds the runtime's message, and the place that it gives if no better one is known. pid is 0 if the rank
// has ended.
func (in *Inspector) addMessage(f *evidence.Failure, rank jobinfo.Proc, pid int) {
	finders := findersFor(f, exceptionFinder(in.ScriptEnd(rank)))
	if finders == nil {
		return
	}
	output, _ := in.Tails.errorsOf(rank, pid)
	f.HasLostPeer = errortext.HasLostPeer(output)
	for _, find := range finders {
		m, ok := find(output)
		if !ok {
			continue
		}
		f.Error = m.ErrorText
		if (f.Place.Location.Line == 0 || m.Kind == evidence.PythonException) && m.Stack != nil {
			f.Place = in.placeOf(m)
		}
		return
	}
}

// Exception returns the uncaught exception with which a living rank's Python script has ended. If the interpreter has
// not come far enough to say, it takes one that the rank has printed since a given time.
func (in *Inspector) Exception(rank jobinfo.Proc, pid int, since time.Time) (evidence.Exception, bool) {
	end := in.ScriptEnd(rank)
	if end.Time.IsZero() {
		if end.Traceback, end.Time = in.Tails.errorsOf(rank, pid); end.Time.Before(since) {
			return evidence.Exception{}, false
		}
	}
	m, ok := errortext.PythonException(end.Traceback)
	if !ok {
		return evidence.Exception{}, false
	}
	return evidence.Exception{Text: m.Text, Place: in.placeOf(m), Time: end.Time}, true
}

func (in *Inspector) placeOf(m errortext.Message) evidence.Place {
	const maxFrames = 64
	at := stack.ChooseLocation(m.Stack)
	place := evidence.Place{Location: m.Stack[at]}
	place.Stack = slices.Clone(m.Stack[max(0, at-maxFrames):min(len(m.Stack), at+maxFrames)])
	if m.Sources != nil {
		place.Source = m.Sources[at]
	} else {
		place.Source = stack.Quote(place.Location, in.Began)
	}
	return place
}
