package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// savedFormat is the version of a diagnosis in JSON.
const savedFormat = 1

// MaxSaved is the most bytes of a saved report that are read.
const MaxSaved = 512 << 20

// DiagnosisJSON returns a diagnosis with all its evidence.
func DiagnosisJSON(d *diagnose.Diagnosis) string {
	text, _ := json.Marshal(struct { // it holds nothing that JSON lacks
		Format int `json:"format"`
		*diagnose.Diagnosis
	}{savedFormat, d})
	return string(text) + "\n"
}

// FailureJSON returns what a job answers in place of a diagnosis that it could not make.
func FailureJSON(reason error) string {
	text, _ := json.Marshal(map[string]any{"format": savedFormat, "failure": reason.Error()}) // cannot fail
	return string(text) + "\n"
}

// ReadEvidence returns the evidence of a diagnosis in JSON.
func ReadEvidence(text string) (*evidence.Snapshot, error) {
	var saved struct {
		Format   int                `json:"format"`
		Evidence *evidence.Snapshot `json:"evidence"`
		Failure  string             `json:"failure"`
	}
	err := json.Unmarshal([]byte(text), &saved)
	_, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case saved.Format > savedFormat:
		return nil, fmt.Errorf("it has format %d, and this rankrun reads format %d; use a newer one", saved.Format, savedFormat)
	case saved.Failure != "" && saved.Evidence == nil:
		return nil, fmt.Errorf("no report could be made: %.300s", saved.Failure)
	case isSyntax && !strings.HasPrefix(strings.TrimSpace(text), "{"), err == nil && saved.Evidence == nil:
		return nil, errors.New("it is not a report in JSON; save one with --report FILE.json")
	case err == nil:
		err = checkSaved(saved.Evidence, len(text))
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged or cut short: %w", err)
	}
	return saved.Evidence, nil
}

// checkSaved also refuses evidence that claims far more than its length in bytes can describe, since
// that would take minutes and gigabytes to explain. A host that has answered lists a pid for each rank.
// The allowance is for a large job of which few hosts have.
func checkSaved(s *evidence.Snapshot, length int) error {
	const allowance, perByte = 1 << 20, 8
	if err := s.Check(); err != nil {
		return err
	}
	if s.Extent() > allowance+perByte*length {
		return fmt.Errorf("its %d bytes are too few for the %d ranks, their waits and their communicators that it claims",
			length, s.Size)
	}
	return nil
}

// Save replaces a file with the report, in the form that its name's ending asks for.
func Save(path string, d *diagnose.Diagnosis) error {
	return Write(path, byEnding(path, DiagnosisText, DiagnosisJSON, DiagnosisHTML)(d))
}

func byEnding[T any](path string, text, json, html T) T {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".json":
		return json
	case ".html", ".htm":
		return html
	}
	return text
}

// Write replaces a file. A reader never sees half of it.
func Write(path, content string) error {
	text := []byte(content)
	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	defer os.RemoveAll(partial)
	// A link or a device is written through, and so is a file in a directory that takes no new ones.
	if info, err := os.Lstat(path); (err != nil || info.Mode().IsRegular()) && os.WriteFile(partial, text, 0o666) == nil && os.Rename(partial, path) == nil {
		return nil
	}
	if err := os.WriteFile(path, text, 0o666); err != nil {
		return fmt.Errorf("cannot write the report %s: %w", path, errors.Unwrap(err))
	}
	return nil
}
