//go:build !amd64 || purego

package mpi

// This file stands in for ops_amd64.go where its assembly is not used.

func applyVectorized[T any](vectorOp, []T, []T, []T) int { return 0 }
