//go:build shorttimes

package evidence

import "time"

// Settling is a tenth of its usual value in the build that tests use to try
// thousands of correct programs for a false proof.
const Settling = 200 * time.Millisecond
