package core

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

// Jobs reach stream only on some CPUs.
func TestStreamIsACopy(t *testing.T) {
	in, err := newInbox(1)
	if err != nil {
		t.Fatal(err)
	}
	defer in.close()
	rapid.Check(t, func(t *rapid.T) {
		src := rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, "bytes")
		src = bytes.Repeat(src, rapid.IntRange(1, 50).Draw(t, "times"))
		src = src[rapid.IntRange(0, len(src)).Draw(t, "skipped"):]
		got := in.nth(0).bytes[:rapid.IntRange(0, 2*partSize).Draw(t, "room")+line]
		want := bytes.Clone(got)
		copy(want[:len(want)-line], src)
		if stream(got[:len(got)-line], src); !bytes.Equal(got, want) {
			t.Fatal("it differs from copy")
		}
	})
}
