package report

import (
	"errors"
	"testing"
)

type (
	namedString string
	namedNumber int
)

func (namedNumber) String() string { return "<b>" }

func TestHTMLEscapesEverythingButMarkupAndNumbers(t *testing.T) {
	for _, c := range []struct {
		format markup
		value  any
		want   markup
	}{
		{"%s", "<b>", "&lt;b&gt;"},
		{"%s", namedString("<b>"), "&lt;b&gt;"},
		{"%v", namedNumber(1), "&lt;b&gt;"},
		{"%v", errors.New("<b>"), "&lt;b&gt;"},
		{"%v", []string{"<b>"}, "[&lt;b&gt;]"},
		{"%s", "\x1b", `\x1b`},
		{"%s", markup("<b>"), "<b>"},
		{"%03d", 7, "007"},
		{"%.1f", 0.25, "0.2"},
	} {
		if got := htmlf(c.format, c.value); got != c.want {
			t.Errorf("%#v: got %q, want %q", c.value, got, c.want)
		}
	}
}
