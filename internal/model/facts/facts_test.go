package facts

import (
	"math"
	"testing"
)

func TestAbsentLimitIsUnlimited(t *testing.T) {
	limits := Limits{Stack: 0}
	for _, limit := range AllLimits() {
		if isUnlimited := limits.Of(limit) == math.MaxInt64; isUnlimited == (limit == Stack) {
			t.Errorf("%s is %d", limit, limits.Of(limit))
		}
	}
}

func TestInterfaceTrouble(t *testing.T) {
	for want, i := range map[string]Interface{
		"":                           {Up: true, Carrier: true},
		"is down":                    {},
		"is down: it has no carrier": {Up: true},
	} {
		if got := i.Trouble(); got != want {
			t.Errorf("%+v: got %q, want %q", i, got, want)
		}
	}
}

func TestRoomOfUnknownSizeIsNotFull(t *testing.T) {
	for room, want := range map[Room]bool{
		{}:                             false,
		{Size: 1 << 30, Free: 4096}:    true,
		{Size: 1 << 30, Free: 1 << 20}: false,
	} {
		if room.IsFull() != want {
			t.Errorf("%+v: want full to be %v", room, want)
		}
	}
}

func TestKindsOfVariable(t *testing.T) {
	for _, c := range []struct {
		name                string
		searchPath, setting bool
	}{
		{"LD_LIBRARY_PATH", true, false},
		{"UCX_TLS", false, true},
		{"MANPATH", false, false},
	} {
		if IsSearchPath(c.name) != c.searchPath || IsMPISetting(c.name) != c.setting {
			t.Errorf("want %+v", c)
		}
	}
}
