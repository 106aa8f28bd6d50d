package step

import (
	"fmt"

	"github.com/rankrun/rankrun/internal/base/words"
)

// This file turns rankrun's own messages into effects.

// A Printer adds rankrun's own messages to a Queue, as --quiet and --verbose allow.
type Printer struct {
	queue          *Queue
	quiet, verbose bool
	printed        map[string]bool
}

// NewPrinter returns a Printer that adds to queue.
func NewPrinter(queue *Queue, quiet, verbose bool) *Printer {
	return &Printer{queue: queue, quiet: quiet, verbose: verbose, printed: map[string]bool{}}
}

// Always prints a message, even under --quiet.
func (p *Printer) Always(format string, args ...any) {
	p.queue.Add(Print{Text: words.Message(fmt.Sprintf(format, args...))})
}

// Note prints a message, except under --quiet.
func (p *Printer) Note(format string, args ...any) {
	if !p.quiet {
		p.Always(format, args...)
	}
}

// Verbose prints a message only under --verbose.
func (p *Printer) Verbose(format string, args ...any) {
	if p.verbose {
		p.Always(format, args...)
	}
}

// Once prints a message unless it has been printed before, as when every host sends the same.
func (p *Printer) Once(text string) {
	isNew := p.Remember(text)
	if isNew {
		p.Always("%s", text)
	}
}

// Remember notes a text, and reports whether it is new. To bound its memory, it starts afresh after 1,000
// different texts.
func (p *Printer) Remember(text string) (isNew bool) {
	const maxRemembered = 1000
	if len(p.printed) >= maxRemembered {
		clear(p.printed)
	}
	seen := p.printed[text]
	p.printed[text] = true
	return !seen
}
