package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/verdict"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file sorts the ranks into the groups that a report lists, and says what each group does.

// A Group is ranks that do the same at the same location, and have the same Role.
type Group struct {
	Ranks    idset.Set `json:"ranks"`
	World    int       `json:"world,omitempty"` // the number of a spawned world, of which Ranks and WaitsFor then are
	Call     string    `json:"call"`            // empty outside MPI
	File     string    `json:"file"`
	Line     int       `json:"line"`
	Function string    `json:"function,omitempty"`
	Module   string    `json:"module,omitempty"` // with Offset, where there is no line
	Offset   uint64    `json:"offset,omitempty"`
	Role     Role      `json:"role"`
	Doing    string    `json:"doing"` // a phrase such as "in MPI_Recv" or "computing"
	Detail   string    `json:"detail,omitempty"`
	WaitsFor idset.Set `json:"waits_for,omitempty"`
	Recent   []string  `json:"recent,omitempty"` // the first rank's calls, the latest last
	Hosts    []string  `json:"-"`

	// These are of the first rank too.
	Source       string           `json:"source,omitempty"`        // the text of the line
	Stack        []evidence.Frame `json:"stack,omitempty"`         // the innermost first
	LibraryCalls []string         `json:"library_calls,omitempty"` // through which the location leads to Call, in order
	Callers      []string         `json:"-"`                       // a few, the innermost first
}

// A Role is a rank's part in a verdict.
type Role string

// The roles.
const (
	Culprit   Role = "culprit"
	Waiting   Role = "waiting"
	Bystander Role = "other"
)

// maxDetailedGroups is how many groups get more than a location, since some fields take a pass over the job.
const maxDetailedGroups = 64

// groupRanks returns the groups in the order of their roles, and within a role the largest first.
func groupRanks(r *verdict.Result) []Group {
	groups := []Group{} // not nil, so that JSON has a list even for a job with no ranks
	for position, ranks := range r.RanksByPosition() {
		culprits, others := splitCulprits(ranks, r.Culprits)
		if culprits != nil {
			groups = append(groups, newGroup(culprits, position, Culprit))
		}
		switch {
		case others == nil:
		case (position.Waiting || position.Activity.MayAwaitRanks()) && r.Verdict != Running:
			groups = append(groups, newGroup(others, position, Waiting))
		default:
			groups = append(groups, newGroup(others, position, Bystander))
		}
	}
	roles := []Role{Culprit, Waiting, Bystander}
	slices.SortFunc(groups, func(a, b Group) int {
		byRole := slices.Index(roles, a.Role) - slices.Index(roles, b.Role)
		return cmp.Or(byRole, b.Ranks.Len()-a.Ranks.Len(), a.Ranks[0].Lo-b.Ranks[0].Lo)
	})
	for i := range min(len(groups), maxDetailedGroups) {
		g := &groups[i]
		g.Detail = groupDetail(r, g)
		g.WaitsFor = r.AwaitedBy(g.Ranks)
		g.Recent = recentCalls(r.World, g.Ranks[0].Lo)
		g.Hosts = hostsOf(r.Snapshot, g.Ranks)
		// Ranks in one collective wait for those that have not come, and not for each other.
		if op, _, ok := r.AwaitedOp(g.Ranks[0].Lo); ok && op.Kind.IsCollective() && g.WaitsFor.Without(g.Ranks) != nil {
			g.WaitsFor = g.WaitsFor.Without(g.Ranks)
		}
	}
	addStacks(r.World, groups[:min(len(groups), maxDetailedGroups)])
	return groups
}

// splitCulprits looks up each rank. Intersecting the sets would take a pass over all culprits for every group.
func splitCulprits(ranks, allCulprits idset.Set) (culprits, others idset.Set) {
	var blamed, rest idset.Builder
	for n := range ranks.All() {
		if allCulprits.Has(n) {
			blamed.Add(n)
		} else {
			rest.Add(n)
		}
	}
	return blamed.Set(), rest.Set()
}

func newGroup(ranks idset.Set, p verdict.Position, role Role) Group {
	return Group{
		Ranks:    ranks,
		Call:     p.Call,
		File:     p.Location.File,
		Line:     p.Location.Line,
		Function: p.Location.Function,
		Module:   p.Location.Module,
		Offset:   p.Location.Offset,
		Role:     role,
		Doing:    doing(p),
	}
}

const notSeen = "not seen"

