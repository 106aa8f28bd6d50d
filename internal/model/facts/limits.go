package facts

import "math"

// This file holds a host's resource limits.

// A Limit is a resource limit, by the name that reports give it.
type Limit string

// The limits.
const (
	LockedMemory Limit = "locked memory"
	Descriptors  Limit = "file descriptors"
	Stack        Limit = "stack size"
	AddressSpace Limit = "address space"
	Data         Limit = "data size"
	Processes    Limit = "processes"
	FileSize     Limit = "file size"
)

// AllLimits returns the MajorLimits, and then the MinorLimits.
func AllLimits() []Limit {
	return append(MajorLimits(), MinorLimits()...)
}

// MajorLimits returns the limits that are known to hang MPI jobs, the likeliest first.
func MajorLimits() []Limit { return []Limit{LockedMemory, Descriptors, Stack, AddressSpace} }

// MinorLimits returns the other limits.
func MinorLimits() []Limit { return []Limit{Data, Processes, FileSize} }

// Limits holds the soft limits that ranks get. One that is absent is unlimited.
type Limits map[Limit]int64

// Of returns the value of a limit, or math.MaxInt64 if it is unlimited.
func (l Limits) Of(limit Limit) int64 {
	if value, limited := l[limit]; limited {
		return value
	}
	return math.MaxInt64
}
