package stack

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/inspect/pystack"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file turns the raw frames of a backtrace into a View: the MPI call, and the user's code around it.

// A Request asks for the View of one thread. Its exported fields reach the unwinder's process as they are.
type Request struct {
	Tid   int
	Inner bool // name the frames inside the MPI call too, which reads more files

	HasFailed    bool   // the thread is about to fail; see trimToFailure
	FaultAddress uint64 // of the access that has failed, or 0
	BeforeSignal bool   // leave out the frames of a signal handler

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
	Source   string           // the text of Location's line, if the Request asks for Inner
	Mark     uint64           // the same as long as the thread stays in one call
	Gap      string           // why Location says less than it might

	OtherWait OtherWait // only if it is not InMPI

	// These are set only for a thread that has failed.
	InHandler    bool   // the frames of a signal handler have been left out
	InOpenMP     bool   // OpenMP's runtime is among the callers
	Overflow     bool   // the fault lies at the end of the thread's stack
	StackPointer uint64 // of the outermost frame

	PythonHasEnded bool // the thread is in an interpreter that runs no script any more
	AwaitsThreads  bool // the thread waits for other threads to end, or to reach a barrier
	IdleWorker     bool // it belongs to a known pool of threads, and its whole stack shows that it has no work

	InRecordedCall bool // the stack leads from the innermost frame to the call that the Request describes
	OnlyLibrary    bool // all frames inside that call, or else inside MPI's outermost frame, are library code
	InWaitLoop     bool // the thread runs MPI's code, or a function that MPI calls while it waits
	LibrarysThread bool // the stack is whole, lies in MPI's code, and has no frame that may be the program's
}

// outermostMPIFrame returns the index of the outermost frame of the MPI call, or -1. If one call is made inside
// another, as in a clean-up function of MPI_Finalize, it takes the one that the recorder has on record.
func (t *backtrace) outermostMPIFrame() int {
	if at := t.recordedCall(); at >= 0 {
		for at+1 < len(t.frames) && t.frames[at+1].module.kind == mpiModule {
			at++
		}
		return at
	}
	for i, raw := range slices.Backward(t.frames) {
		m := raw.module
		isLinkedIn := m.isProgram && m.kind == userModule && m.callAt(raw.offset) != ""
		if m.kind == mpiModule || isLinkedIn {
			return i
		}
	}
	return -1
}

// view names a thread's frames.
func (p *addressSpace) view(t *backtrace) View {
	v := View{Complete: t.complete}
	t.setProofFields(&v)
	if t.HasFailed {
		t.trimToFailure(&v)
	} else if t.BeforeSignal {
		t.frames = t.frames[slices.IndexFunc(t.frames, func(f rawFrame) bool { return f.signal })+1:]
	}
	at := t.outermostMPIFrame()
	// OpenSHMEM makes some of its calls out of MPI's, behind the recorder's back.
	if wait, other := t.findOtherWait(); t.HasFailed {
		v.InMPI = at >= 0
	} else if at < 0 || wait.Activity == evidence.InSHMEM && other > at && t.Caller == 0 {
		v.OtherWait, at = wait, other
	} else {
		v.InMPI = true
	}
	outer := t.frames[at+1:]
	if v.InMPI {
		v.Call = p.nameCall(t.frames, at)
		v.Callback = isCallback(t.frames, at, t.CleanUp)
		outer = skipProfiler(outer, v.Call)
		if len(outer) > 0 {
			v.Mark = p.digestFrame(outer[0])
		}
		if v.Callback {
			outer = t.frames
		}
		for _, raw := range slices.Backward(t.frames[:at]) {
			if t.Inner && !v.Callback && raw.module.kind != noModule {
				v.Inner = append(v.Inner, raw.sourceFrames()[0])
			}
		}
	}
	named := p.nameFrames(t, outer)
	v.Location = named.location
	v.Outer = named.outermostFirst()
	v.Gap = named.gap
	v.AwaitsThreads = !v.InMPI && t.awaitsThreads(named.frames)
	v.PythonHasEnded = named.pythonHasEnded
	v.IdleWorker = t.isIdleWorker()
	if t.Inner {
		v.Source = p.quote(v.Location)
	}
	if v.InMPI && !v.Callback {
		v.Outer = append(v.Outer, evidence.Frame{Function: cmp.Or(v.Call, "an MPI call")})
	}
	if v.OtherWait.Call != "" {
		v.Outer = append(v.Outer, evidence.Frame{Function: v.OtherWait.Call})
	}
	return v
}

