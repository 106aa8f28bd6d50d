package remote

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/rankrun/rankrun/internal/system/proc"
)

// This file reads this program's own file: which build it is, and the part of it that another host needs.

// Build returns a digest of this program's build ids, or "" if it was stripped of them. All processes of a job must
// be the same build, since the messages between them are not stable across versions.
func Build() string {
	self, err := os.Open(proc.Self)
	if err != nil {
		return ""
	}
	defer self.Close()
	_, segments, _ := readSegments(self) // After an error there are none.
	var notes bytes.Buffer
	for _, segment := range segments {
		if elf.ProgType(segment.Type) == elf.PT_NOTE {
			_, _ = notes.ReadFrom(io.NewSectionReader(self, int64(segment.Off), int64(segment.Filesz)))
		}
	}
	const goBuildID = "\x04\x00\x00\x00Go\x00\x00" // a note's type and owner
	if !bytes.Contains(notes.Bytes(), []byte(goBuildID)) {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(notes.Bytes()))
}

// loadedPart returns a copy of a program that ends with the last byte which the kernel loads. What it leaves out, the
// symbols and the debug information, is a third of a plain build.
func loadedPart(program io.ReaderAt) (part io.Reader, size int64, err error) {
	header, segments, err := readSegments(program)
	if err != nil {
		return nil, 0, err
	}
	for _, segment := range segments {
		size = max(size, int64(segment.Off+segment.Filesz))
	}
	header.Shoff, header.Shnum, header.Shstrndx = 0, 0, 0 // The copy has no table of sections.
	start, err := binary.Append(nil, binary.NativeEndian, header)
	rest := io.NewSectionReader(program, int64(len(start)), size-int64(len(start)))
	return io.MultiReader(bytes.NewReader(start), rest), size, err
}

// readSegments reads only the first page of a program. Package elf would read from its end as well.
func readSegments(program io.ReaderAt) (header elf.Header64, segments []elf.Prog64, err error) {
	const anyLength = 1 << 30
	if err := binary.Read(io.NewSectionReader(program, 0, anyLength), binary.NativeEndian, &header); err != nil {
		return header, nil, err
	}
	segments = make([]elf.Prog64, header.Phnum)
	table := io.NewSectionReader(program, int64(header.Phoff), anyLength)
	if err := binary.Read(table, binary.NativeEndian, segments); err != nil {
		return header, nil, err
	}
	return header, segments, nil
}
