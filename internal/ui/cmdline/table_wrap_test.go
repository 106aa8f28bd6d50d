package cmdline

import (
	"fmt"
	"strings"
	"testing"
)

func TestToolsAndWhoReadsStdin(t *testing.T) {
	for _, c := range []struct {
		args, env []string
		want      string
	}{
		{[]string{"--wrap", "2:gdb -q"}, nil, `2 ["gdb" "-q" "--args"]; stdin 2`},
		{[]string{"--wrap", "2:gdb", "--stdin", "0"}, nil, `2 ["gdb" "--args"]; stdin 0`},
		{[]string{"--wrap", "2:gdb -batch -ex 'bt 3'"}, nil, `2 ["gdb" "-batch" "-ex" "bt 3" "--args"]; stdin 0`},
		{[]string{"--wrap", "1:perf stat -e a:u", "--wrap", "0:env"}, nil,
			`1 ["perf" "stat" "-e" "a:u"]; 0 ["env"]; stdin 0`},
		{[]string{"-gtool", "perf stat -e a:u:1;env:0;"}, nil, `1 ["perf" "stat" "-e" "a:u"]; 0 ["env"]; stdin 0`},
		{[]string{"--wrap", "1:env"}, []string{"RANKRUN_WRAP=1:gdb"}, `1 ["env"]; stdin 0`},
	} {
		spec, err := specOf(append(c.args, "prog"), c.env...)
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		for _, w := range spec.Wraps {
			fmt.Fprintf(&got, "%v %q; ", w.Ranks, w.Argv)
		}
		fmt.Fprint(&got, "stdin ", spec.Input)
		expect(t, strings.Join(c.args, " "), got.String(), c.want)
	}
}

func TestBadTools(t *testing.T) {
	for line, want := range map[string]string{
		"--wrap gdb prog":                  "names no ranks; write it as RANKS:COMMAND",
		"--wrap gdb:0 prog":                "is no list of ranks",
		"--wrap 0: prog":                   "no command is named",
		"--wrap all:env --wrap 3:gdb prog": "rank 3 has the tool env already",
		"-gtool gdb prog":                  "names no ranks; write it as COMMAND:RANKS",
		"-gtool vtune:0=node-wide prog":    `"=node-wide" is not supported`,
	} {
		expectError(t, want, line)
	}
}
