package rendezvous

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/model/facts"
	"github.com/rankrun/rankrun/internal/model/jobinfo"
)

func TestSettingsOfAnOuterJobAreDropped(t *testing.T) {
	for _, c := range []struct {
		env, set string
		want     Setting
	}{
		{"", "", Setting{}},
		{"MASTER_PORT=1", "", Setting{Value: "1"}},
		{"MASTER_PORT=1 RANK=0", "", Setting{Value: "1"}},
		{"MASTER_PORT=1 RANK=0 LOCAL_RANK=0", "", Setting{}},
		{"MASTER_PORT=1 RANK=0 LOCAL_RANK=0", "MASTER_PORT=2", Setting{Value: "2", IsRequired: true}},
	} {
		if _, got := Settings(jobinfo.App{Env: strings.Fields(c.env), Set: strings.Fields(c.set)}); got != c.want {
			t.Errorf("%q with -x %q: got %+v", c.env, c.set, got)
		}
	}
}

func TestBadPorts(t *testing.T) {
	for _, value := range []string{"http", "-1", "65536", "1 "} {
		if _, err := (Setting{Value: value}).Port(); err == nil {
			t.Errorf("%q is taken for a port", value)
		}
	}
}

func hostWith(name string, prefixes ...string) facts.Host {
	h := facts.Host{Name: name}
	for _, prefix := range prefixes {
		addresses := []netip.Prefix{netip.MustParsePrefix(prefix)}
		h.Interfaces = append(h.Interfaces, facts.Interface{Up: true, Addresses: addresses})
	}
	return h
}

func TestCandidates(t *testing.T) {
	hosts := []facts.Host{
		hostWith("n0", "172.17.0.1/16", "192.0.2.1/24", "10.0.0.1/24"), hostWith("n1", "172.17.0.1/16", "10.0.0.2/24"),
	}
	for named, want := range map[string]string{
		"": "10.0.0.1 192.0.2.1", "192.0.2.1": "192.0.2.1 10.0.0.1", "172.17.0.1": "10.0.0.1 192.0.2.1",
	} {
		if got := strings.Join(Candidates(hosts, named), " "); got != want {
			t.Errorf("named %q: got %s", named, got)
		}
	}
}

func TestTrials(t *testing.T) {
	type routes = []facts.Route
	named, other := facts.Route{Interface: "eth0", IsNamed: true}, facts.Route{Interface: "ib0"}
	cut, loopback := facts.Route{Trouble: "no route"}, facts.Route{}
	for name, c := range map[string]struct {
		first, second routes
		chosen        int
		interfaces    []string
	}{
		"the names work":               {routes{named, other}, routes{named, other}, 0, []string{"", ""}},
		"they work on another network": {routes{other, named}, routes{other, named}, 0, []string{"", ""}},
		"one name leads elsewhere":     {routes{named, cut}, routes{other, cut}, 0, []string{"", "ib0"}},
		"the first address is cut off": {routes{named, other}, routes{cut, other}, 1, []string{"ib0", "ib0"}},
		"rank 0 finds itself on lo":    {routes{loopback, other}, routes{named, named}, 0, []string{"ib0", ""}},
		"no address serves every host": {routes{named, cut}, routes{cut, other}, -1, nil},
	} {
		trial := Trial{Hosts: []string{"n0", "n1"}, Addresses: []string{"a", "b"}, Routes: []routes{c.first, c.second}}
		chosen := trial.First()
		if chosen != c.chosen || chosen >= 0 && !slices.Equal(trial.GlooInterfaces(chosen), c.interfaces) {
			t.Errorf("%s: got %d and %q", name, chosen, trial.GlooInterfaces(max(chosen, 0)))
		}
		if chosen < 0 && trial.Trouble(0) != "n1 cannot reach a (no route)" {
			t.Errorf("%s: got %q", name, trial.Trouble(0))
		}
	}
}
