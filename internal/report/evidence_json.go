package report

import (
	"slices"

	"github.com/rankrun/rankrun/internal/model/evidence"
)

// This file writes evidence alone, within a limit on its size, for the record of an ended job.

// EvidenceJSON returns what ReadEvidence can read. If all of the evidence would take more than limit bytes, it leaves
// out hosts, half of them at a time, and says so in a gap.
func EvidenceJSON(whole *evidence.Snapshot, limit int) string {
	s := *whole
	s.Hosts = slices.Clone(s.Hosts)
	for {
		text := jsonLine(struct {
			Format   int                `json:"format"`
			Evidence *evidence.Snapshot `json:"evidence"`
		}{jsonFormat, &s})
		switch {
		case len(text) <= limit:
			return text
		case len(s.Hosts) > 0 || s.Spawned != nil:
			s.Hosts, s.Spawned = s.Hosts[:len(s.Hosts)/2], nil
			s.Gaps = []evidence.Gap{{Text: "the record had room for only some hosts; --report FILE keeps them all"}}
		case s.End != nil && len(s.End.Failures) > 1:
			end := *s.End
			end.Failures = end.Failures[:1]
			s.End = &end
		default:
			return ""
		}
	}
}
