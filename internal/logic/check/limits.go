package check

import (
	"fmt"
	"math"
	"strconv"

	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/model/facts"
)

// This file holds the rules about resource limits.

const mebibyte = 1 << 20

// Amount returns a limit's value in words.
func Amount(limit facts.Limit, value int64) string {
	switch {
	case value == math.MaxInt64:
		return "unlimited"
	case limit == facts.Descriptors || limit == facts.Processes:
		return strconv.FormatInt(value, 10)
	}
	return words.Size(value)
}

// howToRaise returns the fix for a limit that is too low.
func howToRaise(limit facts.Limit) string {
	names := map[facts.Limit]struct{ ulimit, gridEngine, systemd string }{
		facts.LockedMemory: {"-l", "H_MEMORYLOCKED", "MEMLOCK"},
		facts.Descriptors:  {"-n", "H_DESCRIPTORS", "NOFILE"},
		facts.Stack:        {"-s", "h_stack", "STACK"},
		facts.AddressSpace: {"-v", "h_vmem", "AS"},
		facts.Data:         {"-d", "h_data", "DATA"},
		facts.Processes:    {"-u", "H_MAXPROC", "NPROC"},
		facts.FileSize:     {"-f", "h_fsize", "FSIZE"},
	}[limit]
	return fmt.Sprintf("Raise it (ulimit %s). For jobs an admin sets %s in Grid Engine, "+
		"or Limit%s in the scheduler's or sshd's service; for logins, limits.conf.",
		names.ulimit, names.gridEngine, names.systemd)
}

// addLockedMemory warns of a limit that keeps an RDMA device from pinning its buffers.
func (l *findingList) addLockedMemory(h facts.Host) {
	const minForRDMA = 1024 * mebibyte
	if locked := h.Limits.Of(facts.LockedMemory); locked < minForRDMA && hasActivePort(h) {
		message := fmt.Sprintf("The limit on locked memory is only %s on %s, beside RDMA hardware. "+
			"MPI may hang, or fall back on TCP.", words.Size(locked), theHosts)
		l.add(Warning, message, howToRaise(facts.LockedMemory), h.Name)
	}
}

func (l *findingList) addLowLimits(h facts.Host) {
	for _, need := range []struct {
		limit   facts.Limit
		minimum int64
	}{
		{facts.Descriptors, 1024},
		{facts.Stack, 2 * mebibyte},
		{facts.AddressSpace, 2048 * mebibyte},
		{facts.Processes, 8 * int64(h.Ranks)},
	} {
		if value := h.Limits.Of(need.limit); value < need.minimum {
			message := fmt.Sprintf("The limit on %s is only %s on %s.", need.limit, Amount(need.limit, value), theHosts)
			l.add(Warning, message, howToRaise(need.limit), h.Name)
		}
	}
}

// addUnevenLimits reports the hosts whose limits are lower than others'. It skips the limit on processes, which by
// default depends on a host's memory.
func (l *findingList) addUnevenLimits(hosts []facts.Host) {
	for _, limit := range facts.AllLimits() {
		if limit == facts.Processes {
			continue
		}
		var values distribution[int64]
		for _, h := range hosts {
			values.add(h.Name, h.Limits.Of(limit))
		}
		usual, unusual := values.split()
		for _, value := range unusual {
			low, high := min(value, usual), max(value, usual)
			message := fmt.Sprintf("The limit on %s is %s on %s, but %s on %s.",
				limit, Amount(limit, low), theHosts, Amount(limit, high), Names(values.hosts[high]))
			l.add(Warning, message, howToRaise(limit), values.hosts[low]...)
		}
	}
}
