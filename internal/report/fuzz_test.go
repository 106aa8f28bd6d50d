package report

import (
	"cmp"
	"encoding/json"
	"os"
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

// damaged changes one of text's values for every two bytes of damage. Changes to the text itself seldom leave it JSON.
func damaged(text string, damage []byte) string {
	choices := map[string]string{
		"ranks": `"0"|"1"|"2"|"3"|"0-1"|"1,3"|"0,2"|"0-3"|""`, "comm": `"0"|"1"|"a52e90f293b472ad"`, "id": `"0"|"1"|"a52e90f293b472ad"`,
		"stage":    `""|"before MPI_Init"|"in MPI_Init"|"running"|"in MPI_Finalize"|"past MPI_Finalize"|"exited"`,
		"kind":     `"all"|"any"|"file"|"send"|"synchronous send"|"receive"|"probe"|"collective"|"collective of root"|"collective of all"`,
		"recorded": `false|true,"moving":true|true,"activity":"stopped"|true,"activity":"computing"|true,"doubt":"polls"`,
		"call":     `""|"MPI_Gatherv"|"MPI_Barrier"`, "made_by": `"MPI_Win_create"|"MPI_Intercomm_create","split":1`,
		"cpus": `1|4,"flows":[{"comm":"1","from":1,"to":0,"count":1}]|4,"flows":[{"comm":"a52e90f293b472ad","from":1,"to":0,"count":2,"sum":3,"squares":5}]`,
	}
	values, changed := jsonValue.FindAllStringSubmatchIndex(text, 256), map[int]byte{}
	for ; len(damage) > 1 && len(values) > 0; damage = damage[2:] {
		changed[int(damage[0])%len(values)] = damage[1]
	}
	for i, at := range slices.Backward(values) {
		if pick, ok := changed[i]; ok {
			others := []string{"0", "1", "2", "3", "4", "-1", "-2", "2147483647"}
			if own := choices[text[at[2]:at[3]]]; own != "" {
				others = strings.Split(own, "|")
			} else if !strings.ContainsAny(text[at[4]:at[4]+1], "-0123456789") {
				continue
			}
			text = text[:at[4]] + others[int(pick)%len(others)] + text[at[5]:]
		}
	}
	return text
}

// expectHarmless checks that nothing from a file reaches a terminal or a browser as a command.
func expectHarmless(t *testing.T, text, page string) {
	if text == "" || words.Printable(text) != text || strings.Contains(page, "<script") {
		t.Fatalf("got %q and %q", text, page)
	}
}

func seedFrom(f *testing.F, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		f.Fatal(err)
	}
	return string(text)
}

// Empty text stands for a real report.
func FuzzSavedDiagnosis(f *testing.F) {
	_, whole, _ := strings.Cut(seedFrom(f, "testdata/format1.json"), `"evidence"`)
	whole = regexp.MustCompile(`,"(inner|recent|stack)":\[.*?\]|,"place":\{.*?\}`).ReplaceAllString(`{"evidence"`+whole, "")
	f.Add("", []byte{})
	f.Add("", []byte{10, 5, 22, 3, 40, 1, 55, 2, 60, 1})
	f.Add(seedFrom(f, "testdata/format1.json"), []byte{})
	f.Add(`{"evidence":{"size":2,"program":"<script>\u001b","hosts":[{"ranks":"0-1","groups":[{"ranks":"1","stage":"in MPI_Init"}]}]}}`, []byte{})
	f.Fuzz(func(t *testing.T, text string, damage []byte) {
		s, err := ReadEvidence(damaged(cmp.Or(text, whole), damage))
		if err != nil || s.Size > 4096 {
			return
		}
		d, ranks := diagnose.Of(s), 0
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
	whole := seedFrom(f, "testdata/check1.json")
	now, _ := ReadHosts(whole)
	f.Add(whole)
	f.Add(`{"hosts":[{"name":"node2","limits":{"stack size":-1},"rdma_ports":[{"name":"<script>"}],"files":[{"role":"program","build":"1"}],"environment":{"\u001b":"a"}}]}`)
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
