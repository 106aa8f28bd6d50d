package pystack

import (
	"testing"
	"unicode/utf8"
)

// Every three bytes of damage change one byte in a field of a sound image.
func FuzzObjects(f *testing.F) {
	f.Add(uint8(0), []byte{2, 1, 4, 0xff}, []byte("main"), []byte{})
	f.Add(uint8(2), []byte{2, 0x80, 4, 1}, []byte("\x80\xdc\x00\xd8"), []byte{16, 0, 2<<widthShift | compactBit})
	f.Add(uint8(6), []byte{0xe8, 0x43, 1, 0xf8}, []byte("f"), []byte{9, 1, atFrame >> 8})
	f.Fuzz(func(t *testing.T, minor uint8, table, text, damage []byte) {
		m := newImage(8 + int(minor%7))
		m.set(atTable+objectSize, uint64(copy(m.data[atTable+bytesData:atInterpreter], table)))
		m.set(atString+objectSize, uint64(copy(m.data[atString+m.asciiHeader:atTable], text)))
		for rest := damage; len(rest) >= 3; rest = rest[3:] {
			m.data[m.fields[int(rest[0])%len(m.fields)]+uint64(rest[1]%8)] = rest[2]
		}
		frames, err := m.read()
		if len(frames) > maxFrames || len(damage) == 0 && (len(frames) != 1 || err != nil) {
			t.Fatalf("got %d frames, %v", len(frames), err)
		}
		for _, frame := range frames {
			isValid := utf8.ValidString(frame.Function + " " + frame.File)
			if frame.Line < 0 || !isValid || utf8.RuneCountInString(frame.Function) > maxString {
				t.Fatalf("got %#v", frame)
			}
		}
	})
}
