package place

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

// cluster knows a host by the first letter of its name, so that "a" and "alias" are one machine.
func cluster(hosts ...Host) Cluster {
	return Cluster{hosts, func(h hostlist.Host) int { return int(h.Name[0] - 'a') }}
}

func machine(t rapid.TB, description string) *topo.Machine {
	t.Helper()
	m, err := topo.Parse(description)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func flatHost(t rapid.TB, name string, cores, threadsEach, busy int) Host {
	return Host{Name: name, Machine: machine(t, fmt.Sprintf("core:%d pu:%d", cores, threadsEach)), Busy: busy}
}

// list reads a host file whose lines are separated by commas.
func list(t rapid.TB, style hostlist.Style, text string) *hostlist.List {
	t.Helper()
	entries, err := hostlist.ParseFile("hosts", strings.ReplaceAll(text, ",", "\n"))
	if err != nil {
		t.Fatal(err)
	}
	return &hostlist.List{Source: "hosts.txt", Style: style, Entries: entries}
}

func request(hosts *hostlist.List, flag string, apps ...App) Request {
	for i := range apps {
		apps[i].Hosts = hosts
	}
	return Request{Apps: apps, Oversubscribe: flag == "oversubscribe", ThreadsAsCores: flag == "threads"}
}

func TestPlans(t *testing.T) {
	const file, option, hydra = hostlist.File, hostlist.Option, hostlist.Hydra
	machines := cluster(flatHost(t, "a", 2, 2, 0), flatHost(t, "b", 3, 1, 0), flatHost(t, "c", 4, 1, 3))
	for _, c := range []struct {
		name        string
		style       hostlist.Style
		hosts, flag string
		apps        []App
		want        string // each rank's host
	}{
		{"a slot for each core", file, "a,b", "", []App{{}}, "aabbb"},
		{"a slot for each thread", file, "a,b", "threads", []App{{}}, "aaaabbb"},
		{"hosts fill in the order given", file, "b,a", "", []App{{Count: 4}}, "bbba"},
		{"stated slots override cores", file, "a:3,b:1", "", []App{{}}, "aaab"},
		{"a bare name is one slot", option, "a,b:*", "", []App{{}}, "abbb"},
		{"aliases merge", file, "a:1,b:1,alias:2", "", []App{{}}, "aaab"},
		{"running ranks hold slots", file, "c,a", "", []App{{Count: 3}}, "caa"},
		{"per host", file, "a,b", "", []App{{PerHost: 2}}, "aabb"},
		{"per host with a count", file, "a,b", "", []App{{Count: 3, PerHost: 2}}, "aab"},
		{"per host above slots", option, "a,b", "oversubscribe", []App{{PerHost: 2}}, "aabb"},
		{"extra ranks spread evenly", file, "a,b", "oversubscribe", []App{{Count: 9}}, "aaaabbbbb"},
		{"extra ranks avoid a limit", file, "a:1 max_slots=2,b:1", "oversubscribe", []App{{Count: 7}}, "aabbbbb"},
		{"programs share slots", file, "a,b", "", []App{{Count: 1}, {Count: 2}, {}}, "aabbb"},
		{"Hydra wraps", hydra, "a:2,b", "", []App{{Count: 7}}, "aabaaba"},
		{"Hydra gives each mention a turn", hydra, "a,b,a", "", []App{{}}, "aba"},
		{"Hydra per host", hydra, "a:9,b", "", []App{{Count: 5, PerHost: 2}}, "aabba"},
		{"Hydra goes on where it stopped", hydra, "a:2,b", "", []App{{Count: 1}, {Count: 3}, {Count: 2}}, "aabaab"},
	} {
		plan, err := Place(request(list(t, c.style, c.hosts), c.flag, c.apps...), machines)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		got := ""
		for _, host := range plan.Hosts {
			got += machines.Hosts[host].Name
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestProgramsWithListsOfTheirOwn(t *testing.T) {
	apps := []App{{Hosts: list(t, hostlist.Option, "b:2")}, {Count: 1, Hosts: list(t, hostlist.Option, "a:3")}}
	plan, err := Place(Request{Apps: apps}, cluster(flatHost(t, "a", 1, 1, 0), flatHost(t, "b", 1, 1, 0)))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(plan.Hosts, []int{1, 1, 0}) || !slices.Equal(plan.AppSizes, []int{2, 1}) || plan.Slots != 5 {
		t.Errorf("got %+v", plan)
	}
}

func TestRefusals(t *testing.T) {
	const file, option = hostlist.File, hostlist.Option
	const add = "\nAdd --oversubscribe to run more ranks than there are slots."
	const overLimit = "3 ranks are more than max_slots in hosts.txt allows, even with --oversubscribe; " +
		"raise it, or ask for at most 2 ranks"
	machines := cluster(flatHost(t, "a", 2, 1, 0), flatHost(t, "b", 1, 2, 0))
	for _, c := range []struct {
		style       hostlist.Style
		hosts, flag string
		app         App
		want        string
	}{
		{file, "a", "", App{Count: 4}, "4 ranks do not fit in 2 slots\n" +
			"a offers 2 cores (2 hardware threads) and has 2 slots, one for each core." + add},
		{file, "b", "", App{Count: 4}, "4 ranks do not fit in 1 slot\n" +
			"b offers 1 core (2 hardware threads) and has 1 slot, one for each core.\n" +
			"Add --use-hwthread-cpus to give each hardware thread a slot." + add},
		{file, "b", "threads", App{Count: 4}, "4 ranks do not fit in 2 slots\n" +
			"b offers 1 core (2 hardware threads) and has 2 slots, one for each hardware thread." + add},
		{option, "a", "", App{Count: 2}, "2 ranks do not fit in 1 slot\n" +
			"a offers 2 cores (2 hardware threads) and has 1 slot, from hosts.txt.\n" +
			"Give a host more slots with a count, as in a:2." + add},
		{file, "b:2,a:1", "", App{PerHost: 2}, "2 ranks do not fit in the 1 slot of a\n" +
			"a offers 2 cores (2 hardware threads) and has 1 slot, from hosts.txt.\n" +
			"Give a host more slots on its line, as in: a slots=2" + add},
		{file, "a,b", "oversubscribe", App{Count: 3, PerHost: 1},
			"3 ranks do not fit on 2 hosts at 1 for each; name more hosts, or ask for at most 2 ranks"},
		{file, "a:1 max_slots=2", "oversubscribe", App{Count: 3}, overLimit},
		{hostlist.Hydra, "a:1 max_slots=2", "", App{Count: 3}, overLimit},
		{file, "a,b", "oversubscribe", App{PerHost: MaxRanks},
			"the job would have more than the limit of 16777216 ranks; check its counts"},
	} {
		_, err := Place(request(list(t, c.style, c.hosts), c.flag, c.app), machines)
		if err == nil || err.Error() != c.want {
			t.Errorf("%q %s %+v: got\n%v\nwant\n%s", c.hosts, c.flag, c.app, err, c.want)
		}
	}
}

func TestRefusalOfManyHostsIsShort(t *testing.T) {
	machines := cluster(slices.Repeat([]Host{flatHost(t, "n", 1, 1, 0)}, 7)...)
	_, err := Place(request(list(t, hostlist.File, "a,b,c,d,e,f,g"), "", App{Count: 8}), machines)
	if err == nil || strings.Count(err.Error(), "offers") != 4 || !strings.Contains(err.Error(), "on 3 more hosts") {
		t.Errorf("got %v", err)
	}
}

// A setting is a random request on one list, with each host's room worked out apart from the code under test.
type setting struct {
	Request
	Cluster
	style        hostlist.Style
	slots, limit []int
}

func drawSetting(t *rapid.T, styles ...hostlist.Style) setting {
	s := setting{style: rapid.SampledFrom(styles).Draw(t, "style")}
	s.Oversubscribe = rapid.Bool().Draw(t, "oversubscribe")
	s.ThreadsAsCores = rapid.Bool().Draw(t, "threads")
	hosts := &hostlist.List{Style: s.style}
	var machines []Host
	for i := range rapid.IntRange(1, 5).Draw(t, "hosts") {
		name := string(rune('a' + i))
		cores := rapid.IntRange(1, 4).Draw(t, "cores")
		machines = append(machines, flatHost(t, name, cores, 2, 0))
		slots, limit := 0, 0
		limited := rapid.Bool().Draw(t, "limited")
		for _, count := range rapid.SliceOfN(rapid.IntRange(1, 4), 0, 2).Draw(t, "mentions") {
			entry := hostlist.Entry{Host: hostlist.Host{Name: name}, Slots: count}
			if limited {
				entry.Max = count + rapid.IntRange(0, 2).Draw(t, "spare")
			}
			hosts.Entries = append(hosts.Entries, entry)
			slots += count
			limit += entry.Max
		}
		if slots == 0 {
			entry := hostlist.Entry{Host: hostlist.Host{Name: name}, Slots: hostlist.AllCores}
			hosts.Entries = append(hosts.Entries, entry)
			slots = cores
			if s.ThreadsAsCores {
				slots = 2 * cores
			}
		}
		if limit == 0 {
			limit = MaxRanks
		}
		s.slots = append(s.slots, slots)
		s.limit = append(s.limit, limit)
	}
	hosts.Entries = rapid.Permutation(hosts.Entries).Draw(t, "entries")
	s.Cluster = cluster(machines...)
	for range rapid.IntRange(1, 3).Draw(t, "apps") {
		s.Apps = append(s.Apps, App{
			Count:   rapid.IntRange(0, 12).Draw(t, "count"),
			PerHost: oneOf(t, "per host", 0, 0, 0, 1, 3),
			Hosts:   hosts,
		})
	}
	return s
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

func TestPlansAreCompleteValidAndRepeatable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSetting(t, hostlist.File, hostlist.Option, hostlist.Hydra)
		plan, err := Place(s.Request, s.Cluster)
		again, errAgain := Place(s.Request, s.Cluster)
		if !reflect.DeepEqual(plan, again) || fmt.Sprint(err) != fmt.Sprint(errAgain) {
			t.Fatalf("first %v, %v; then %v, %v", plan, err, again, errAgain)
		}
		if (plan == nil) == (err == nil) {
			t.Fatalf("got %v, %v; want a plan or a reason", plan, err)
		}
		if err != nil {
			return
		}
		if len(plan.AppSizes) != len(s.Apps) || sum(plan.AppSizes) != len(plan.Hosts) || plan.Slots != sum(s.slots) {
			t.Fatalf("%+v does not add up, with slots %v", plan, s.slots)
		}
		for i, app := range s.Apps {
			if size := plan.AppSizes[i]; size < 1 || app.Count > 0 && size != app.Count {
				t.Fatalf("%+v got %d ranks", app, size)
			}
		}
		load := make([]int, len(s.Hosts))
		for _, host := range plan.Hosts {
			load[host]++
		}
		for host, ranks := range load {
			if ranks > s.limit[host] || ranks > s.slots[host] && !s.Oversubscribe && s.style != hostlist.Hydra {
				t.Fatalf("loads are %v, with slots %v and limits %v", load, s.slots, s.limit)
			}
		}
	})
}

func TestOnlyWhatCannotFitIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSetting(t, hostlist.File, hostlist.Option)
		wanted := 0
		room := sum(s.slots)
		for i := range s.Apps {
			s.Apps[i].Count++
			s.Apps[i].PerHost = 0
			wanted += s.Apps[i].Count
		}
		if s.Oversubscribe {
			room = sum(s.limit)
		}
		if _, err := Place(s.Request, s.Cluster); (err == nil) != (wanted <= room) {
			t.Fatalf("%d ranks with room for %d: got %v", wanted, room, err)
		}
	})
}
