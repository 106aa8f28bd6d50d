//go:build shorttimes

package evidence

import "time"

// BlockedAfter is a tenth of its usual value in the build that tests use to try
// thousands of correct programs for a false proof.
const BlockedAfter = 200 * time.Millisecond
