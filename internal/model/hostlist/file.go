package hostlist

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// This file parses host files.

// ParseFile reads the text of the host file called name.
func ParseFile(name, text string) ([]Entry, error) {
	var entries []Entry
	number := 0
	commentStart := 0 // the line on which the open /* comment began
	inComment := false
	for line := range strings.Lines(text) {
		number++
		if !inComment {
			commentStart = number
		}
		line, inComment = stripComments(line, inComment)
		if strings.TrimSpace(line) == "" {
			continue
		}
		entry, err := parseLine(line)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
		entries = append(entries, entry)
	}
	switch {
	case inComment:
		return nil, fmt.Errorf("%s:%d: this /* comment never ends; close it with */", name, commentStart)
	case len(entries) == 0:
		return nil, fmt.Errorf("the host file %s names no host; write one on each line, such as: node1 slots=4", name)
	}
	return entries, nil
}

// stripComments removes "#", "//" and "/* */" comments. open says whether the
// line starts inside a block, and the second result whether it ends in one.
func stripComments(line string, open bool) (string, bool) {
	if !open && !strings.ContainsAny(line, "#/") {
		return line, false
	}
	var kept []byte
	for ; line != ""; line = line[1:] {
		switch {
		case open:
			if strings.HasPrefix(line, "*/") {
				line = line[1:]
				open = false
			}
		case line[0] == '#' || strings.HasPrefix(line, "//"):
			return string(kept), false
		case strings.HasPrefix(line, "/*"):
			line = line[1:]
			open = true
			kept = append(kept, ' ') // A comment separates the words around it.
		default:
			kept = append(kept, line[0])
		}
	}
	return string(kept), open
}

// parseLine reads a host, followed by settings of the form key=value.
func parseLine(line string) (Entry, error) {
	fields := strings.Fields(strings.ReplaceAll(line, "=", " = "))
	entry, err := parseHost(fields[0])
	if err != nil {
		return entry, err
	}
	for rest := fields[1:]; len(rest) > 0; rest = rest[3:] {
		if len(rest) < 3 || rest[1] != "=" {
			return entry, fmt.Errorf("%.40q is not a setting; "+
				"put one host on a line, and write its count as slots=4", rest[0])
		}
		if err := entry.set(strings.ToLower(rest[0]), rest[2]); err != nil {
			return entry, err
		}
	}
	if entry.Slots == 0 {
		entry.Slots = entry.Max
	}
	if entry.Max > 0 && entry.Max < entry.Slots {
		return entry, fmt.Errorf("max_slots=%d is below slots=%d; raise it or leave it out", entry.Max, entry.Slots)
	}
	return entry, nil
}

// set applies one setting. It knows all of Open MPI's spellings.
func (e *Entry) set(key, value string) (err error) {
	switch strings.ReplaceAll(key, "-", "_") {
	case "slots", "cpu", "count":
		if e.Slots != 0 {
			return fmt.Errorf("the count of %s is given twice; keep one", e.Name)
		}
		e.Slots, err = ParseCount(value)
	case "max_slots", "slots_max", "max_cpu", "cpu_max", "max_count", "count_max":
		e.Max, err = ParseCount(value)
	case "user", "username", "user_name":
		e.User = value
		err = checkUser(value)
	case "port":
		port, parseErr := strconv.ParseUint(value, 10, 16)
		if parseErr != nil {
			return fmt.Errorf("%.40q is not a port number", value)
		}
		e.Port = int(port)
	case "binding":
		return errors.New("a host cannot have a binding of its own; give --bind-to for all hosts, or use a rankfile")
	case "ifhn":
		return errors.New("a host cannot have an interface of its own; name the host by that address, or give -iface")
	default:
		return fmt.Errorf("%.40q is not a setting of a host; use slots, max_slots, user or port", key)
	}
	return err
}
