package core

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

// Jobs use copyNonTemporal only on some CPUs.
func TestNonTemporalCopyIsACopy(t *testing.T) {
	in, err := newInbox(1)
	if err != nil {
		t.Fatal(err)
	}
	defer in.close()
	rapid.Check(t, func(t *rapid.T) {
		src := rapid.SliceOfN(rapid.Byte(), 0, 200).Draw(t, "bytes")
		src = bytes.Repeat(src, rapid.IntRange(1, 50).Draw(t, "times"))
		src = src[rapid.IntRange(0, len(src)).Draw(t, "skipped"):]
		got := in.ring(0).bytes[:rapid.IntRange(0, 2*maxPart).Draw(t, "room")+cacheLine]
		want := bytes.Clone(got)
		copy(want[:len(want)-cacheLine], src)
		copyNonTemporal(got[:len(got)-cacheLine], src)
		if !bytes.Equal(got, want) {
			t.Fatal("it differs from copy")
		}
	})
}
