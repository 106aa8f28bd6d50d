//go:build !amd64 || purego

package mpi

func vectors[T any](operation, []T, []T, []T) int { return 0 }
