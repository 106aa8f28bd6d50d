//go:build !purego

package core

// This file holds a copy that bypasses the CPU's caches, for large parts of messages in shared memory.

// prefersNonTemporal reports whether this CPU can be faster with copyNonTemporal. AMD's cores come in groups that share
// no cache, and a line that another group has written is several times slower to read than main memory.
func prefersNonTemporal() bool {
	const authenticAMD = 'A' | 'u'<<8 | 't'<<16 | 'h'<<24
	return vendor() == authenticAMD
}

// copyNonTemporal is copy with stores that go straight to main memory. dst must start on a cache line.
func copyNonTemporal(dst, src []byte) {
	whole := min(len(dst), len(src)) &^ (cacheLine - 1)
	if whole > 0 {
		copyLines(&dst[0], &src[0], whole)
	}
	copy(dst[whole:], src[whole:])
}

// vendor returns the first four letters of CPUID's vendor string.
func vendor() uint32

// copyLines copies a positive whole number of cache lines.
//
//go:noescape
func copyLines(dst, src *byte, bytes int)
