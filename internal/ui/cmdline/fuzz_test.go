package cmdline

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rankrun/rankrun/internal/logic/place"
)

// A line is read both as arguments and as an app file, and must mean the same.
// It stops short of Spec, which opens the files and looks up the hosts that are named.
func FuzzCommandLines(f *testing.F) {
	for _, text := range []string{
		"-n 2 -x K=V --map-by ppr:2:socket:PE=2 ./a 'b c' : -np=3 -H a:2,b -wdir /w -- -c \"\\\"\"",
		"# first\n-n 1 -mca plm_rsh_agent 'ssh -p 2' \\\n a\n--timeout 90s -genv A 1 b // last\n", "–np 2 a",
		"-mca rmaps_lama_bind 2c --ports 1-9 a :", "-n 2 -V a",
	} {
		f.Add(text)
	}
	path := filepath.Join(f.TempDir(), "app")
	f.Fuzz(func(t *testing.T, text string) {
		fromFile := func(text string) (*Options, error) {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			return parseAll([]string{"--app", path}, Process{})
		}
		c, err := fromFile(text)
		if err == nil && slices.ContainsFunc(c.segments, func(s *segment) bool {
			return len(s.argv) == 0 || s.count < 0 || s.count > place.MaxRanks
		}) {
			t.Fatalf("accepted %s", show(reflect.ValueOf(c.segments)))
		}
		args, err := splitWords(text)
		if err != nil || !utf8.ValidString(text) || strings.Contains(text, "\r") {
			return
		}
		quoted := ""
		for _, arg := range args {
			quoted += " '" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		if back, err := splitWords(quoted); err != nil || !slices.Equal(back, args) {
			t.Fatalf("%q came back as %q, %v", args, back, err)
		}
		typed, _ := parseAll(nil, Process{})
		if typed.commandLineParser().readArgs(args) != nil || typed.AppFile != "" || len(typed.Operands()) == 0 {
			return
		}
		filed, err := fromFile(quoted)
		if typed.Help || typed.Version || typed.Document != NoDocument {
			if err == nil {
				t.Fatalf("an app file may hold %q, which starts no job", args)
			}
			return
		}
		if err != nil || show(reflect.ValueOf(filed.segments)) != show(reflect.ValueOf(typed.segments)) {
			t.Fatalf("in an app file, %q gives %v, or other programs", args, err)
		}
	})
}
