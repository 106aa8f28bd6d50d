// Package mca parses Open MPI's parameter files, such as mca-params.conf. MCA is
// Open MPI's Modular Component Architecture, whose settings are lines of the form
// "key = value".
//
// The package touches nothing: the caller reads the file. It does not know which
// keys exist.
package mca

import "strings"

// A Line sets one parameter.
type Line struct {
	Number     int // counted from 1
	Key, Value string
}

// Parse returns the lines that set a parameter, in order. It skips comments and
// malformed lines, as Open MPI does.
func Parse(text string) (lines []Line) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		key, value, ok := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		if ok && key != "" && !strings.HasPrefix(key, "#") {
			lines = append(lines, Line{Number: number, Key: key, Value: cleanValue(value)})
		}
	}
	return lines
}

// cleanValue removes a trailing comment, and the blanks and double quotes around a
// value. A "#" starts a comment only after a blank.
func cleanValue(value string) string {
	value, _, _ = strings.Cut(value, " #")
	value, _, _ = strings.Cut(value, "\t#")
	value = strings.TrimSpace(value)
	if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
		return value[1 : len(value)-1]
	}
	return value
}
