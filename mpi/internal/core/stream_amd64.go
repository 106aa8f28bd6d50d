//go:build !purego

package core

// streamingPays reports whether large parts are best written past the caches. AMD's cores come in
// groups that share none, and between those a written line is several times slower than main memory.
func streamingPays() bool {
	const authenticAMD = 'A' | 'u'<<8 | 't'<<16 | 'h'<<24
	return vendor() == authenticAMD
}

// stream is a copy past the caches. dst must start on a line.
func stream(dst, src []byte) {
	whole := min(len(dst), len(src)) &^ (line - 1)
	if whole > 0 {
		streamLines(&dst[0], &src[0], whole)
	}
	copy(dst[whole:], src[whole:])
}

// vendor returns the first four letters of the CPU's maker.
func vendor() uint32

//go:noescape
func streamLines(dst, src *byte, bytes int)
