// Package mca reads Open MPI's parameter files.
package mca

import (
	"strings"
)

// A Line sets one parameter.
type Line struct {
	Number     int
	Key, Value string
}

// Parse passes over lines of other forms, as Open MPI does.
func Parse(text string) (lines []Line) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		key, value, ok := strings.Cut(line, "=")
		if key = strings.TrimSpace(key); !ok || key == "" || strings.HasPrefix(key, "#") {
			continue
		}
		value, _, _ = strings.Cut(value, " #")
		value, _, _ = strings.Cut(value, "\t#")
		if value = strings.TrimSpace(value); len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
			value = value[1 : len(value)-1]
		}
		lines = append(lines, Line{number, key, value})
	}
	return lines
}
