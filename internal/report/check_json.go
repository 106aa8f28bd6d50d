package report

import (
	"encoding/json"
	"errors"

	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file writes a check as JSON, and reads its hosts back.

// JSON returns the differences and the findings in one list, and all the facts.
func (c Check) JSON() string {
	findings := []check.Finding{} // not nil, so that JSON has a list even if it is empty
	findings = append(findings, c.Differences...)
	findings = append(findings, c.Findings...)
	return jsonLine(struct {
		Format   int             `json:"format"`
		Findings []check.Finding `json:"findings"`
		*facts.Cluster
	}{jsonFormat, findings, c.Cluster})
}

// ReadHosts returns the hosts of a check in JSON.
func ReadHosts(text string) ([]facts.Host, error) {
	var saved struct {
		Format int          `json:"format"`
		Hosts  []facts.Host `json:"hosts"`
	}
	switch err := json.Unmarshal([]byte(text), &saved); {
	case saved.Format > jsonFormat:
		return nil, newerFormatError(saved.Format)
	case err != nil && looksLikeJSON(text):
		return nil, damagedError(err)
	case len(saved.Hosts) == 0:
		return nil, errors.New("it is not a saved check of any host; make one with rankrun check --save FILE")
	}
	return saved.Hosts, nil
}
