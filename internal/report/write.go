package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/profile"
)

// This file saves reports. It is the only one of the package that touches files.

// Save replaces a file with the report, in the format that the file's extension asks for.
func Save(path string, d *diagnose.Diagnosis) error {
	render := byExtension(path, DiagnosisText, DiagnosisJSON, DiagnosisHTML)
	return Write(path, render(d))
}

// SaveProfile replaces a file with the profile, in the format that the file's ending asks for.
func SaveProfile(path string, p *profile.Profile) error {
	render := byExtension(path, ProfileText, ProfileJSON, ProfileHTML)
	switch name := strings.ToLower(path); {
	case strings.HasSuffix(name, ".pb.gz"):
		render = ProfilePprof
	case strings.HasSuffix(name, ".folded"):
		render = ProfileFolded
	}
	return Write(path, render(p))
}

// ExpandName puts a job's id in place of %j in the name of a report's file, and % in place of %%.
func ExpandName(pattern, id string) string {
	return strings.NewReplacer("%%", "%", "%j", id).Replace(pattern)
}

// Save replaces a file with the check, in the format that the file's extension asks for.
func (c Check) Save(path string) error {
	render := byExtension(path, c.Text, c.JSON, c.HTML)
	return Write(path, render())
}

func byExtension[T any](path string, text, json, html T) T {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".json":
		return json
	case ".html", ".htm":
		return html
	}
	return text
}

// Write replaces a file atomically, so that a reader never sees half of it. Where that cannot be done it writes to the
// path itself: for a link, a device, or a file in a directory that takes no new ones.
func Write(path, content string) error {
	data := []byte(content)
	if replaceAtomically(path, data) {
		return nil
	}
	if err := os.WriteFile(path, data, 0o666); err != nil {
		return fmt.Errorf("cannot write the report %s: %w", path, errors.Unwrap(err))
	}
	return nil
}

// replaceAtomically renames a new file to path, and reports whether that has worked. It leaves alone what is not a
// regular file.
func replaceAtomically(path string, data []byte) bool {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return false
	}
	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	defer os.RemoveAll(partial)
	return os.WriteFile(partial, data, 0o666) == nil && os.Rename(partial, path) == nil
}
