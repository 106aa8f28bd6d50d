package cmdline

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAppFilesReadLikeCommandLines(t *testing.T) {
	const two = "-n 2 a x : -n 3 b"
	for _, c := range []struct{ around, text, want string }{
		{"", "-n 2 a x\n-n 3 b\n", two},
		{"", "\ufeff# jobs\r\n\r\n\t-n\t2 a x # first\r\n// second\r\n-n\u00a03 b", two},
		{"", "-n 2 a x : -n 3 b", two},
		{"", "-n 2 a x :\n-n 3 b :\n", two},
		{"", "-n 2 \\\n  a \\ \n  'x'\n-n 3 \"b\"", two},
		{"", "-genv K V\n-n 2 a x\n-n 3 b\n--tag-output", "--tag-output -genv K V " + two},
		{"", "-x K=V a\nb", "-x K=V a : b"},
		{"-n 3 -wdir /w", "-n 2 -wdir /a a\nb", "-n 2 -wdir /a a : -n 3 -wdir /w b"},
		{"-env K V -envnone -N 2", "-env K W -envall a\nb", "-N 2 -env K V -env K W a : -N 2 -env K V -envnone b"},
		{"-H h:4", "a\n-H g b", "-H h:4 a : -H g b"},
	} {
		inDirectory(t, map[string]string{"app": c.text})
		expect(t, c.text, mustSpec(t, c.around+" --app app", "A=1"), mustSpec(t, c.want, "A=1"))
	}
}

func TestBadAppFiles(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "the app file app ends with no program",
		"a\n-n 2\n":           "the app file app ends with no program",
		"# jobs\n\n-n two a":  `app:3: -n: "two" is not a count`,
		"a \\\nx\n--hots h b": "app:3: unknown option --hots; the nearest known one is --host",
		"a\nb 'x\ny'":         "app:2: a ' quote is never closed",
		"a\n–n 2 b":           "app:2: –n starts with a typographic dash",
		"--app app":           "app:1: one app file cannot name another",
		"a\x00\n\x00":         "app:1: this is not a text file",
	} {
		inDirectory(t, map[string]string{"app": text})
		expectError(t, want, "--app app")
	}
	expectError(t, "cannot read the app file absent", "--app absent")
	expectError(t, "both in app and on the command line", "--app app prog")
}

func TestWordsSplitAsInAShell(t *testing.T) {
	for text, want := range map[string][]string{
		`a"b c"'d e'f`:     {"ab cd ef"},
		`'' ""`:            {"", ""},
		`a\ b \#c d#e #f`:  {"a b", "#c", "d#e"},
		`"\"\\\n" '\n"'`:   {`"\\n`, `\n"`},
		`$HOME ~ * //path`: {"$HOME", "~", "*", "//path"},
	} {
		if got, err := splitWords(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestQuotedWordsComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("aé \t\u00a0'\"\\#/$")))).Draw(t, "words")
		line := ""
		for _, word := range words {
			if rapid.Bool().Draw(t, "single quotes") {
				line += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
			} else {
				line += ` "` + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(word) + `"`
			}
		}
		if got, err := splitWords(line); err != nil || !slices.Equal(got, words) {
			t.Fatalf("%s: got %q, %v", line, got, err)
		}
	})
}
