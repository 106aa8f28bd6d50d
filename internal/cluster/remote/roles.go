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

// This file holds the conventions by which one rankrun process starts and recognises another.

// The first arguments by which rankrun starts other parts of itself.
const (
	AgentRole           = "--internal-agent"  // followed by a job id and a host number
	GuardRole           = "--internal-guard"  // followed by the same; the guard's link is its stdin and stdout
	ConnectingGuardRole = "--internal-caller" // followed by GuardArgs; the guard connects to its parent
	BuildRole           = "--internal-build"  // prints Build
)

// LinkFD is the descriptor on which an agent reads its link. It writes on the next. The descriptors below belong to
// the user, and pass to the ranks.
const LinkFD = 8

// StartsRankrun reports whether some command lines include one that starts an agent or a guard.
func StartsRankrun(commands string) bool {
	marks := append(alloc.StarterMarks(), AgentRole, ConnectingGuardRole)
	return slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(commands, mark) })
}

// roleArgs returns the arguments of an agent, or of a guard behind a remote shell.
func roleArgs(role, job string, host int) []string { return []string{role, job, strconv.Itoa(host)} }

// Build returns a digest of this program's Go build id, or "" if it was stripped of it. All processes of a job must
// be the same build, since the messages between them are not stable across versions.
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
