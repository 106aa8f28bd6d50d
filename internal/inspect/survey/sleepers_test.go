package survey

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/rankrun/rankrun/internal/system/proc"
)

func TestOnlyAnEndlessPrivateWaitAwaitsAWakeUp(t *testing.T) {
	futex := func(operation, timeout uint64) proc.SystemCall {
		return proc.SystemCall{Number: unix.SYS_FUTEX, Args: [6]uint64{1: operation, 3: timeout}}
	}
	for name, c := range map[string]struct {
		call proc.SystemCall
		want bool
	}{
		"OpenMP's barrier":              {futex(0x80, 0), true},
		"a condition variable":          {futex(0x189, 0), true},
		"one with a timeout":            {futex(0x189, 0x7ffc0000), false},
		"one that processes share":      {futex(0x109, 0), false},
		"a lock that inherits priority": {futex(0x86, 0), false},
		"another call":                  {proc.SystemCall{Number: unix.SYS_READ, Args: [6]uint64{1: 0x80}}, false},
	} {
		if got := awaitsWakeUp(c.call); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
