package stack

import (
	"cmp"
	"slices"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// A Request asks for the View of one thread. Its exported fields reach the unwinder's process as they are.
type Request struct {
	Tid   int
	Inner bool // name the frames inside the MPI call too, which reads more files

	// These describe the call that the recorder has on record for the thread. They are 0 if it has none.
	Caller  uint64 // the address that the call returns to
	Frame   uint64 // an address within the recorder's frames
	CleanUp bool   // the call is MPI_Finalize, and has not yet run the last of the program's clean-up functions
}

// A View is a thread's stack as a user would read it. Its exported fields come back from the unwinder's process.
type View struct {
	InMPI    bool
	Call     string           // the outermost MPI call; empty if it is in none, or that has no name
	Callback bool             // the program's own code runs inside that call
	Complete bool             // the stack was followed to its end
	Outer    []evidence.Frame // from the outermost frame to the call
	Inner    []evidence.Frame // on from there
	Location evidence.Frame   // the innermost frame of the user's own
	Mark     uint64           // the same as long as the thread stays in one call
	Gap      string           // why Place says less than it might

	InRecordedCall bool // the stack leads from the innermost frame to the call that the Request describes
	OnlyLibrary    bool // no frame inside that call, or else inside the outermost of MPI's frames, may be the program's
	InWaitLoop     bool // the thread runs MPI's code, or a function that MPI calls while it waits
	LibrarysThread bool // the stack is whole, lies in MPI's code, and has no frame that may be the program's
}

// call returns the outermost site of MPI's, or -1. A recorded call is preferred to one that it is made in, such as MPI_Finalize.
func (t *backtrace) call() int {
	if at := t.recordedCall(); at >= 0 {
		for at+1 < len(t.sites) && t.sites[at+1].module.kind == mpi {
			at++
		}
		return at
	}
	for i, s := range slices.Backward(t.sites) {
		if s.module.kind == mpi || s.module.isProgram && s.module.kind == users && s.module.callAt(s.offset) != "" {
			return i
		}
	}
	return -1
}

// view names a thread's frames.
func (p *addressSpace) view(t *backtrace) View {
	at := t.call()
	v := View{InMPI: at >= 0, Complete: t.complete}
	t.confirm(&v)
	outer := t.sites[at+1:]
	if v.InMPI {
		v.Call, v.Callback = p.nameCall(t.sites, at), isCallback(t.sites, at, t.CleanUp)
		outer = pastProfiler(outer, v.Call)
		if len(outer) > 0 {
			v.Mark = p.mark(outer[0])
		}
		if v.Callback {
			outer = t.sites
		}
		for _, s := range slices.Backward(t.sites[:at]) {
			if t.Inner && !v.Callback && s.module.kind != unmapped {
				v.Inner = append(v.Inner, s.frames()[0])
			}
		}
	}
	frames, place := p.userFrames(t, outer, &v)
	if place >= 0 {
		v.Location = frames[place]
	}
	for _, f := range slices.Backward(frames) {
		if len(v.Outer) > 0 || f.File != "" || kindOf(f.Module) == users && f.Function != "_start" || place < 0 { // what comes before main says nothing
			v.Outer = append(v.Outer, f)
		}
	}
	if v.InMPI && !v.Callback {
		v.Outer = append(v.Outer, evidence.Frame{Function: cmp.Or(v.Call, "an MPI call")})
	}
	return v
}

// userFrames returns the frames of sites, the innermost first, and the best of those that are the user's, or -1.
func (p *addressSpace) userFrames(t *backtrace, sites []site, v *View) (frames []evidence.Frame, place int) {
	python, err := p.pythonFrames(t)
	if err != nil && len(python) == 0 {
		v.Gap = "Python's own stack could not be read: " + err.Error()
	}
	const own, inProgram, inLibrary, none = 0, 1, 2, 3
	place, best := -1, none
	add := func(f evidence.Frame, rank int) {
		if f.File != "" && !isSystemSource(f.File) {
			rank = own
		}
		if frames = append(frames, f); rank < best {
			place, best = len(frames)-1, rank
		}
	}
	for _, s := range sites {
		if s.module.isPython() && len(python) > 0 { // these stand for all that lies further out
			for _, f := range python {
				add(f, inLibrary)
			}
			break
		}
		rank := none
		switch {
		case s.module.kind == unmapped || len(python) > 0 && s.module.kind == system:
			continue
		case s.module.kind == users && s.module.isProgram:
			rank = inProgram
		case s.module.kind == users:
			rank = inLibrary
		}
		for _, f := range s.frames() {
			if f.Function != "_start" {
				add(f, rank)
			}
		}
		v.Gap = cmp.Or(s.module.gap(), v.Gap)
	}
	return frames, place
}

func (p *addressSpace) nameCall(sites []site, at int) string {
	if name := sites[at].module.callAt(sites[at].offset); name != "" {
		return name
	}
	if at+1 < len(sites) {
		if m, offset := p.moduleAt(p.callee(sites[at+1].pc)); m.callAt(offset) != "" {
			return m.callAt(offset)
		}
	}
	for _, s := range slices.Backward(sites[:at]) {
		if name := s.module.callAt(s.offset); name != "" {
			return name
		}
	}
	return ""
}

// pastProfiler leaves out the frames of a tool that has a function of the call's name in front of the library's.
func pastProfiler(outer []site, call string) []site {
	const mostFrames = 8
	for i, s := range slices.Backward(outer[:min(len(outer), mostFrames)]) {
		if s.module.kind == users && call != "" && slices.Contains(s.module.namesAt(s.offset), call) {
			return outer[i+1:]
		}
	}
	return outer
}

// isCallback looks for the caller's code below the library's, as in a reduction operator. Where
// a callback is expected, that may be code of any library.
func isCallback(sites []site, at int, expected bool) bool {
	if sites[at].module.kind != mpi {
		return false
	}
	innermost := slices.IndexFunc(sites, func(s site) bool { return s.module.kind == mpi })
	handler := slices.IndexFunc(sites[:innermost], func(s site) bool { return s.signal }) // it returns to the call
	return slices.ContainsFunc(sites[handler+1:innermost], func(inner site) bool {
		return inner.module.isPython() || inner.module.kind == users && !inner.isWaiting() &&
			(expected || slices.ContainsFunc(sites[at:], func(outer site) bool { return outer.module == inner.module }))
	})
}

// frames returns the functions that a site is in, the innermost first. There are several if some were inlined.
func (s site) frames() []evidence.Frame {
	var frames []evidence.Frame
	if s.module.kind == users {
		frames = s.module.source().at(s.offset)
	}
	if len(frames) == 0 {
		frames = make([]evidence.Frame, 1)
	}
	last := &frames[len(frames)-1]
	if names := s.module.namesAt(s.offset); len(names) > 0 && last.Function == "" {
		last.Function = plainName(names[0])
	}
	for i := range frames {
		if frames[i].Line == 0 {
			frames[i].File, frames[i].Module = "", s.module.name
		}
	}
	if last.Line == 0 && s.module.kind == users {
		last.Offset = s.offset
	}
	return frames
}

// locate returns the user's frame that a call returns to. It is zero if that is a binding's or a library's.
func (p *addressSpace) locate(returnTo uint64) evidence.Frame {
	s := site{}
	if s.module, s.offset = p.moduleAt(returnTo - 1); s.module.kind != users {
		return evidence.Frame{}
	}
	frames := s.frames()
	if i := slices.IndexFunc(frames, func(f evidence.Frame) bool { return !isSystemSource(f.File) }); i >= 0 {
		return frames[i]
	}
	return evidence.Frame{}
}
