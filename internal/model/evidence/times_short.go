//go:build shorttimes

package evidence

import "time"

// This file replaces times.go in a build with the tag shorttimes.

// BlockedAfter is a tenth of its usual value in the build that tests use to try
// thousands of correct programs for a false proof.
const BlockedAfter = 200 * time.Millisecond
