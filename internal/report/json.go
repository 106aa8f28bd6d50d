package report

import (
	"encoding/json"
	"fmt"
	"strings"
)

// This file holds what all reports in JSON share.

// jsonFormat is the version of the JSON reports. It stays the same as long as fields are only added.
const jsonFormat = 1

// jsonLine returns a report as one line. Reports hold no type that JSON lacks, so marshalling does not fail.
func jsonLine(report any) string {
	text, _ := json.Marshal(report)
	return string(text) + "\n"
}

func newerFormatError(format int) error {
	return fmt.Errorf("it has format %d, and this rankrun reads format %d; use a newer one", format, jsonFormat)
}

func damagedError(cause error) error { return fmt.Errorf("it is damaged or cut short: %w", cause) }

func looksLikeJSON(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "{") }
