package jobstate

import (
	"strings"

	"github.com/rankrun/rankrun/internal/launch/fleet/fleetstate"
	"github.com/rankrun/rankrun/internal/launch/fleet/step"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// This file passes what ranks and their MPI libraries print to the console.

func (s shared) source(h *fleetstate.Host, worldID int) Source {
	source := Source{Host: h.Number, Hostname: h.Name}
	if w := s.worlds.byID[worldID]; w != nil { // what a rank has left running may print after its world is forgotten
		source.WorldSize = w.Size
	}
	return source
}

func (s shared) writeOutput(h *fleetstate.Host, m *msg.Output) {
	if !s.Output.IsDropped() {
		s.Queue.Add(WriteOutput{Source: s.source(h, m.Proc.World), Output: m})
	}
}

// writeLog prints a library's help text once, however many ranks send it.
func (s shared) writeLog(h *fleetstate.Host, text string) {
	if s.Output.IsDropped() {
		return
	}
	isNew := s.Print.Remember(text)
	if isNew {
		s.Queue.Add(step.Print{Text: strings.TrimSuffix(text, "\n") + "\n"})
	}
	s.Queue.Add(CreditLog{Host: h.Number, Size: len(text)})
}
