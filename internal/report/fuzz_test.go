package report

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/base/words"
	"github.com/rankrun/rankrun/internal/logic/check"
	"github.com/rankrun/rankrun/internal/logic/diagnose"
	"github.com/rankrun/rankrun/internal/model/facts"
)

var jsonValue = regexp.MustCompile(`"(\w+)":\[?(-?\d+|"[^"]*"|true|false)`)

// replacements returns the values that a field may be changed to. It returns nil for a field that is left alone.
func replacements(field, value string) []string {
	const splitComm = `"a52e90f293b472ad"` // the id of the saved diagnosis's second communicator
	switch field {
	case "ranks":
		return []string{`"0"`, `"1"`, `"2"`, `"3"`, `"0-1"`, `"1,3"`, `"0,2"`, `"0-3"`, `""`}
	case "comm", "id":
		return []string{`"0"`, `"1"`, splitComm}
	case "stage":
		return []string{
			`""`, `"before MPI_Init"`, `"in MPI_Init"`, `"running"`,
			`"in MPI_Finalize"`, `"past MPI_Finalize"`, `"exited"`,
		}
	case "kind":
		return []string{
			`"all"`, `"any"`, `"file"`, `"send"`, `"synchronous send"`, `"receive"`, `"probe"`,
			`"collective"`, `"collective of root"`, `"collective of all"`,
		}
	case "call":
		return []string{`""`, `"MPI_Gatherv"`, `"MPI_Barrier"`}

	// These also add fields that the saved diagnosis lacks.
	case "recorded":
		return []string{
			`false`, `true,"moving":true`, `true,"activity":"stopped"`, `true,"activity":"computing"`,
			`true,"doubt":"polls"`,
		}
	case "made_by":
		return []string{`"MPI_Win_create"`, `"MPI_Intercomm_create","split":1`}
	case "cpus":
		return []string{
			`1`,
			`4,"flows":[{"comm":"1","from":1,"to":0,"count":1}]`,
			`4,"flows":[{"comm":` + splitComm + `,"from":1,"to":0,"count":2,"sum":3,"squares":5}]`,
		}
	}
	if isNumber := strings.ContainsAny(value[:1], "-0123456789"); isNumber {
		return []string{"0", "1", "2", "3", "4", "-1", "-2", "2147483647"}
	}
	return nil
}

// damaged changes one of text's values for every two bytes of damage: the first picks the value, and the second its
// replacement. The fuzzer's own changes to the text would seldom leave it valid JSON.
func damaged(text string, damage []byte) string {
	values := jsonValue.FindAllStringSubmatchIndex(text, 256)
	picks := map[int]int{}
	for ; len(damage) > 1 && len(values) > 0; damage = damage[2:] {
		picks[int(damage[0])%len(values)] = int(damage[1])
	}
	for i, at := range slices.Backward(values) {
		pick, isPicked := picks[i]
		if choices := replacements(text[at[2]:at[3]], text[at[4]:at[5]]); isPicked && choices != nil {
			text = text[:at[4]] + choices[pick%len(choices)] + text[at[5]:]
		}
	}
	return text
}

// expectHarmless checks that nothing from a file reaches a terminal or a browser as a command.
func expectHarmless(t *testing.T, text, document string) {
	if text == "" || words.Printable(text) != text || strings.Contains(document, "<script") {
		t.Fatalf("got %q and %q", text, document)
	}
}

// Empty text stands for a real report.
func FuzzSavedDiagnosis(f *testing.F) {
	_, whole, _ := strings.Cut(savedDiagnosis(f), `"evidence"`)
	stacksAndCalls := regexp.MustCompile(`,"(inner|recent|stack)":\[.*?\]|,"place":\{.*?\}`)
	whole = stacksAndCalls.ReplaceAllString(`{"evidence"`+whole, "")
	f.Add("", []byte{})
	f.Add("", []byte{10, 5, 22, 3, 40, 1, 55, 2, 60, 1})
	f.Add(savedDiagnosis(f), []byte{})
	f.Add(`{"evidence":{"size":2,"program":"<script>\u001b",`+
		`"hosts":[{"ranks":"0-1","groups":[{"ranks":"1","stage":"in MPI_Init"}]}]}}`, []byte{})
	f.Fuzz(func(t *testing.T, text string, damage []byte) {
		s, err := ReadEvidence(damaged(cmp.Or(text, whole), damage))
		if err != nil || s.Size > 4096 {
			return
		}
		d := diagnose.Of(s)
		ranks := 0
		for _, g := range d.Groups {
			ranks += g.Ranks.Len()
		}
		if ranks != s.Size || d.Culprits.Without(idset.Range(0, s.Size-1)) != nil || d.Proven && d.Culprits == nil {
			t.Fatalf("got %+v", d)
		}
		var listed Listed
		listed.Describe(d)
		expectHarmless(t, DiagnosisText(d)+ListText([]Listed{listed}), DiagnosisHTML(d))
		back, err := ReadEvidence(DiagnosisJSON(d))
		if err != nil || DiagnosisText(diagnose.Of(back)) != DiagnosisText(d) {
			t.Fatalf("saved again, it gives %v, or another report than:\n%s", err, DiagnosisText(d))
		}
	})
}

func FuzzSavedCheck(f *testing.F) {
	whole := savedCheck(f)
	now, _ := ReadHosts(whole)
	f.Add(whole)
	f.Add(`{"hosts":[{"name":"node2","limits":{"stack size":-1},"rdma_ports":[{"name":"<script>"}],` +
		`"files":[{"role":"program","build":"1"}],"environment":{"\u001b":"a"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		hosts, err := ReadHosts(text)
		if err != nil {
			return
		}
		if same := check.Against(hosts[:1], hosts[:1]); len(same) > 0 {
			t.Fatalf("a host differs from itself: %v", same)
		}
		c := Check{Cluster: &facts.Cluster{Hosts: now}, Against: "saved.json", Differences: check.Against(hosts, now)}
		expectHarmless(t, c.Text(), c.HTML())
		if !json.Valid([]byte(c.JSON())) {
			t.Fatalf("got %q", c.JSON())
		}
	})
}
