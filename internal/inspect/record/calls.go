// Package record is the flight recorder: a small C library that is preloaded
// into ranks, the means to build and install it, and the reader of its page.
package record

import (
	"embed"
	"slices"
	"strings"
	"sync"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

//go:embed c
var source embed.FS

// A wrapper is a line of c/calls.h.
type wrapper struct {
	name, role string
	returns    bool // at once, with a request
}

var wrappers = sync.OnceValue(func() (all []wrapper) {
	text, _ := source.ReadFile("c/calls.h") // it is embedded
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "CALL(") || strings.HasPrefix(line, "WIDE(") {
			columns := strings.Split(strings.TrimSuffix(line[len("CALL("):], ")\n"), ", ")
			all = append(all, wrapper{"MPI_" + columns[0], columns[1], slices.Contains(columns, "request") || slices.Contains(columns, "persistent")})
		}
	}
	return all
})

// wrapperOf also takes a number that a wild write has left.
func wrapperOf(op int) wrapper {
	if op >= len(wrappers()) {
		return wrapper{name: "an MPI call", role: "OTHER"}
	}
	return wrappers()[op]
}

func (w wrapper) sendKind() evidence.Kind {
	switch w.role {
	case "SYNCHRONOUS":
		return evidence.Synchronous
	case "BUFFERED":
		return evidence.Buffered
	}
	return evidence.Send
}

// collectiveKind says whom one member is sure to wait for. A library may skip a collective that has no data.
func (w wrapper) collectiveKind(isRoot, hasData bool) evidence.Kind {
	switch {
	case w.role == "FILE_ALL":
		return evidence.OfFile
	case w.role == "BRIDGE":
		return evidence.OfTwoGroups
	case hasData && (w.role == "ALL" || w.role == "TO_ROOT" && isRoot):
		return evidence.OfAll
	case hasData && w.role == "FROM_ROOT" && !isRoot:
		return evidence.OfRoot
	}
	return evidence.OfSome
}

func (w wrapper) waitKind() evidence.Kind {
	switch w.role {
	case "AWAIT_ANY":
		return evidence.ForAny
	case "FILE_OWN":
		return evidence.ForFile
	case "OUTSIDE":
		return evidence.ForOutsiders
	}
	return evidence.ForAll
}
