//go:build !amd64 || purego

package core

// This file stands in for nontemporal_amd64.go where its assembly is not used.

func prefersNonTemporal() bool { return false }

func copyNonTemporal(dst, src []byte) { copy(dst, src) }
