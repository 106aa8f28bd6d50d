//go:build !shorttimes

package evidence

import "time"

// This file holds the times of a normal build. times_short.go replaces it in tests.

// BlockedAfter is how long a rank must have stood still before it is taken to wait.
// The times of the agents' sampling and of the watchdog are derived from it.
const BlockedAfter = 2 * time.Second
