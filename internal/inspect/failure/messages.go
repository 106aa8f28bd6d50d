package failure

import (
	"slices"
	"syscall"
	"time"

	"github.com/rankrun/rankrun/internal/inspect/stack"
	"github.com/rankrun/rankrun/internal/logic/errortext"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

// This file picks the message that explains a failure from a rank's last output.

type finder func(output string) (errortext.Message, bool)

// findersFor returns the messages that can go with the way in which a rank has ended, the likeliest first.
func findersFor(f *evidence.Failure) []finder {
	const goStatus, loaderStatus = 2, 127
	switch {
	case f.Signal == int(syscall.SIGABRT):
		return []finder{errortext.CppException, errortext.Assertion, errortext.HeapCorruption, errortext.FortranError}
	case f.Signal != 0:
		return nil
	case f.Aborted && f.Place.Location != evidence.Frame{}: // An earlier traceback has nothing to do with this call.
		return nil
	case f.Aborted: // python -m mpi4py aborts after the script has ended.
		return []finder{errortext.PythonException}
	case f.Code == loaderStatus:
		return []finder{errortext.MissingLibrary}
	case f.Code == goStatus:
		return []finder{errortext.FortranError, errortext.GoPanic, errortext.FortranStop}
	case f.Code == 1:
		return []finder{errortext.PythonException, errortext.FortranError, errortext.FortranStop}
	}
	return []finder{errortext.FortranError, errortext.FortranStop}
}

// addMessage adds the runtime's message, and the place that it gives if no better one is known. pid is 0 if the rank
// has ended.
func (in *Inspector) addMessage(f *evidence.Failure, rank jobinfo.Proc, pid int) {
	finders := findersFor(f)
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
		if f.Place.Location.Line == 0 && m.Stack != nil {
			f.Place = in.placeOf(m)
		}
		return
	}
}

// Exception returns the uncaught exception with which a living rank's Python script has ended, if it has printed one
// since a given time.
func (in *Inspector) Exception(rank jobinfo.Proc, pid int, since time.Time) (string, evidence.Place, bool) {
	output, printedAt := in.Tails.errorsOf(rank, pid)
	m, ok := errortext.PythonException(output)
	if !ok || printedAt.Before(since) {
		return "", evidence.Place{}, false
	}
	return m.Text, in.placeOf(m), true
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
