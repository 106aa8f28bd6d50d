package verdict

import (
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file sorts ranks by where they are, which both the verdict Unknown and the groups of a report go by.

// A Position is where a rank is and what it does there. Ranks with equal positions look alike to a user.
type Position struct {
	Location  evidence.Frame
	Call      string // the MPI call that it is in, if any
	Waiting   bool   // it waits in that call, and does nothing else
	Polling   bool   // it waits by repeating that call
	HasRaised bool   // its Python script has ended with an exception, which was raised at Location
	Unseen    bool   // nothing is known of it

	Activity   evidence.Activity
	OnFileLock bool
	OtherCall  string         // the call of another library that it is in
	Stage      evidence.Stage // empty in a call or a callback, where the stage makes no difference

	// These tell apart ranks that wait at one location.
	callers string
	comm    string
}

// RanksByPosition returns the ranks at each Position.
func (w *World) RanksByPosition() map[Position]idset.Set {
	builders := map[Position]*idset.Builder{}
	// Ranks of one evidence.Group share a position and mostly follow each other, which saves most look-ups.
	var group *evidence.Group
	var builder *idset.Builder
	for n, rank := range w.Ranks {
		if rank.Group != group {
			group = rank.Group
			position := w.positionOf(rank)
			if builders[position] == nil {
				builders[position] = &idset.Builder{}
			}
			builder = builders[position]
		}
		builder.Add(n)
	}
	ranks := make(map[Position]idset.Set, len(builders))
	for position, builder := range builders {
		ranks[position] = builder.Set()
	}
	return ranks
}

// Callers returns the frames outside the rank's location, the innermost first.
func (r Rank) Callers() []evidence.Frame {
	callers := slices.Clone(r.Stack[:max(0, r.LocationIndex())])
	slices.Reverse(callers)
	return callers
}

// LocationIndex returns where the rank's location is in its stack, or -1.
func (r Rank) LocationIndex() int {
	for i, f := range slices.Backward(r.Stack) {
		if f == r.Location {
			return i
		}
	}
	return none
}

// commKey tells apart the communicators of collectives. Those that one call has made for parts of the job, such as
// for each row of a grid, have the same key, since a report would otherwise list every one.
func (w *World) commKey(r Rank) string {
	if len(r.Waits) == 0 || len(r.Waits[0].Ops) == 0 {
		return ""
	}
	op := r.Posted[r.Waits[0].Ops[0]]
	switch c := w.Comms[op.Comm]; {
	case c == nil || !op.Kind.IsCollective():
		return ""
	case c.Size == w.Size:
		return fmt.Sprint(c.ID)
	default:
		return fmt.Sprint(c.MadeBy, c.Name, c.MadeAt)
	}
}

func (w *World) positionOf(r Rank) Position {
	p := Position{Location: r.Location, Waiting: r.IsWaiting(), HasRaised: r.HasRaised()}
	if p.Waiting || r.staysInOneWait() {
		p.callers = fmt.Sprint(r.Callers())
		p.comm = w.commKey(r)
	}
	switch {
	case len(r.Waits) > 0:
		p.Call = r.Waits[0].Call
	case r.IsInInit():
		p.Call = "MPI_Init"
	case r.isInFinalize():
		p.Call = "MPI_Finalize"
	}
	switch {
	case r.isUnseen():
		p.Unseen = true
	case p.Call != "" || r.Activity == evidence.Callback:
		p.Activity = r.Activity
		p.Polling = r.Activity == "" && r.Doubt == evidence.Polls
	default:
		p.Activity = r.Activity
		p.Stage = r.Stage
		p.OnFileLock = r.Resource.Kind == evidence.FileLock
		if r.Resource.Kind == evidence.LibraryCall {
			p.OtherCall = r.Resource.Name
		}
	}
	return p
}
