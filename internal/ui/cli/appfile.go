package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/rankrun/rankrun/internal/system/textfile"
)

// readAppFile reads the programs of a job from a file, one with its options on each line.
func (c *command) readAppFile(table []option) error {
	path, outer := c.appFile, c.segments[0]
	if len(outer.argv) > 0 {
		return fmt.Errorf("programs are named both in %s and on the command line; put them all in one place", path)
	}
	text, err := textfile.Read("app file", path)
	if err != nil {
		return err
	}
	lines, err := splitLines(text)
	if err != nil {
		return fmt.Errorf("%s:%w", path, err)
	}
	c.appFile, c.segments = "", []*segment{{}}
	for _, line := range lines {
		if len(c.current().argv) > 0 {
			c.segments = append(c.segments, &segment{})
		}
		err := c.readArgs(table, line.words)
		if err == nil && c.appFile != "" {
			err = errors.New("one app file cannot name another; copy its lines here")
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, line.number, err)
		}
	}
	if last := c.current(); len(last.argv) == 0 {
		if len(c.segments) == 1 || last.touched && !endsWithColon(lines) {
			return fmt.Errorf("the app file %s ends with no program; write lines such as: -n 4 ./solver", path)
		}
		c.segments = c.segments[:len(c.segments)-1]
	}
	for _, s := range c.segments {
		s.inherit(outer)
	}
	return nil
}

func endsWithColon(lines []line) bool {
	last := lines[len(lines)-1].words
	return last[len(last)-1] == ":"
}

// inherit fills in what the command line says around an app file.
func (s *segment) inherit(outer *segment) {
	if s.count == 0 {
		s.count = outer.count
	}
	if s.perHost == 0 {
		s.perHost = outer.perHost
	}
	if s.hostOption == nil && s.hostFile.path == "" {
		s.hostOption, s.hostStyle = outer.hostOption, outer.hostStyle
	}
	if s.hostFile.path == "" {
		s.hostFile = outer.hostFile
	}
	if s.dir == "" {
		s.dir = outer.dir
	}
	if s.choice == envUnsaid {
		s.choice, s.list = outer.choice, outer.list
	}
	s.path = append(s.path, outer.path...)
	s.set = slices.Concat(outer.set, s.set)
}

// A line is the words of one line of a file, with those that continue it.
type line struct {
	number int
	words  []string
}

// splitLines parts text into words as a shell does, with quotes, backslashes
// and comments, but expands nothing. An error starts with its line number.
func splitLines(text string) ([]line, error) {
	var s splitter
	number := 0
	for raw := range strings.Lines(text) {
		number++
		if len(s.words) == 0 {
			s.number = number
		}
		raw = strings.TrimRightFunc(raw, unicode.IsSpace)
		if err := s.scan(raw); err != nil {
			return nil, fmt.Errorf("%d: %w", number, err)
		}
	}
	s.endLine()
	return s.lines, nil
}

type splitter struct {
	line
	lines  []line
	word   []byte
	inWord bool
}

func (s *splitter) scan(text string) error {
	var quote byte
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == 0:
			return errors.New("this is not a text file, or was saved as UTF-16 with no byte order mark; save it as UTF-8")
		case b == quote:
			quote = 0
		case b == '\\' && quote == 0 && i == len(text)-1:
			s.endWord()
			return nil
		case b == '\\' && i < len(text)-1 && text[i+1] != 0 && (quote == 0 || quote == '"' && strings.IndexByte(`"\`, text[i+1]) >= 0):
			i++
			s.word, s.inWord = append(s.word, text[i]), true
		case quote != 0:
			s.word = append(s.word, b)
		case b == '"' || b == '\'':
			quote, s.inWord = b, true
		case b == '#' && !s.inWord, len(s.words) == 0 && !s.inWord && strings.HasPrefix(text[i:], "//"):
			i = len(text)
		case b == ' ' || b == '\t':
			s.endWord()
		case strings.HasPrefix(text[i:], "\u00a0"): // what a web page makes of a space
			i++
			s.endWord()
		default:
			s.word, s.inWord = append(s.word, b), true
		}
	}
	if quote != 0 {
		return fmt.Errorf("a %c quote is never closed; close it on the same line", quote)
	}
	s.endLine()
	return nil
}

func (s *splitter) endWord() {
	if s.inWord {
		s.words, s.word, s.inWord = append(s.words, string(s.word)), s.word[:0], false
	}
}

func (s *splitter) endLine() {
	if s.endWord(); len(s.words) > 0 {
		s.lines, s.line = append(s.lines, s.line), line{}
	}
}
