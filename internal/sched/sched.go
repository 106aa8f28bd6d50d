// Package sched starts an agent on a host, and hands back the link to it.
//
// There are two ways: as a child on the launcher's own host, and through a
// remote shell.
package sched

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/rankrun/rankrun/internal/proc"
)

// The first arguments by which rankrun starts other parts of itself.
const (
	AgentRole = "--internal-agent"       // then a job id and a host number
	LocalRole = "--internal-local-agent" // the same, for a child of the job
	GuardRole = "--internal-guard"       // the same
	BuildRole = "--internal-build"       // prints Build
)

// LinkFD is where an agent reads its link. The descriptors below are the user's, and pass to the ranks.
const LinkFD = 8

// Argv returns the command line of an agent or a guard.
func Argv(role, job string, host int) []string {
	return []string{"rankrun", role, job, strconv.Itoa(host)}
}

// Build returns the Go build id of this program, or "" if it was stripped of it.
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
	return hex.EncodeToString(note)
}

// A Carrier is the child that holds the far end of a link: an agent, or a remote shell.
type Carrier struct {
	In  io.Reader // past the greeting
	Out *os.File
	Pid int

	ended  chan struct{}
	status syscall.WaitStatus
	said   *tail // a remote shell's stderr
}

func newCarrier() *Carrier { return &Carrier{ended: make(chan struct{})} }

func (c *Carrier) watch(status syscall.WaitStatus) {
	if !status.Stopped() {
		c.status = status
		close(c.ended)
	}
}

// Ended is closed when the child has ended.
func (c *Carrier) Ended() <-chan struct{} { return c.ended }

// Status returns how the child ended, and false while it runs.
func (c *Carrier) Status() (syscall.WaitStatus, bool) {
	select {
	case <-c.ended:
		return c.status, true
	default:
		return 0, false
	}
}

// Kill ends the child and its process group, if it still runs.
func (c *Carrier) Kill() {
	if _, ended := c.Status(); !ended {
		_ = syscall.Kill(-c.Pid, syscall.SIGKILL) // it may have just ended
	}
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu     sync.Mutex
	text   []byte
	closed chan struct{}
}

func (t *tail) Write(data []byte) (int, error) {
	const size = 2 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, data...)
	t.text = t.text[max(0, len(t.text)-size):]
	return len(data), nil
}

// lines returns the last few lines that are not blank.
func (t *tail) lines() (lines []string) {
	const most = 6
	t.mu.Lock()
	defer t.mu.Unlock()
	for line := range bytes.Lines(t.text) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			lines = append(lines, string(line))
		}
	}
	return lines[max(0, len(lines)-most):]
}
