package fleetstate

import (
	"syscall"
	"testing"
	"time"
)

func TestEachSendingOfASignalCountsOnce(t *testing.T) {
	const usr1, usr2, ms = syscall.SIGUSR1, syscall.SIGUSR2, time.Millisecond
	a, b := &Host{}, &Host{}
	own, agentA, guardA, agentB := receiver{}, receiver{host: a}, receiver{host: a, isGuard: true}, receiver{host: b}
	type arrival struct {
		at     time.Duration
		sig    syscall.Signal
		from   receiver
		begins bool
	}
	for name, arrivals := range map[string][]arrival{
		"to a process and its group": {
			{0, usr1, own, true}, {50 * ms, usr1, own, false},
		},
		"twice on purpose": {
			{0, usr1, own, true}, {200 * ms, usr1, own, true},
			{250 * ms, usr1, own, false},
		},
		"to every process": {
			{0, usr1, agentA, true}, {200 * ms, usr1, guardA, false},
			{time.Second, usr1, own, false}, {4 * time.Second, usr1, agentB, false},
		},
		"to every process, twice": {
			{0, usr1, own, true}, {10 * ms, usr1, agentA, false},
			{time.Second, usr1, agentA, true}, {2 * time.Second, usr1, own, false},
		},
		"to another, much later": {
			{0, usr1, own, true}, {4 * time.Second, usr1, agentA, false},
			{6 * time.Second, usr1, agentB, true},
		},
		"two signals": {
			{0, usr1, own, true}, {0, usr2, own, true},
			{0, usr1, agentA, false},
		},
	} {
		latest := sendings{}
		for i, c := range arrivals {
			if got := latest.add(c.sig, c.from, time.Unix(0, 0).Add(c.at)); got != c.begins {
				t.Errorf("%s: arrival %d begins a sending: %v", name, i, got)
			}
		}
	}
}
