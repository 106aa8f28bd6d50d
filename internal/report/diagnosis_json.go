package report

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file writes a diagnosis as JSON, and reads its evidence back.

// MaxSaved is the size of the largest saved report that is read.
const MaxSaved = 512 << 20

// DiagnosisJSON returns a diagnosis with all its evidence.
func DiagnosisJSON(d *diagnose.Diagnosis) string {
	return jsonLine(struct {
		Format int `json:"format"`
		*diagnose.Diagnosis
	}{jsonFormat, d})
}

// FailureJSON returns what a job answers instead of a diagnosis that it could not make.
func FailureJSON(reason error) string {
	return jsonLine(struct {
		Failure string `json:"failure"`
		Format  int    `json:"format"`
	}{reason.Error(), jsonFormat})
}

// ReadEvidence returns the evidence of a diagnosis in JSON, once it has passed its Check.
func ReadEvidence(text string) (*evidence.Snapshot, error) {
	var saved struct {
		Format   int                `json:"format"`
		Evidence *evidence.Snapshot `json:"evidence"`
		Failure  string             `json:"failure"`
	}
	err := json.Unmarshal([]byte(text), &saved)
	_, isSyntaxError := errors.AsType[*json.SyntaxError](err)
	switch {
	case saved.Format > jsonFormat:
		return nil, newerFormatError(saved.Format)
	case saved.Failure != "" && saved.Evidence == nil:
		return nil, fmt.Errorf("no report could be made: %.300s", saved.Failure)
	case isSyntaxError && !looksLikeJSON(text), err == nil && saved.Evidence == nil:
		return nil, errors.New("it is not a report in JSON; save one with --report FILE.json")
	case err != nil:
		return nil, damagedError(err)
	}
	if err := checkSaved(saved.Evidence, len(text)); err != nil {
		return nil, damagedError(err)
	}
	return saved.Evidence, nil
}

// checkSaved refuses evidence that is inconsistent, or that claims far more than its length in bytes can describe.
// A tiny file could otherwise take minutes and gigabytes to explain. A real report is long enough, because a host that
// has answered lists a pid for each rank. The allowance is for a large job of which few hosts have answered.
func checkSaved(s *evidence.Snapshot, length int) error {
	const allowance, perByte = 1 << 20, 8
	if err := s.Check(); err != nil {
		return err
	}
	if s.Extent() > allowance+perByte*length {
		return fmt.Errorf("its %d bytes are too few for the %d ranks, "+
			"their waits and their communicators that it claims", length, s.Size)
	}
	return nil
}
