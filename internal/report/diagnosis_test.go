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
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/evidence"
)

// testdata/format1.json was saved from a real job. Every later rankrun must read it.
func saved(t *testing.T) string {
	text, err := os.ReadFile("testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestFormat1IsRead(t *testing.T) {
	s, err := ReadEvidence(saved(t))
	if err != nil {
		t.Fatal(err)
	}
	text := DiagnosisText(diagnose.Of(s))
	for _, want := range []string{"ranks 1,3 wait for each other", "at /src/split.c:15, in main", "waits for a message from rank 3", "deadlock, proven"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestWhatIsNoReportIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "not a report", "The job is deadlocked": "not a report", `{"format":1,"ranks":[]}`: "not a report", saved(t)[:900]: "cut short",
		`{"format":2,"evidence":7}`: "use a newer one", `{"format":1,"evidence":{"size":99999999}}`: "the limit is", strings.Repeat(`{"evidence":`, 20000): "damaged",
	} {
		if _, err := ReadEvidence(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v", text, err)
		}
	}
}

func TestDamagedEvidenceIsRefusedOrReported(t *testing.T) {
	whole := saved(t)
	values := regexp.MustCompile(`[:\[,](-?\d+|"[^"]*"|true|false)[,\]}]`)
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			_, text, _ := strings.Cut(whole, `"evidence"`)
			for range 3 {
				at := rapid.SampledFrom(values.FindAllStringSubmatchIndex(text, -1)).Draw(t, "value")
				choices := []string{"0", "1", "2", "3", "7", "-1", "-2", "-9", "2147483647"}
				if text[at[2]] == '"' {
					choices = []string{`""`, `"0"`, `"1"`, `"0-3"`, `"2-9"`, `"send"`, `"collective of root"`, `"exited"`, `"any"`, `"stopped"`, `"in MPI_Init"`}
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
	s, err := ReadEvidence(strings.NewReplacer("split", `<b>\u001b[2J\"`, `"main"`, `"<script>"`).Replace(strings.ReplaceAll(saved(t), `"split":`, `"_":`)))
	if err != nil {
		t.Fatal(err)
	}
	d := diagnose.Of(s)
	if page := DiagnosisHTML(d); strings.Contains(page+DiagnosisText(d), "\x1b") || strings.Contains(page, "<script>") || !strings.Contains(page, "&lt;script&gt;") {
		t.Error(page)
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
		if _, err := ReadEvidence(`{"format":1,"evidence":{` + claim + `}}`); err == nil || !strings.Contains(err.Error(), "too few") {
			t.Errorf("%.80s gave %v", claim, err)
		}
	}
}

func TestLargeJobWithSilentHostsIsRead(t *testing.T) {
	const hosts, each = 16384, 256
	s := &evidence.Snapshot{Size: hosts * each}
	for i := range hosts {
		s.Hosts = append(s.Hosts, evidence.Host{Name: fmt.Sprint("n", i), Ranks: idset.Range(i*each, (i+1)*each-1)})
	}
	if _, err := ReadEvidence(DiagnosisJSON(&diagnose.Diagnosis{Evidence: s})); err != nil {
		t.Error(err)
	}
}

func TestFailureInPlaceOfAReportIsPassedOn(t *testing.T) {
	if _, err := ReadEvidence(FailureJSON(errors.New("the reason"))); err == nil || !strings.HasSuffix(err.Error(), ": the reason") {
		t.Errorf("got %v", err)
	}
}
