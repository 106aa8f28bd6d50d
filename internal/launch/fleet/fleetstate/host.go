package fleetstate

import (
	"slices"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// This file holds what the fleet knows about one host.

// A Host is one name for which a guard or an agent is started.
//
// Several Hosts may turn out to be one machine, if it has several names or if the scheduler starts several tasks on
// it. The first to say Hello is the primary, and has the machine's only agent.
type Host struct {
	Number   int // its index in the Roster
	Name     string
	IsLocal  bool       // its agent is the launcher's own child
	Hello    *msg.Hello // nil until it has come
	TaskCPUs idset.Set  // the CPUs that the scheduler has given to the tasks on it, where it binds tasks

	login       hostlist.Host
	slots       int   // that the host lists give it, where they count slots
	primary     *Host // nil if this is the primary
	isExtraTask bool  // it was started only to hold cores, or to receive the scheduler's signals
	isOptional  bool  // the work can do without it

	parent   *Host // in the tree; nil for the launcher
	children []*Host
	depth    int
	progress string // the stage that its start has reached
	isMoving bool   // from the launcher to its parent
	welcomed bool

	silenceReported bool
	hasNoProcesses  bool      // they have ended, after a scheduler's SIGTERM
	givenUp         bool      // its agent has been ordered killed
	blockedOn       []string  // the files that its processes were then blocked on
	done            *msg.Done // nil unless its agent has finished in good order
	ended           bool      // nothing more will come from its agent
}

// HasEnded reports whether nothing more will come from the host's agent, or it has none.
func (h *Host) HasEnded() bool { return h.ended }

// IsPrimary reports whether the host's agent serves its machine.
func (h *Host) IsPrimary() bool { return h.primary == nil }

// hasAgent reports whether the host's agent is there to be asked.
func (h *Host) hasAgent() bool { return h.welcomed && !h.ended }

// setParent makes the host a child of parent, or for nil of the launcher.
func (h *Host) setParent(parent *Host) {
	if h.parent != nil {
		h.parent.children = slices.DeleteFunc(h.parent.children, func(child *Host) bool { return child == h })
	}
	h.parent = parent
	h.depth = 0
	if parent != nil {
		parent.children = append(parent.children, h)
		h.depth = parent.depth + 1
	}
}

// subtree returns the host and all that it relays for.
func (h *Host) subtree() []*Host {
	hosts := []*Host{h}
	for i := 0; i < len(hosts); i++ {
		hosts = append(hosts, hosts[i].children...)
	}
	return hosts
}