func doing(p verdict.Position) string {
	switch activity := string(p.Activity); {
	case p.Unseen:
		return notSeen
	case p.HasRaised:
		return "ended by an uncaught exception"
	case p.Activity == evidence.Callback:
		return "running the program's own function inside " + p.Call
	case p.Call != "" && activity != "":
		return activity + ", in " + p.Call
	case p.Polling:
		return "polling with " + p.Call
	case p.Call != "":
		return "in " + p.Call
	case p.OnFileLock:
		return "waiting for a lock on a file"
	case p.Activity.IsInLibrary() && p.OtherCall != "":
		return activity + ", in " + p.OtherCall
	case p.Stage == evidence.Running || p.Activity.IsInLibrary():
		return cmp.Or(activity, "outside MPI")
	case activity != "":
		return activity + ", " + string(p.Stage)
	}
	return string(p.Stage)
}

func hostsOf(s *evidence.Snapshot, ranks idset.Set) (names []string) {
	for _, h := range s.Hosts {
		if h.Ranks.Intersect(ranks) != nil {
			names = append(names, h.Name)
		}
	}
	return names
}

// groupDetail says what a group waits for, going by its first rank.
func groupDetail(r *verdict.Result, g *Group) string {
	first := g.Ranks[0].Lo
	op, peer, ok := r.AwaitedOp(first)
	if r.Ranks[first].HasRaised() {
		return ""
	}
	if !ok {
		return forExample(g, resourceDetail(r.Ranks[first].Resource))
	}
	if op.Kind.IsCollective() {
		return collectiveDetail(r.World, g, op, peer)
	}
	c := r.Comms[op.Comm]
	text := messageDetail(c, op, peer)
	if op.Call != g.Call && !c.IsWindow() {
		text += "; that was posted by " + op.Call + atLine(op.Location)
	}
	return forExample(g, text)
}

// forExample marks what is known only of a group's first rank.
func forExample(g *Group, text string) string {
	if g.Ranks.Len() > 1 && text != "" {
		return fmt.Sprintf("for example, rank %d %s", g.Ranks[0].Lo, text)
	}
	return text
}

func resourceDetail(r evidence.Resource) string {
	switch {
	case r.Kind == evidence.FileLock:
		return "waits for a lock on the file " + r.Name
	case r.Kind == evidence.File || r.Kind == evidence.NamedPipe:
		return fmt.Sprintf("waits for the %s %s", r.Kind, r.Name)
	case r.Kind == evidence.Child && r.Name != "":
		return "waits for its child process " + r.Name
	case r.Kind == evidence.Pipe && r.Name != "":
		return "waits on a pipe to its child process " + r.Name
	case r.Kind == evidence.Socket && r.Name != "":
		return "waits on its network connection to " + r.Name
	case r.Kind == evidence.Pipe || r.Kind == evidence.Socket:
		return fmt.Sprint("waits on a ", r.Kind)
	}
	return ""
}

func messageDetail(c *verdict.Comm, op evidence.Op, peer int32) string {
	// The recorder counts the synchronization of a window as messages, and gives those of MPI_Win_post this tag.
	const postTag = 0
	name := peerName(c, peer)
	switch {
	case c.IsWindow() && op.Tag == postTag:
		return "waits for MPI_Win_post on " + name
	case c.IsWindow():
		return "waits for MPI_Win_complete on " + name
	case op.Kind.IsSend():
		return fmt.Sprintf("sends %s to %s, with %s%s", words.Bytes(max(0, op.Bytes)), name, tagName(op.Tag), onComm(c))
	}
	return fmt.Sprintf("waits for a message from %s, with %s%s", name, tagName(op.Tag), onComm(c))
}

// collectiveDetail gives a range of numbers if the group's ranks are in different rounds of the same call.
func collectiveDetail(w *verdict.World, g *Group, op evidence.Op, root int32) string {
	low, high := op.Number, op.Number
	for n := range g.Ranks.All() {
		for _, other := range w.Ranks[n].Posted {
			if other.Comm == op.Comm && other.Call == op.Call {
				low, high = min(low, other.Number), max(high, other.Number)
			}
		}
	}
	text := fmt.Sprint("collective #", low)
	if high > low {
		text = fmt.Sprintf("collectives #%d to #%d", low, high)
	}
	if op.Call != g.Call {
		text = op.Call + atLine(op.Location) + ", " + text
	}
	c := w.Comms[op.Comm]
	text += cmp.Or(onComm(c), " on "+evidence.World)
	return withArguments(text, arguments(c, op, root))
}
