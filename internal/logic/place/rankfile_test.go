package place

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

func TestRankfiles(t *testing.T) {
	const first = "rank 0=a slot=0\n"
	m := machine(t, "package:2 core:2 pu:2")
	hosts := cluster(Host{Name: "a", Machine: m}, Host{Name: "b", Machine: m.Grant(idset.Range(4, 7))})
	for _, c := range []struct{ text, want string }{
		{"# mine\n\nRank 1 = +n1\tslots = 3 # last\nrank 0=a slot=1:0-1", "[0 1] [4-7 6-7]"},
		{"rank 0=a slot=0:1;1:*\nrank 1=a slot=0:0:1", "[0 0] [2-7 1]"},
		{"rank 0=a slot=0:0,0:1\nrank 1=a slot=0:0,1,1:1", "[0 0] [0-3 0-3,6-7]"},
		{"rank 0=a slot=S1:C1\nrank 1=a slot=s0\nrank 2=a slot=C2", "[0 0 0] [6-7 0-3 4-5]"},
		{first + "rank 1=a slot=p1", "ranks:2: a P before a slot is an old way"},
		{"rank 0=b slot=*", "[1] [4-7]"},

		{"# nothing\n", "the rankfile ranks places no rank"},
		{first + "rank 1=a", `ranks:2: "rank 1=a" is cut short or mistyped`},
		{first + "rank 1=a slot=", "ranks:2: \"rank 1=a slot=\" is cut short"},
		{first + "rank 1=a slot=0:", `ranks:2: "" is not a list`},
		{first + "rank 1=a slot=0-", `ranks:2: "0-" is not a list`},
		{first + "rnak 1=a slot=1", "ranks:2: \"rnak 1=a slot=1\" is cut short or mistyped"},
		{first + "rank one=a slot=1", `ranks:2: "one" is not a rank`},
		{first + "rank 1=a,b slot=1", `ranks:2: "a,b" is not one host`},
		{first + "rank 1=a slot=0:0:0:0", "ranks:2: a slot has more than socket:core:thread"},
		{first + first, "ranks:2: rank 0 is placed on line 1 already"},
		{first + "rank 2000000000=a slot=1", "the rankfile ranks has no line for rank 1"},
		{first + "rank 1=a slot=0-2000000000", "ranks:2: \"0-2000000000\" is not a list of up to 16384 cores"},
		{first + strings.Repeat("x", 1<<20), "ranks:2: the line is longer than the limit of 64 KiB"},
		{first + "rank 1=a slot=0" + strings.Repeat(";0-16383", 1025), "ranks:2: the file names more than the limit"},

		{first + "rank 1=c slot=0", "ranks:2: c is not among the job's hosts"},
		{first + "rank 1=+n2 slot=0", "ranks:2: there is no host +n2, for the job has 2 hosts"},
		{first + "rank 1=a slot=4", "ranks:2: there is no core 4 on a, only 4 cores"},
		{first + "rank 1=a slot=2:0", "ranks:2: there is no socket 2 on a, only 2 sockets"},
		{first + "rank 1=a slot=1:2", "ranks:2: there is no core 2 in that socket on a, only 2 cores"},
		{first + "rank 1=b slot=0", "ranks:2: core 0 of b (CPU 0-1) is outside the CPUs that the job may use, 4-7"},
	} {
		r := request(list(t, hostlist.File, "a,b"), "", App{})
		pins, err := ParseRankfile("ranks", c.text)
		got := fmt.Sprint(err)
		if err == nil {
			r.Mapping = Mapping{Pattern: ByRankfile, File: "ranks", Pins: pins}
			got = outcome(Place(r, hosts))
		}
		if !strings.HasPrefix(got, c.want) || len(got) > 250 {
			t.Errorf("%.80q: got %.300s\nwant %s", c.text, got, c.want)
		}
	}
}
