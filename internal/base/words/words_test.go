package words

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
)

func TestPhrases(t *testing.T) {
	evens := func(n int) (set idset.Set) {
		for i := range n {
			set = set.Union(idset.Of(2 * i))
		}
		return set
	}
	for _, c := range []struct{ got, want string }{
		{Count(0, "core"), "0 cores"},
		{Count(1, "core"), "1 core"},
		{Count(2, "core"), "2 cores"},

		{Duration(250 * time.Millisecond), "0.25 s"},
		{Duration(time.Minute), "60 s"},
		{Duration(2 * time.Minute), "2 min"},
		{Duration(150 * time.Second), "150 s"},
		{Duration(time.Hour), "60 min"},
		{Duration(2 * time.Hour), "2 h"},
		{Duration(150 * time.Minute), "150 min"},

		{About(340 * time.Millisecond), "0.3 s"},
		{About(12900 * time.Millisecond), "12 s"},
		{About(450 * time.Second), "7 min"},
		{About(200 * time.Minute), "3 h"},

		{Bytes(0), "0 bytes"},
		{Bytes(1025), "1025 bytes"},
		{Bytes(4 << 20), "4 MiB"},
		{Size(9999), "9999 bytes"},
		{Size(10000), "9 KiB"},
		{Size(20<<40 + 1), "20480 GiB"},

		{Plural(1, "is", "are"), "is"},
		{Plural(0, "is", "are"), "are"},

		{Capital("rank 3 waits"), "Rank 3 waits"},
		{Capital("rankrun waits"), "rankrun waits"},
		{Capital("a.out waits"), "a.out waits"},
		{Capital(""), ""},

		{strings.Join(Wrap("a bb  ccc overlong d", 5), "|"), "a bb|ccc|overlong|d"},

		{Ranks(idset.Of(3)), "rank 3"},
		{Ranks(idset.Range(0, 99999)), "ranks 0-99999"},
		{Ranks(evens(12)), "ranks 0,2,4,6,8,10,12,14,16,18,20,22"},
		{Ranks(evens(12).Union(idset.Range(50, 59))), "ranks 0,2,4,6,8,10,12,14,16,18,20,22 and 10 more"},

		{List(nil), ""},
		{List(strings.Fields("a")), "a"},
		{List(strings.Fields("a b")), "a and b"},
		{List(strings.Fields("a b c d e")), "a, b, c, d and e"},
		{List(strings.Fields("a b c d e f")), "a, b, c, d and 2 more"},

		{Printable("naïve\t\"日本\" \\ \ufffd\n"), "naïve\t\"日本\" \\ \ufffd\n"},
		{Printable("\x1b[2J\r\x00"), `\x1b[2J\r\x00`},
		{Printable("caf\xe9 \u202e"), `caf\xe9 \u202e`},

		{Message("one\ntwo\a"), "rankrun: one\n  two\\a\n"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestPrintableLeavesNoControlCharacter(t *testing.T) {
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	rapid.Check(t, func(t *rapid.T) {
		got := Printable(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text"))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, isControl) || Printable(got) != got {
			t.Fatalf("got %q", got)
		}
	})
}

func TestMistyped(t *testing.T) {
	for _, c := range []struct{ why, word, choices, want string }{
		{"a missing letter", "hostfle", "host hostfile", "hostfile"},
		{"an extra letter", "hosts", "hostfile host", "host"},
		{"a swap is one edit", "hsot", "hint host", "host"},
		{"the word's case is ignored", "WDIR", "x wdir", "wdir"},
		{"the choice's case is ignored", "path", "bath PATH", "PATH"},
		{"the earliest among equals", "npq", "np nq", "np"},
		{"a huge word", strings.Repeat("x", 1<<20), "np xx", ""},
		{"a short word is like too many others", "z", "n x", ""},
		{"two edits in a word that is not long", "depth", "path", ""},
		{"two edits in a long word", "ovresubscibe", "oversubscribe", "oversubscribe"},
		{"no choices", "np", "", ""},
	} {
		if got := Mistyped(c.word, strings.Fields(c.choices)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.why, got, c.want)
		}
	}
}
