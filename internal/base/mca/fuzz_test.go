package mca

import (
	"strings"
	"testing"
)

func FuzzParameterFiles(f *testing.F) {
	f.Add("# a = b\nbtl = ^openib # old\n\nplm_rsh_args=\"-p 22\"\t# port\nwords\n")
	f.Add(" = 1")
	f.Fuzz(func(t *testing.T, text string) {
		rows := strings.Split(text, "\n")
		last := 0
		for _, line := range Parse(text) {
			row := strings.TrimSpace(rows[line.Number-1])
			if line.Number <= last || line.Key == "" || !strings.HasPrefix(row, line.Key) {
				t.Fatalf("got %+v", line)
			}
			last = line.Number
			rewritten := strings.Repeat("\n", line.Number-1) + line.Key + ` = "` + line.Value + `"`
			if back := Parse(rewritten); len(back) != 1 || back[0] != line {
				t.Fatalf("%+v came back as %+v", line, back)
			}
		}
	})
}
