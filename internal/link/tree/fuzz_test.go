package tree

import (
	"bytes"
	"slices"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/link/msg"
)

// A relay must pass on just the frames that it has read.
func FuzzFrames(f *testing.F) {
	f.Add(append([]byte("text from .bashrc\n"), frames(3, &msg.Heartbeat{}, &msg.Output{Data: noise(5000)})...))
	f.Add(relayed([]Frame{{Host: Several, To: idset.Of(1, 2, 9), Body: []byte("\n")}, {Host: Everyone}}))
	f.Fuzz(func(t *testing.T, wire []byte) {
		for i := range len(wire) - 2 {
			if wire[i] == frameStart && wire[i+1] <= maxBody>>24 && (wire[i+1] > 0 || wire[i+2] > 0x20) {
				return // making room for so long a frame would take all the time
			}
		}
		read := framesIn(wire)
		if !slices.EqualFunc(framesIn(relayed(read)), read, func(a, b Frame) bool {
			sameAddress := a.Host == b.Host && slices.Equal(a.To, b.To)
			return sameAddress && bytes.Equal(a.Body, b.Body) && bytes.Contains(wire, a.Body)
		}) {
			t.Fatalf("%v came back as %v", read, framesIn(relayed(read)))
		}
	})
}

func framesIn(wire []byte) (all []Frame) {
	for link := NewLink(bytes.NewReader(wire), nil); ; {
		f, err := link.Next()
		if err != nil {
			return all
		}
		all = append(all, f)
	}
}

func relayed(all []Frame) []byte {
	var wire bytes.Buffer
	link := NewLink(nil, &wire)
	for _, f := range all {
		link.Post(f)
	}
	link.Flush()
	return wire.Bytes()
}
