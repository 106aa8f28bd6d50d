package hostlist

import "github.com/rankrun/rankrun/internal/system/textfile"

// This file holds the package's only I/O.

// ReadFile reads and parses a host file. It blocks if the file system does.
func ReadFile(path string, style Style) (*List, error) {
	text, err := textfile.Read("host file", path)
	if err != nil {
		return nil, err
	}
	entries, err := ParseFile(path, text)
	return &List{Source: "the host file " + path, Style: style, Entries: entries}, err
}
