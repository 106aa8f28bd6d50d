package remote

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
)

// This file holds the conventions by which one rankrun process starts and recognises another.

// The first arguments by which rankrun starts other parts of itself.
const (
	AgentRole           = "--internal-agent"  // followed by a job id and a host number
	GuardRole           = "--internal-guard"  // followed by the same, and a build; see TakeOverShell
	ConnectingGuardRole = "--internal-caller" // followed by GuardArgs; the guard connects to its parent
)

// LinkFD is the descriptor on which an agent reads its link. It writes on the next. The descriptors below belong to
// the user, and pass to the ranks.
const LinkFD = 8

// StartsRankrun reports whether some command lines include one that starts an agent or a guard.
func StartsRankrun(commands string) bool {
	marks := append(alloc.StarterMarks(), AgentRole, ConnectingGuardRole)
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(commands, mark) })
}

// roleArgs returns the arguments of an agent, with which those of a guard behind a remote shell begin.
func roleArgs(role, job string, host int) []string { return []string{role, job, strconv.Itoa(host)} }
