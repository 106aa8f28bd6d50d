package step

import (
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/link/msg"
)

func TestPrinterFollowsQuietAndVerbose(t *testing.T) {
	for _, c := range []struct {
		quiet, verbose bool
		want           string
	}{
		{false, false, "always note once"},
		{true, false, "always once"},
		{false, true, "always note verbose once"},
	} {
		var queue Queue
		p := NewPrinter(&queue, c.quiet, c.verbose)
		p.Always("always")
		p.Note("note")
		p.Verbose("verbose")
		p.Once("once")
		p.Once("once")
		queue.Send(&msg.Stop{}) // to no host, so it is left out
		var got []string
		for _, effect := range queue.Take() {
			got = append(got, strings.TrimSpace(strings.TrimPrefix(effect.(Print).Text, "rankrun:")))
		}
		if strings.Join(got, " ") != c.want || queue.Take() != nil {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
