package alloc

import (
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/system/textfile"
)

// This file reads the host files that schedulers and users write.

// ReadHostFile reads and parses a host file. It blocks if the file system does.
func ReadHostFile(path string, style hostlist.Style) (*hostlist.List, error) {
	text, err := textfile.Read("host file", path)
	if err != nil {
		return nil, err
	}
	entries, err := hostlist.ParseFile(path, text)
	return &hostlist.List{Source: "the host file " + path, Style: style, Entries: entries}, err
}
