package fleet

import (
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/launch/console"
	"github.com/rankrun/rankrun/internal/system/hung"
)

// This file holds what the launcher writes to stderr besides messages, and what it asks of its terminal.

// IsTerminal reports whether a descriptor is a terminal.
func IsTerminal(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}

func hasControllingTerminal() bool {
	tty, err := os.Open("/dev/tty")
	return err == nil && tty.Close() == nil
}

// WriteStderr writes past the console. It gives up after timeout, since stderr may be as blocked as the console is.
func WriteStderr(text string, timeout time.Duration) {
	hung.Finishes(timeout, func() {
		_, _ = syscall.Write(2, []byte(text)) // there is nowhere else to report a failure
	})
}

// showStatus shows a line, cut to the screen's width, if stderr is a terminal. An empty line removes the previous one.
func showStatus(c *console.Console, line string) {
	screen, err := unix.IoctlGetWinsize(2, unix.TIOCGWINSZ)
	if err != nil {
		return
	}
	if screen.Col > 0 {
		line = line[:min(len(line), int(screen.Col)-1)]
	}
	c.Status(line)
}

// progress shows how far a check has come. On a terminal it keeps one line up to date. Elsewhere it prints a line for
// each stage, which is the text before any colon.
type progress struct {
	console *console.Console
	quiet   bool
	stage   string
}

func newProgress(c *console.Console, quiet bool) *progress {
	return &progress{console: c, quiet: quiet}
}

func (p *progress) show(text string) {
	stage, _, _ := strings.Cut(text, ":")
	switch {
	case p.quiet:
	case IsTerminal(2):
		p.console.Status("rankrun: " + text)
	case stage != p.stage:
		p.stage = stage
		p.console.Print(words.Message(stage))
	}
}

func (p *progress) end() { p.console.Status("") }
