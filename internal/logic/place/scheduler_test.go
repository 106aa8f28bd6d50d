package place

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
)

func TestASchedulersShares(t *testing.T) {
	for _, c := range []struct {
		name, bindTo string
		ranks, busy  int
		shares       []idset.Set
		want         string
	}{
		{"one for each rank", "", 2, 0, []idset.Set{idset.Of(3), idset.Of(0, 1)}, "[0 0] [3 0-1]"},
		{"for a single rank", "", 1, 0, []idset.Set{idset.Of(2)}, "[0] [2]"},
		{"within the grant", "", 2, 0, []idset.Set{idset.Of(3, 9), idset.Of(9)}, "[0 0] [3 ]"},
		{"fewer ranks split all", "", 2, 0,
			[]idset.Set{idset.Of(3), idset.Of(2), idset.Of(1), idset.Of(0)}, "[0 0] [0-1 2-3]"},
		{"running ranks have them", "", 2, 1, []idset.Set{idset.Of(3), idset.Of(0, 1)}, "[0 0] [ ]"},
		{"the user's binding wins", "core", 2, 0, []idset.Set{idset.Of(3), idset.Of(2)}, "[0 0] [0 1]"},
	} {
		host := flatHost(t, "a", 4, 1, c.busy)
		host.Shares = c.shares
		r := request(list(t, hostlist.Option, "a:4"), "", App{Count: c.ranks})
		if r.BindTo(c.bindTo) != nil {
			t.Fatal(c.bindTo, "is no binding")
		}
		if got := outcome(Place(r, cluster(host))); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestASchedulersAdviceIsGivenWhereCoresLack(t *testing.T) {
	for _, c := range []struct {
		ranks        int
		bindTo, want string
	}{
		{2, "", "[0 0] [0 1]"},
		{3, "", "3 ranks on a share 2 cores (CPU 0-1)\nAsk for cores."},
		{3, "core", "or add --bind-to none.\nAsk for cores."},
	} {
		host := flatHost(t, "a", 2, 1, 0)
		host.Advice = "Ask for cores."
		r := request(list(t, hostlist.Option, "a:3"), "", App{Count: c.ranks})
		if r.BindTo(c.bindTo) != nil {
			t.Fatal(c.bindTo, "is no binding")
		}
		if got := outcome(Place(r, cluster(host))); !strings.HasSuffix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestARefusalSaysWhatToAskOfTheScheduler(t *testing.T) {
	const ask = "\nRun fewer ranks, or ask the scheduler for a slot for each:\n  submit "
	a := flatHost(t, "a", 8, 2, 0)
	a.Machine = a.Machine.Grant(idset.Range(0, 3))
	for _, c := range []struct {
		app      App
		narrowed bool
		want     string
	}{
		{App{Count: 5}, false, ask + "{Ranks:5 Slots:3 PerHost:0 Cores:8}\n"},
		{App{PerHost: 4}, false, ask + "{Ranks:8 Slots:3 PerHost:4 Cores:8}\n"},
		{App{Count: 5}, true, "Those counts take only part of the hosts' slots."},
	} {
		r := request(list(t, hostlist.Option, "a:2,b:1"), "", c.app)
		r.Apps[0].Hosts.Narrowed = c.narrowed
		r.MoreSlots = func(s Shortage) string { return fmt.Sprintf("submit %+v", s) }
		_, err := Place(r, cluster(a, flatHost(t, "b", 8, 2, 0)))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), ask) == c.narrowed {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
