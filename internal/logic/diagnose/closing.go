package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file holds what a diagnosis adds to the message with which a failed job ends.

// messageWidth leaves room for the indentation of a message.
const messageWidth = 98

// A Closing is those additions. Any of them may be empty.
type Closing struct {
	Headline string   // replaces the message's first line
	Lines    []string // follow that line
	Others   string   // ends the message, and says where the other ranks were
}

// Text returns the lines to put after the first one, and those to put at the end. Each begins with a newline.
func (c Closing) Text() (afterHeadline, atEnd string) {
	wrap := func(paragraphs ...string) (text string) {
		for _, paragraph := range paragraphs {
			if strings.HasPrefix(paragraph, " ") { // a line of source
				text += "\n" + paragraph
			} else if paragraph != "" {
				text += "\n" + strings.Join(words.Wrap(paragraph, messageWidth), "\n")
			}
		}
		return text
	}
	return wrap(c.Lines...), wrap(c.Others)
}

func placeLines(g Group) []string {
	if g.LocationText() == "" {
		return g.PathTexts()
	}
	lines := []string{g.LocationText()}
	if g.Source != "" {
		lines = append(lines, "  "+g.SourceText())
	}
	return append(lines, g.PathTexts()...)
}

// othersSentence names the largest few groups.
func othersSentence(groups []Group) string {
	const maxShown = 3
	var parts []string
	for _, g := range groups[:min(len(groups), maxShown)] {
		place := atPlace(evidence.Frame{Function: g.Function, File: g.File, Line: g.Line})
		parts = append(parts, fmt.Sprintf("%s%s %s%s", words.Ranks(g.Ranks), ofWorld(g.World), g.Doing, place))
	}
	if hidden := groups[len(parts):]; len(hidden) > 0 {
		ranks := 0
		for g := range slices.Values(hidden) {
			ranks += g.Ranks.Len()
		}
		parts = append(parts, fmt.Sprintf("%d more elsewhere, which rankrun why lists", ranks))
	}
	if parts == nil {
		return ""
	}
	return "The other ranks: " + strings.Join(parts, "; ") + "."
}