// A relevance says how well a frame would serve as a thread's location. Higher is better.
type relevance int

const (
	irrelevant    relevance = iota // it is in MPI or the system
	unnamed                        // it is the application's, but is only an address
	inMain                         // it is main, with no line, which says nothing
	inUserLibrary                  // it is a function of a library, of a packaged program, or of a Python module
	inUserProgram                  // it is a function of a program that the user has built
	inUserSource                   // its source file is known, and is not the system's or a package's
)

// relevanceOf rates a frame in one of the application's modules, or in Python.
func relevanceOf(f evidence.Frame, isProgram bool) relevance {
	switch {
	case f.File != "" && !isSystemSource(f.File) && !f.Packaged:
		return inUserSource
	case f.Function == "":
		return unnamed
	case f.Function == "main" || f.Function == fortranMain:
		return inMain
	case isProgram && !f.Packaged:
		return inUserProgram
	}
	return inUserLibrary
}

// namedFrames collects the frames of a stack, and picks the innermost of the most relevant as its location.
type namedFrames struct {
	frames   []evidence.Frame // the innermost first
	location evidence.Frame
	best     relevance // that of location
	gap      string

	pythonHasEnded bool
}

func (n *namedFrames) add(f evidence.Frame, r relevance) {
	n.frames = append(n.frames, f)
	if r > n.best {
		n.location = f
		n.best = r
	}
}

// outermostFirst returns the frames in reverse. If any is the user's, it leaves out the start-up code before main.
func (n *namedFrames) outermostFirst() (frames []evidence.Frame) {
	const maxShown = 128 // A recursion may have many more, and would fill the record of an ended job.
	started := n.best == irrelevant
	for _, f := range slices.Backward(n.frames[:min(len(n.frames), maxShown)]) {
		started = started || f.File != "" || kindOf(f.Module) == userModule && f.Function != "_start"
		if started {
			frames = append(frames, f)
		}
	}
	return frames
}

// nameFrames names some of a backtrace's frames. Python's own frames replace the interpreter and all that lies further
// out.
func (p *addressSpace) nameFrames(t *backtrace, frames []rawFrame) (named namedFrames) {
	python, err := p.pythonFrames(t)
	if err != nil && len(python) == 0 {
		named.gap = "Python's own stack could not be read: " + err.Error()
	}
	named.pythonHasEnded = t.pythonHasEnded(python)
	if method, ok := p.mpi4pyFrame(frames); ok && len(python) > 0 {
		named.add(method, irrelevant)
	}
	for _, raw := range frames {
		m := raw.module
		if m.isPython() && len(python) > 0 {
			for _, f := range python {
				named.add(f, relevanceOf(f, false))
			}
			break
		}
		if m.kind == noModule || len(python) > 0 && m.kind == systemModule {
			continue
		}
		for _, f := range raw.sourceFrames() {
			switch {
			case f.Function == "_start":
			case m.kind == userModule:
				named.add(f, relevanceOf(f, m.isProgram))
			default:
				named.add(f, irrelevant)
			}
		}
		named.gap = cmp.Or(m.gap(), named.gap)
	}
	return named
}

