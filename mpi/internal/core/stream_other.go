//go:build !amd64 || purego

package core

func streamingPays() bool { return false }

func stream(dst, src []byte) { copy(dst, src) }
