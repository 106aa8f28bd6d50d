package cli

import (
	"errors"
	"testing"

	"github.com/rankrun/rankrun/internal/launch/contact"
	"github.com/rankrun/rankrun/internal/model/evidence"
	"github.com/rankrun/rankrun/internal/report"
	"github.com/rankrun/rankrun/internal/ui/find"
)

func TestWhyExplainsASavedReport(t *testing.T) {
	saved := readFile(t, "../../report/testdata/format1.json")
	isolate(t)
	writeFile(t, "saved.json", saved)
	text := rankrun(t, "why --from saved.json --report again.json").exits(0).stdout
	expect(t, "the report that was saved again", rankrun(t, "why --from again.json").exits(0).stdout, text)
	rankrun(t, "why --from saved.json --json").exits(0).prints(`"verdict"`)
}

func TestWhyAndPsRefusals(t *testing.T) {
	isolate(t)
	writeFile(t, "text", "no JSON")
	expectUsageErrors(t, map[string]string{
		"why a b":                       "why takes one job",
		"ps a : b":                      "ps takes one job",
		"ps a --svg":                    "--svg is no option of rankrun ps",
		"why a --bogus":                 "unknown option",
		"why a --from text":             "no job is to be named",
		"why --from absent":             "cannot read the report absent",
		"why --from text":               "cannot read the report text",
		"why --from text --report no/r": "cannot write the report",
	})
}

func TestPsLooksAtAJobOnlyIfItIsTheOnlyOne(t *testing.T) {
	target := find.Target{
		Listed: report.Listed{Job: "j"},
		Look:   func(contact.Question) (*evidence.Snapshot, error) { return nil, errors.New("no answer") },
	}
	expect(t, "one job", psCommand{}.list([]find.Target{target}), []report.Listed{{Job: "j", Trouble: "no answer"}})
	expect(t, "two jobs", psCommand{}.list([]find.Target{target, target}), []report.Listed{{Job: "j"}, {Job: "j"}})
}
