package alloc

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestHostAnswersToItsNamesAndAddresses(t *testing.T) {
	addresses := func() []netip.Addr { return []netip.Addr{netip.MustParseAddr("192.0.2.1")} }
	for _, c := range []struct {
		hostname, name string
		want           bool
	}{
		{"n1", "N1", true}, {"n1.example", "n1", true}, {"n1", "n1.example", true}, {"n1", "192.0.2.1", true},
		{"n1", "192.0.2.2", false},
	} {
		if got := (&LocalHost{Hostname: c.hostname, addresses: addresses}).AnswersTo(c.name); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestLanding(t *testing.T) {
	for _, c := range []struct{ doubt, meant, hostname, want string }{
		{"", "n1", "n2", "the task for n1 has started on n2, which is another host"},
		{"", "n1", "n2.example", "another host"},
		{"", "n1", "n3", "another host"},
		{"", "twin.a.example", "twin.b.example", "another host"},
		{"", "n1", "ip-10-0-0-7", ""},
		{"", "n3.example", "n3.other.example", ""},
		{"", "192.0.2.1", "n9", ""},
		{"the list is odd", "n1", "n9", "has started on n9, because the list is odd"},
		{"the list is odd", "n3.example", "n3.other.example", ""},
	} {
		a := detect(t, vars{"LSB_HOSTS": "n1 n2 n3.example twin.a.example twin.b.example 192.0.2.1"})
		a.doubt = c.doubt
		err := a.CheckLanding(named(c.meant), c.hostname)
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestScriptsOwnNodeFileFollowsTheOriginal(t *testing.T) {
	original := vars{"PBS_JOBID": "7", "FILE": "<a.example\na.example\nb.example\nc.example\n"}.env(t)("FILE")
	a := detect(t, vars{"PBS_NODEFILE": "<c\nb.example\n"})
	followOriginal(a, original, "7")
	if target := a.Target(0, named("c")); target.Line != 3 || target.Login.Name != "c.example" || a.doubt != "" ||
		!slices.Equal(a.StarterEnv, []string{"PBS_NODEFILE=" + original}) {
		t.Errorf("got %+v in %+v", target, a)
	}
	for hosts, id := range map[string]string{"<a-ib\na-ib\nb-ib\n": "7", "<a\na\nb\n": "8"} {
		a := detect(t, vars{"PBS_NODEFILE": hosts})
		followOriginal(a, original, id)
		last := a.Hosts.Entries[2].Host
		target := a.Target(0, last)
		if target.Line != 2 || target.Login != last || a.doubt == "" || a.StarterEnv != nil {
			t.Errorf("%q: got %+v in %+v", hosts, target, a)
		}
	}
}
