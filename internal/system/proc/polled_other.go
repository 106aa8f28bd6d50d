//go:build !amd64

package proc

// This file stands in for polled_amd64.go, with numbers that no system call has.

const plainPoll, plainSelect = -2, -3
