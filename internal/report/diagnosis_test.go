package report

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// savedDiagnosis was saved from a real job. Every later rankrun must read it.
func savedDiagnosis(t testing.TB) string { return readFile(t, "testdata/format1.json") }

func diagnosisOf(t *testing.T, saved string) *diagnose.Diagnosis {
	t.Helper()
	s, err := ReadEvidence(saved)
	if err != nil {
		t.Fatal(err)
	}
	return diagnose.Of(s)
}

func expectParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestFormat1IsRead(t *testing.T) {
	expectParts(t, DiagnosisText(diagnosisOf(t, savedDiagnosis(t))),
		"ranks 1,3 wait for each other",
		"at /src/split.c:15, in main",
		"waits for a message from rank 3",
		"The job is deadlocked")
}

func TestWhatIsNoReportIsRefused(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"", "not a report"},
		{"The job is deadlocked", "not a report"},
		{`{"format":1,"ranks":[]}`, "not a report"},
		{savedDiagnosis(t)[:900], "cut short"},
		{`{"format":2,"evidence":7}`, "use a newer one"},
		{`{"format":1,"evidence":{"size":99999999}}`, "the limit is"},
		{strings.Repeat(`{"evidence":`, 20000), "damaged"},
	} {
		if _, err := ReadEvidence(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q gave %v", c.text, err)
		}
	}
}

func TestDamagedEvidenceIsRefusedOrReported(t *testing.T) {
	whole := savedDiagnosis(t)
	values := regexp.MustCompile(`[:\[,](-?\d+|"[^"]*"|true|false)[,\]}]`)
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			_, text, _ := strings.Cut(whole, `"evidence"`)
			for range 3 {
				at := rapid.SampledFrom(values.FindAllStringSubmatchIndex(text, -1)).Draw(t, "value")
				choices := []string{"0", "1", "2", "3", "7", "-1", "-2", "-9", "2147483647"}
				if text[at[2]] == '"' {
					choices = []string{
						`""`, `"0"`, `"1"`, `"0-3"`, `"2-9"`,
						`"send"`, `"collective of root"`, `"exited"`, `"any"`, `"stopped"`, `"in MPI_Init"`,
					}
				}
				text = text[:at[2]] + rapid.SampledFrom(choices).Draw(t, "damage") + text[at[3]:]
			}
			if s, err := ReadEvidence(`{"evidence"` + text); err == nil {
				if d := diagnose.Of(s); d.Summary == "" || DiagnosisText(d) == "" || DiagnosisHTML(d) == "" {
					t.Fatal("no report")
				}
			}
		}
	})
}

func TestUsersTextStaysText(t *testing.T) {
	// The first pair keeps the JSON field of that name from being taken for the program's name.
	oddNames := strings.NewReplacer(`"split":`, `"_":`, "split", `<b>\u001b[2J\"`, `"main"`, `"<script>"`)
	d := diagnosisOf(t, oddNames.Replace(savedDiagnosis(t)))
	document := DiagnosisHTML(d)
	expectParts(t, document, "&lt;script&gt;")
	if strings.Contains(document+DiagnosisText(d), "\x1b") || strings.Contains(document, "<script>") {
		t.Error(document)
	}
}

func TestTinyReportOfAHugeJobIsRefused(t *testing.T) {
	const million = `"size":1000000,"hosts":[{"name":"a","ranks":"0-999999",`
	comms := make([]string, 60)
	for i := range comms {
		comms[i] = fmt.Sprintf(`{"id":"%d","size":1000000}`, i+1)
	}
	for _, claim := range []string{
		`"size":16777216,"hosts":[]`,
		`"size":16777216,"hosts":[{"name":"a","ranks":"0-16777215"}]`,
		million + `"comms":[` + strings.Join(comms, ",") + `]}]`,
		million + `"groups":[{"ranks":"0-999999","waits":[{}` + strings.Repeat(",{}", 100) + `]}]}]`,
	} {
		_, err := ReadEvidence(`{"format":1,"evidence":{` + claim + `}}`)
		if err == nil || !strings.Contains(err.Error(), "too few") {
			t.Errorf("%.80s gave %v", claim, err)
		}
	}
}

func TestLargeJobWithSilentHostsIsRead(t *testing.T) {
	const hosts, perHost = 16384, 256
	s := &evidence.Snapshot{Size: hosts * perHost}
	for i := range hosts {
		ranks := idset.Range(i*perHost, (i+1)*perHost-1)
		s.Hosts = append(s.Hosts, evidence.Host{Name: fmt.Sprint("n", i), Ranks: ranks})
	}
	if _, err := ReadEvidence(DiagnosisJSON(&diagnose.Diagnosis{Evidence: s})); err != nil {
		t.Error(err)
	}
}

func TestFailureInsteadOfAReportIsPassedOn(t *testing.T) {
	_, err := ReadEvidence(FailureJSON(errors.New("the reason")))
	if err == nil || !strings.HasSuffix(err.Error(), ": the reason") {
		t.Errorf("got %v", err)
	}
}

func TestStacksAreIndentedOnlyWhereTheyPart(t *testing.T) {
	at := func(function string, line int) evidence.Frame {
		return evidence.Frame{Function: function, File: "/src/a.c", Line: line}
	}
	worker := []evidence.Frame{{Module: "libc.so.6"}, {Module: "libc.so.6"}, at("work\x1b", 30)}
	first := []evidence.Frame{at("main", 1), at("step", 5), {Function: "MPI_Recv"}}
	second := []evidence.Frame{at("main", 1), at("step", 6)}
	d := &diagnose.Diagnosis{Evidence: &evidence.Snapshot{Hosts: []evidence.Host{{Groups: []evidence.Group{
		{Ranks: idset.Of(0, 2), State: evidence.State{Stack: first}},
		{Ranks: idset.Of(1), State: evidence.State{Threads: [][]evidence.Frame{second, worker}}},
	}}}}}
	want := `
  ranks 0-2:
    main (a.c:1)
      ranks 0,2:
        step (a.c:5)
        MPI_Recv
      rank 1:
        step (a.c:6)
  rank 1:
    in libc.so.6
    ` + words.Printable("work\x1b") + " (a.c:30)\n"
	expectParts(t, StacksText(d), want)
}
