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
		last := map[string][]byte{}
		asked := rapid.SliceOf(keys).Draw(t, "asked")
		minKeys := rapid.SampledFrom([]int{0, 40}).Draw(t, "minimum")
		for _, key := range rapid.SliceOfN(keys, minKeys, 60).Draw(t, "keys") {
			last[key] = values.Draw(t, "value")
			asked = append(asked, key)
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

func TestProcInfosSurviveATable(t *testing.T) {
	number := rapid.IntRange(0, 1<<24)
	infos := rapid.Custom(func(t *rapid.T) jobinfo.ProcInfo {
		n := rapid.SliceOfN(number, 6, 6).Draw(t, "numbers")
		return jobinfo.ProcInfo{
			World:      n[0],
			HostID:     n[1],
			Assignment: jobinfo.Assignment{Rank: n[2], App: n[3], LocalRank: n[4], NodeRank: n[5]},
			Hostname:   rapid.String().Draw(t, "hostname"),
			Data:       append([]byte(nil), rapid.SliceOf(rapid.Byte()).Draw(t, "data")...),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfNDistinct(infos, 1, 6, jobinfo.ProcInfo.Proc).Draw(t, "infos")
		var records []byte
		for _, info := range all[1:] {
			records = appendProcInfo(records, info)
		}
		table := newTable(records)
		for i, want := range all {
			got, found := table.procInfo(want.Proc())
			if found != (i > 0) || found && !reflect.DeepEqual(got, want) {
				t.Fatalf("info %d came back as %+v, %v", i, got, found)
			}
		}
	})
}
