package evidence

import "slices"

// This file holds what a survey can be asked to gather.

// Stacks says whose stacks a survey takes.
type Stacks int

// The choices of stacks.
const (
	NoStacks    Stacks = iota
	OnlyPlaces         // none, but the places of collectives are looked up, which stops no rank
	StillStacks        // of ranks that are not known to make progress
	AllStacks
	AllThreads // as AllStacks, and those of every thread are kept
)

// A Scope says which communicators a survey covers, besides those that a host's own ranks wait on.
type Scope struct {
	All   bool
	Comms []CommID // in rising order: their collectives
	Flows []CommID // in rising order: their messages
}

// Wants reports whether a communicator's collectives are asked for, and its messages.
func (s Scope) Wants(id CommID) (collectives, messages bool) {
	_, collectives = slices.BinarySearch(s.Comms, id)
	_, messages = slices.BinarySearch(s.Flows, id)
	return s.All || collectives, s.All || messages
}

// Needs returns what a further survey must cover to explain the waits of this one.
func (s *Snapshot) Needs() (scope Scope) {
	for _, h := range s.Hosts {
		for _, g := range h.Groups {
			for _, op := range g.Posted {
				scope.Comms = append(scope.Comms, op.Comm)
				if !op.Kind.IsCollective() {
					scope.Flows = append(scope.Flows, op.Comm)
				}
			}
		}
	}
	for _, spawned := range s.Spawned {
		needs := spawned.Needs()
		scope.Comms = append(scope.Comms, needs.Comms...)
		scope.Flows = append(scope.Flows, needs.Flows...)
	}
	slices.Sort(scope.Comms)
	slices.Sort(scope.Flows)
	return Scope{Comms: slices.Compact(scope.Comms), Flows: slices.Compact(scope.Flows)}
}
