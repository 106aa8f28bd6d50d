package words

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file works on whole texts, and prepares them for the terminal.

// HasPrefix reports whether text starts with any of prefixes.
func HasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// Capital capitalizes the first word of text, if that is a plain lower-case word.
// File names, options and the names rankrun and ptrace keep their spelling.
func Capital(text string) string {
	word, _, _ := strings.Cut(text, " ")
	isPlain := word != "" && !strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' })
	if !isPlain || word == "rankrun" || word == "ptrace" {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// Wrap breaks text into lines of at most width bytes. A longer word gets a line of its own.
func Wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

// Printable escapes control characters and invalid UTF-8, so that text from a
// file or a rank cannot control the terminal. Newlines and tabs are kept.
func Printable(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		isInvalid := r == utf8.RuneError && size == 1
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) && !isInvalid {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

// Message returns text as rankrun prints it: behind "rankrun: ", made printable,
// with further lines indented, and with a final newline.
func Message(text string) string {
	return "rankrun: " + strings.ReplaceAll(Printable(text), "\n", "\n  ") + "\n"
}
