package pystack

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"io"
	"slices"
)

// This file tells one round of a loop from the next, for a thread that is found at the same line each time.

// Counters returns a digest of what may count a thread's loops: the integers and iterators that its frames hold, and
// the versions of their globals. Its arguments are as for Read. It stays the same while the thread waits.
func Counters(memory io.ReaderAt, runtime uint64, version Version, tid int, isMain bool) uint64 {
	const maxDigested = 16 // frames; a program's loops are in its outer ones
	l, err := layoutOf(version)
	if err != nil {
		return 0
	}
	r := &reader{memory: memory, layout: l}
	var frames []uint64
	for _, frame := range r.topFrames(runtime, tid, isMain) {
		for ; frame != 0 && len(frames) < maxFrames; frame = r.word(frame + r.caller) {
			frames = append(frames, frame)
		}
	}
	digest := fnv.New64a()
	typeNames := map[uint64]string{}
	for _, frame := range frames[max(0, len(frames)-maxDigested):] {
		digestFrame(digest, memory, frame, typeNames)
	}
	return digest.Sum64()
}

// digestFrame tries each word of a frame as a pointer, which spares it a further layout for each version.
func digestFrame(digest io.Writer, memory io.ReaderAt, frame uint64, typeNames map[uint64]string) {
	const words, headerWords, wordSize = 128, 8, 8
	const typeAt, typeNameAt, contentAt, contentEnd = 8, 24, 16, 32
	counters := []string{"int", "range_iterator", "list_iterator", "tuple_iterator", "enumerate", "itertools.count"}
	slots := make([]byte, words*wordSize)
	n, _ := memory.ReadAt(slots, int64(frame)) // The frame may lie at the end of a mapping.
	for i, slot := range slices.Collect(slices.Chunk(slots[:n&^(wordSize-1)], wordSize)) {
		r := &reader{memory: memory}
		object := r.read(binary.LittleEndian.Uint64(slot)&^tagBits, contentEnd)
		objectType := binary.LittleEndian.Uint64(object[typeAt:])
		if _, isKnown := typeNames[objectType]; !isKnown {
			name, _, _ := bytes.Cut(r.read(r.word(objectType+typeNameAt), contentEnd), []byte{0})
			typeNames[objectType] = string(name)
		}
		if name := typeNames[objectType]; slices.Contains(counters, name) || name == "dict" && i < headerWords {
			_, _ = digest.Write(object[contentAt:]) // A hash takes all that it is given.
		}
	}
}
