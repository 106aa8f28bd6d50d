package place

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

// The input is a word for each option, by a letter: m maps, b binds, r ranks, g asks for a GPU, and M, B, P and O are
// LAMA's. Every two bytes of shape add an object to the first host, so that levels may cross and leave gaps, as they
// may in a user's file. The bits of withheld make that host's CPUs ungranted or slow.
func FuzzPlacement(f *testing.F) {
	for i, options := range []string{
		"", "msocket:PE=2:SPAN bcore rnode", "mppr:2:numa,oversubscribe bl2cache:overload-allowed rcore:span",
		"mpe-list=1,0:ordered:hwtcpus",
		"mcore:2 bcore", "buser:0,2+3 mnode", "brr", "mseq bnuma",
		"Mcsbnh B2c P1:c,2:s On", "MhL2Nn B1N rslot", "mslot:nolocal rfill",
		"mdevice=gpu:ndev=2:shared:interleave=numa bcore", "mppr:2:device=gpu:PE=2", "g msocket", "g bl2cache",
	} {
		f.Add(options, "", uint8(i), uint8(7*i), uint16(0), []byte{})
	}
	f.Add("mrankfile:file=f", "rank 0=a slot=0:0-1\nrank 1=+n1 slots=*:0:*;1 # last\n",
		uint8(0), uint8(0), uint16(2), []byte{})
	f.Add("mrankfile:file=f", "rank 0=a slot=*:*", uint8(0), uint8(0), uint16(3), []byte{0, 0x03})
	f.Add("", "", uint8(3), uint8(0), uint16(0), []byte{0, 0x07, 0, 0x38, 1, 0x1e, 3, 0x0c, 3, 0x60})
	f.Fuzz(func(t *testing.T, options, rankfile string, count, setting uint8, withheld uint16, shape []byte) {
		hosts := []string{"a,b", "a:3,b:1 max_slots=2", "b,a:2,b"}
		r := request(list(t, hostlist.Style(setting%3), hosts[setting/3%3]), "", App{
			Count:   int(count % 32),
			PerHost: int(setting / 9 % 3),
			Lines:   []hostlist.Host{{Name: "b"}, {Name: "a"}, {Name: "b"}},
		})
		if r.apply(options, rankfile) != nil || r.Mapping.Each > 64 {
			return
		}
		a, b := withGPUs(t, describe(shape), "0-1 6 ?"), withGPUs(t, "core:3 pu:1", "0 7")
		isWithheld := func(cpu int) bool { return withheld%255>>cpu&1 != 0 }
		a = a.Grant(idset.Of(slices.DeleteFunc(slices.Clone(a.CPUs), isWithheld)...))
		a.Slow = idset.Range(8-int(withheld>>8%8), 7)
		c := Cluster{
			Hosts: []Host{{Name: "a", Machine: a, Local: true}, {Name: "b", Machine: b, Busy: int(setting / 27 % 2)}},
			Index: func(h hostlist.Host) int { return slices.Index([]string{"a", "b"}, h.Name) },
		}
		plan, err := Place(r, c)
		if err != nil {
			badFormat := strings.Contains(err.Error(), "%!") && !strings.Contains(options+rankfile, "%")
			if err.Error() == "" || badFormat {
				t.Fatalf("the reason is %q", err)
			}
			return
		}
		if size := len(plan.Hosts); size == 0 || size != plan.AppSizes[0] || size != cmp.Or(r.Apps[0].Count, size) {
			t.Fatalf("%d ranks were asked for, and the plan is %+v", r.Apps[0].Count, plan)
		}
		for rank, cpus := range plan.CPUs {
			host := c.Hosts[plan.Hosts[rank]]
			if cpus.Without(host.Machine.Granted) != nil || host.Local && r.Mapping.NoLocal {
				t.Fatalf("rank %d has CPUs %v on %s, where %v are granted", rank, cpus, host.Name, host.Machine.Granted)
			}
		}
	})
}

func describe(shape []byte) string {
	if len(shape) == 0 {
		return "package:2 numa:1 l2:2 core:1 pu:2"
	}
	kinds := []string{"Package", "NUMANode", "L2Cache", "Core"}
	text := "<topology>"
	for ; len(shape) >= 2; shape = shape[2:] {
		text += fmt.Sprintf(`<object type="%s" cpuset="%#x"/>`, kinds[shape[0]%4], shape[1])
	}
	for cpu := range 8 {
		text += fmt.Sprintf(`<object type="PU" cpuset="%#x"/>`, 1<<cpu)
	}
	return text + "</topology>"
}

func (r *Request) apply(options, rankfile string) (err error) {
	var lama LAMA
	parsers := map[byte]func(string) error{'m': r.MapBy, 'b': r.BindTo, 'r': r.RankBy}
	lamaFields := map[byte]*string{'M': &lama.Map, 'B': &lama.Bind, 'P': &lama.MPPR, 'O': &lama.Ordering}
	for word := range strings.FieldsSeq(options) {
		if parse := parsers[word[0]]; parse != nil {
			err = cmp.Or(err, parse(word[1:]))
		} else if field := lamaFields[word[0]]; field != nil {
			*field = word[1:]
			r.LAMA = &lama
		} else if word == "g" {
			r.GPUsPerRank = 1
		}
	}
	if err == nil && r.Mapping.Pattern == ByRankfile {
		r.Mapping.Pins, err = ParseRankfile("ranks", rankfile)
	}
	return err
}
