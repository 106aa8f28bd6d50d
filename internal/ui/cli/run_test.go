package cli

import (
	"strings"
	"testing"
)

func TestRunLaunchesTheJobAndReturnsItsStatus(t *testing.T) {
	dir := isolate(t)
	t.Setenv("RANKRUN_NO_RECORD", "1")
	t.Setenv("RANKRUN_REPORT", "r.json")
	writeFile(t, "app", "-n 2 ./a\n")
	for _, args := range []string{"-n 2 ./a", "run -n 2 ./a", "--app app"} {
		launcher := &fakeLauncher{status: 7}
		launcher.rankrun(t, "rankrun "+args).exits(7)
		expect(t, "the program", launcher.spec.Programs[0].Argv, []string{"./a"})
		expect(t, "the ranks", launcher.spec.Request.Apps[0].Count, 2)
		expect(t, "the reports", launcher.spec.Reports, []string{dir + "/r.json"})
	}
}

func TestRunNotesOptionsThatHaveNoEffect(t *testing.T) {
	isolate(t)
	for options, want := range map[string]string{
		"--kill-on deadlock":                  "--kill-on deadlock has no effect",
		"--merge-stderr-to-stdout -errfile e": "-errfile-pattern has no effect",
	} {
		launcher := &fakeLauncher{}
		launcher.rankrun(t, "rankrun --no-record "+options+" ./a").exits(0)
		if notes := launcher.spec.Notes; len(notes) != 1 || !strings.HasPrefix(notes[0], want) {
			t.Errorf("%s: got %q", options, notes)
		}
	}
}

func TestRunRefusals(t *testing.T) {
	isolate(t)
	expectUsageErrors(t, map[string]string{
		"":                                   "no program is named",
		"--bogus a":                          "unknown option",
		"--json a":                           "--json is an option of rankrun plan",
		"--topology t a":                     "--topology is an option of rankrun plan",
		"--save f a":                         "--save is an option of rankrun check",
		"--from f a":                         "--from is an option of rankrun why",
		"--app absent":                       "cannot read the app file absent",
		"--report absent/r a":                "cannot write the report absent/r",
		"--report . a":                       "is a directory",
		"--no-record --sync-collectives 2 a": "works through the recorder",
	})
}
