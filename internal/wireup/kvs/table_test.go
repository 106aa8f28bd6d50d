package kvs

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func countRecords(records []byte) (n int) {
	for ; len(records) > 0; n++ {
		_, records = cutField(records)
		_, records = cutField(records)
	}
	return n
}

func TestFindGivesTheLastRecord(t *testing.T) {
	// Few keys, so that they repeat; some so long that their length takes two bytes.
	keys := rapid.OneOf(rapid.StringMatching("[ab\x00]{0,2}"), rapid.Just(strings.Repeat("a", 200)))
	values := rapid.OneOf(rapid.SliceOfN(rapid.Byte(), 0, 3), rapid.Just(make([]byte, 300)))
	rapid.Check(t, func(t *rapid.T) {
		var records []byte
		last, asked := map[string][]byte{}, rapid.SliceOf(keys).Draw(t, "asked")
		for _, key := range rapid.SliceOfN(keys, rapid.SampledFrom([]int{0, 40}).Draw(t, "least"), 60).Draw(t, "keys") {
			last[key], asked = values.Draw(t, "value"), append(asked, key)
			records = appendRecord(records, []byte(key), last[key])
		}
		table := newTable(records)
		if (len(table) == 0) != (len(last) == 0) {
			t.Fatalf("%d keys take %d bytes", len(last), len(table))
		}
		for _, key := range asked {
			want, exists := last[key]
			if got, found := table.find([]byte(key)); found != exists || found && !bytes.Equal(got, want) {
				t.Fatalf("%q gives %q, %v; want %q, %v", key, got, found, want, exists)
			}
		}
	})
}

func TestCardsSurviveATable(t *testing.T) {
	number := rapid.IntRange(0, 1<<24)
	cards := rapid.Custom(func(t *rapid.T) jobinfo.ProcInfo {
		n := rapid.SliceOfN(number, 6, 6).Draw(t, "numbers")
		return jobinfo.ProcInfo{
			World: n[0], HostID: n[1], Assignment: jobinfo.Assignment{Rank: n[2], App: n[3], LocalRank: n[4], NodeRank: n[5]},
			Hostname: rapid.String().Draw(t, "hostname"), Data: append([]byte(nil), rapid.SliceOf(rapid.Byte()).Draw(t, "data")...),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfNDistinct(cards, 1, 6, jobinfo.ProcInfo.Proc).Draw(t, "cards")
		var records []byte
		for _, card := range all[1:] {
			records = appendCard(records, card)
		}
		table := newTable(records)
		for i, want := range all {
			if got, found := table.card(want.Proc()); found != (i > 0) || found && !reflect.DeepEqual(got, want) {
				t.Fatalf("card %d came back as %+v, %v", i, got, found)
			}
		}
	})
}
