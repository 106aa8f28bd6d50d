package core

import "testing"

func TestCallTargetsAreFound(t *testing.T) {
	// The search fails, and so reports true, unless it finds this package's own calls. The tests are part of it.
	if mayStartGoroutinesLater() {
		t.Error("a call of time.AfterFunc or the like is found outside this package, or none is found inside")
	}
}
