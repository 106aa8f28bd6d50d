package cmdline

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// This file splits text into words as a shell does, for app files and for parameters that hold a command. It knows
// quotes, backslashes and comments, and expands nothing.

// A line is the words of one line of text, together with those of the lines that continue it.
type line struct {
	number int // of its first line, from 1
	words  []string
}

// splitWords returns the words of all lines of text.
func splitWords(text string) (words []string, err error) {
	lines, err := splitLines(text)
	for _, line := range lines {
		words = append(words, line.words...)
	}
	return words, errors.Unwrap(err) // The line number is of no use outside a file.
}

// splitLines returns the lines that have words. An error starts with its line number.
func splitLines(text string) ([]line, error) {
	var s splitter
	number := 0
	for raw := range strings.Lines(text) {
		number++
		if len(s.current.words) == 0 {
			s.current.number = number
		}
		if err := s.scan(strings.TrimRightFunc(raw, unicode.IsSpace)); err != nil {
			return nil, fmt.Errorf("%d: %w", number, err)
		}
	}
	s.endLine()
	return s.lines, nil
}

type splitter struct {
	lines   []line
	current line
	word    []byte
	inWord  bool // a word has begun; it may still be empty, as after ""
}

// noBreakSpace is what a web page makes of a space. It separates words too.
const noBreakSpace = "\u00a0"

// scan reads one line of text. A quote must be closed on the line that opens it.
func (s *splitter) scan(text string) error {
	var quote byte // the quote that is open, or 0
	for i := 0; i < len(text); i++ {
		switch b, rest := text[i], text[i:]; {
		case b == 0:
			return errors.New("this is not a text file, or was saved as UTF-16 with no byte order mark; " +
				"save it as UTF-8")
		case b == quote:
			quote = 0
		case rest == `\` && quote == 0: // The next line continues this one.
			s.endWord()
			return nil
		case startsWithEscape(rest, quote):
			i++
			s.add(text[i])
		case quote != 0:
			s.add(b)
		case b == '"' || b == '\'':
			quote = b
			s.inWord = true
		case s.startsComment(rest):
			i = len(text)
		case b == ' ' || b == '\t':
			s.endWord()
		case strings.HasPrefix(rest, noBreakSpace):
			i += len(noBreakSpace) - 1
			s.endWord()
		default:
			s.add(b)
		}
	}
	if quote != 0 {
		return fmt.Errorf("a %c quote is never closed; close it on the same line", quote)
	}
	s.endLine()
	return nil
}

// startsWithEscape reports whether text starts with a backslash that makes the next byte literal. Outside quotes
// every backslash does, in double quotes only one before a quote or a backslash, and in single quotes none.
func startsWithEscape(text string, quote byte) bool {
	if len(text) < 2 || text[0] != '\\' || text[1] == 0 {
		return false
	}
	return quote == 0 || quote == '"' && (text[1] == '"' || text[1] == '\\')
}

// startsComment takes "#" at the start of any word. It takes "//" only at the start of a line, since a path may
// begin with it.
func (s *splitter) startsComment(text string) bool {
	return !s.inWord && (text[0] == '#' || len(s.current.words) == 0 && strings.HasPrefix(text, "//"))
}

func (s *splitter) add(b byte) {
	s.word = append(s.word, b)
	s.inWord = true
}

func (s *splitter) endWord() {
	if s.inWord {
		s.current.words = append(s.current.words, string(s.word))
		s.word = s.word[:0]
		s.inWord = false
	}
}

func (s *splitter) endLine() {
	s.endWord()
	if len(s.current.words) > 0 {
		s.lines = append(s.lines, s.current)
		s.current = line{}
	}
}
