package diagnose

import (
	"fmt"
	"strings"

	"github.com/rankrun/rankrun/internal/base/idset"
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

// othersSentence names the first few places. Groups that differ only in details which it leaves out count as one.
func othersSentence(groups []Group) string {
	const maxShown = 3
	var places []string
	ranksAt := map[string]idset.Set{}
	hidden := 0
	for _, g := range groups {
		place := ofWorld(g.World) + " " + g.Doing +
			atPlace(evidence.Frame{Function: g.Function, File: g.File, Line: g.Line})
		if ranksAt[place] == nil && len(places) == maxShown {
			hidden += g.Ranks.Len()
			continue
		}
		if ranksAt[place] == nil {
			places = append(places, place)
		}
		ranksAt[place] = ranksAt[place].Union(g.Ranks)
	}
	for i, place := range places {
		places[i] = words.Ranks(ranksAt[place]) + place
	}
	if hidden > 0 {
		places = append(places, fmt.Sprintf("%d more elsewhere, which rankrun why lists", hidden))
	}
	if places == nil {
		return ""
	}
	return "The other ranks: " + strings.Join(places, "; ") + "."
}