// nameCall names the MPI call whose outermost frame is frames[at], or returns "". A tail call may have replaced the
// frame of the call's own function. So it tries that frame, then the target of the caller's call instruction, and then
// the frames further in.
func (p *addressSpace) nameCall(frames []rawFrame, at int) string {
	if name := frames[at].module.callAt(frames[at].offset); name != "" {
		return name
	}
	if at+1 < len(frames) {
		if m, offset := p.moduleAt(p.callee(frames[at+1].pc)); m.callAt(offset) != "" {
			return m.callAt(offset)
		}
	}
	for _, raw := range slices.Backward(frames[:at]) {
		if name := raw.module.callAt(raw.offset); name != "" {
			return name
		}
	}
	return ""
}

// skipProfiler leaves out the frames of a PMPI tool, which has a function of the call's name in front of the library's.
func skipProfiler(outer []rawFrame, call string) []rawFrame {
	const maxProfilerFrames = 8
	for i, raw := range slices.Backward(outer[:min(len(outer), maxProfilerFrames)]) {
		if raw.module.kind == userModule && call != "" && slices.Contains(raw.module.namesAt(raw.offset), call) {
			return outer[i+1:]
		}
	}
	return outer
}

// isCallback reports whether the MPI call at frames[at] has called back into the program, as for a reduction operator.
// Such code is Python, or lies in a module that is also among the callers. If a callback is expected, code of any of
// the user's modules counts. A signal handler does not count, because it returns to the call.
func isCallback(frames []rawFrame, at int, expected bool) bool {
	if frames[at].module.kind != mpiModule {
		return false
	}
	innermostMPI := slices.IndexFunc(frames, func(f rawFrame) bool { return f.module.kind == mpiModule })
	trampoline := slices.IndexFunc(frames[:innermostMPI], func(f rawFrame) bool { return f.signal })
	isAmongCallers := func(m *module) bool {
		return slices.ContainsFunc(frames[at:], func(f rawFrame) bool { return f.module == m })
	}
	return slices.ContainsFunc(frames[trampoline+1:innermostMPI], func(f rawFrame) bool {
		m := f.module
		return m.isPython() || m.kind == userModule && !f.isWaiting() && (expected || isAmongCallers(m))
	})
}

// sourceFrames returns the functions that a frame is in, the innermost first. There are several if some were inlined.
func (raw rawFrame) sourceFrames() []evidence.Frame {
	var frames []evidence.Frame
	if raw.module.kind == userModule {
		frames = raw.module.source().at(raw.offset)
	}
	if len(frames) == 0 {
		frames = make([]evidence.Frame, 1)
	}
	last := &frames[len(frames)-1]
	if names := raw.module.namesAt(raw.offset); len(names) > 0 && last.Function == "" {
		last.Function = sourceName(names[0])
	}
	for i := range frames {
		frames[i].Module = raw.module.name
		if function, _, isRegion := strings.Cut(frames[i].Function, "._omp_fn."); isRegion {
			frames[i].Function = "an OpenMP region of " + function
		}
		frames[i].Packaged = raw.module.kind == userModule && isPackaged(raw.module.path)
		if frames[i].Line == 0 {
			frames[i].File = ""
		}
	}
	if last.Line == 0 && raw.module.kind == userModule {
		last.Offset = raw.offset
	}
	return frames
}

// locate returns the user's frame that a call returns to. It is zero if that is a binding's or a library's.
func (p *addressSpace) locate(returnTo uint64) evidence.Frame {
	if pystack.IsSite(returnTo) {
		return p.locateInPython(returnTo)
	}
	var raw rawFrame
	raw.module, raw.offset = p.moduleAt(returnTo - 1)
	if raw.module.kind != userModule {
		return evidence.Frame{}
	}
	frames := raw.sourceFrames()
	if i := slices.IndexFunc(frames, func(f evidence.Frame) bool { return !isSystemSource(f.File) }); i >= 0 {
		return frames[i]
	}
	return evidence.Frame{}
}
