package report

import (
	"cmp"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
)

// This file holds the wrapping of text for a terminal.

const textWidth = 100

// A textWriter collects a report for a terminal, line by line.
type textWriter struct {
	strings.Builder
	width int // 0 for the usual
}

func (w *textWriter) lineWidth() int { return cmp.Or(w.width, textWidth) }

// paragraph wraps text. Its first line starts with prefix, and further ones with as many spaces.
func (w *textWriter) paragraph(prefix, text string) {
	for _, line := range words.Wrap(text, w.lineWidth()-len(prefix)) {
		w.WriteString(prefix + words.Printable(line) + "\n")
		prefix = strings.Repeat(" ", len(prefix))
	}
}

// bullets writes an empty line, a heading and its items. It writes nothing if there are no items.
func (w *textWriter) bullets(heading string, items []string) {
	if len(items) > 0 {
		w.WriteString("\n" + heading + "\n")
	}
	for _, item := range items {
		w.paragraph("  - ", item)
	}
}
