// Package remote reads a scheduler's allocation, and starts rankrun's own
// processes: an agent as a child, and the guard of another host through a
// remote shell or the scheduler. Each scheduler has one file.
package remote

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rankrun/rankrun/internal/cluster/alloc"
	"github.com/rankrun/rankrun/internal/system/proc"
)

// The first arguments by which rankrun starts other parts of itself.
const (
	AgentRole           = "--internal-agent"  // then a job id and a host number
	GuardRole           = "--internal-guard"  // the same; its link is stdin and stdout
	ConnectingGuardRole = "--internal-caller" // then an Errand; a guard that calls its parent
	BuildRole           = "--internal-build"  // prints Build
)

// StartsRankrun reports whether any of some command lines is that of an agent or a guard.
func StartsRankrun(commands string) bool {
	marks := append(alloc.StarterMarks(), AgentRole, ConnectingGuardRole)
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(commands, mark) })
}

// LinkFD is where an agent reads its link. The descriptors below are the user's, and pass to the ranks.
const LinkFD = 8

// argv returns the command line of an agent or a guard.
func argv(role, job string, host int) []string {
	return []string{"rankrun", role, job, strconv.Itoa(host)}
}

// Build returns a digest of this program's Go build id, or "" if it was stripped of it.
func Build() string {
	file, err := elf.Open(proc.Self)
	if err != nil {
		return ""
	}
	defer file.Close()
	section := file.Section(".note.go.buildid")
	if section == nil {
		return ""
	}
	note, _ := section.Data()
	return fmt.Sprintf("%.8x", sha256.Sum256(note))
}
