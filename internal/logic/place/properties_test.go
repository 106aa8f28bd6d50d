package place

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankrun/rankrun/internal/base/idset"
	"github.com/rankrun/rankrun/internal/model/hostlist"
	"github.com/rankrun/rankrun/internal/model/topo"
)

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// drawMachine takes CPUs out of an even machine, and may interleave the rest, slow some and mask some.
func drawMachine(t *rapid.T) *topo.Machine {
	levels := oneOf(t, "levels",
		"package:%d numa:%d l3:1 l2:%d l1:1 core:1 pu:%d",
		"numa:%d package:%d l3:1 l2:1 l1:%d core:1 pu:%d",
		"package:%d die:%d core:%d pu:%d")
	outer, inner := oneOf(t, "outer", 2, 1, 3), oneOf(t, "inner", 2, 1)
	m := machine(t, fmt.Sprintf(levels, outer, inner, oneOf(t, "cores", 2, 1, 3), oneOf(t, "threads", 2, 1)))
	if rapid.Bool().Draw(t, "interleaved") {
		m.CPUs = rapid.Permutation(m.CPUs).Draw(t, "numbers")
	}
	allBut := func(label string) idset.Set {
		cpus := slices.Clone(m.CPUs)
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, 99), 0, len(cpus)-1).Draw(t, label) {
			cpus = slices.Delete(cpus, i%len(cpus), i%len(cpus)+1)
		}
		return idset.Of(cpus...)
	}
	m = m.Only(allBut("offline"))
	if cores := m.Objects[topo.Core]; oneOf(t, "hybrid", false, false, true) {
		m.Slow = m.Set(cores[rapid.IntRange(0, len(cores)-1).Draw(t, "fast cores"):]...)
	}
	return m.Grant(allBut("masked"))
}

// A trial is a random request of any syntax, on unlike hosts.
type trial struct {
	Request
	Cluster
	text string
}

func drawTrial(t *rapid.T) (c trial) {
	style := oneOf(t, "style", hostlist.File, hostlist.Option, hostlist.Hydra)
	hosts := &hostlist.List{Source: "hosts.txt", Style: style}
	var machines []Host
	for i := range rapid.IntRange(1, 3).Draw(t, "hosts") {
		entry := hostlist.Entry{Host: hostlist.Host{Name: string(rune('a' + i))}}
		entry.Slots = oneOf(t, "slots", hostlist.AllCores, 1, 3, 8, 30)
		if entry.Slots > 0 {
			entry.Max = oneOf(t, "max_slots", 0, 0, entry.Slots, entry.Slots+2)
		}
		m := drawMachine(t)
		m.Quota = oneOf(t, "quota", 0, 0, 0, 0, 2)
		hosts.Entries = append(hosts.Entries, entry)
		machines = append(machines, Host{Name: entry.Name, Machine: m})
		c.text += fmt.Sprintf("%+v %+v\n", entry, *m)
	}
	c.Cluster = cluster(machines...)
	if rapid.Bool().Draw(t, "scheduled") {
		c.MoreSlots = func(Shortage) string { return "qsub" }
	}
	const level = `(socket|numa|l3cache|l2cache|l1cache|core|hwthread)`
	matching := func(pattern string) string {
		text := rapid.StringMatching(pattern).Draw(t, "option")
		c.text += strconv.Quote(text) + " "
		return text
	}
	apply := func(option func(string) error, pattern string) {
		if text := matching(pattern); text != "" {
			if err := option(text); err != nil {
				t.Fatal(err)
			}
		}
	}
	var lines []hostlist.Host
	switch oneOf(t, "syntax", "pattern", "PE", "LAMA", "ppr", "default", "seq", "rankfile", "pe-list", "Hydra") {
	case "pattern":
		apply(c.MapBy, `(slot|node|`+level+`(:SPAN)?)?`)
		apply(c.BindTo, `(none|`+level+`(:overload-allowed)?)?`)
		apply(c.RankBy, `(slot|node|fill|span|`+level+`(:span|:fill)?)?`)
	case "PE":
		apply(c.MapBy, `(slot|node|socket|numa(:SPAN)?|l3cache|ppr:[12]:socket)?:PE=[1-4]`)
		apply(c.BindTo, `((core|hwthread)(:overload-allowed)?)?`)
	case "ppr":
		apply(c.MapBy, `ppr:[1-3]:(node|`+level+`)`)
		apply(c.BindTo, `(none|`+level+`(:overload-allowed)?)?`)
	case "LAMA":
		optional := oneOf(t, "letters", nil, []string{"N", "b", "L2"})
		letters := rapid.Permutation(slices.Concat([]string{"n", "h", "c", "s"}, optional)).Draw(t, "map")
		c.LAMA = &LAMA{
			Map:      strings.Join(letters, ""),
			Bind:     matching(`([1-3][chs]|1[Nn])?`),
			MPPR:     matching(`([12]:c|[1-3]:s|1:h,[2-5]:n)?`),
			Ordering: matching(`[ns]?`),
		}
		c.text += c.LAMA.Map
	case "seq":
		apply(c.MapBy, `seq`)
		apply(c.BindTo, `(core|socket)?`)
		for _, entry := range rapid.SliceOfN(rapid.SampledFrom(hosts.Entries), 1, 8).Draw(t, "lines") {
			lines = append(lines, entry.Host)
		}
	case "rankfile":
		apply(c.MapBy, `rankfile:file=ranks`)
		text := ""
		for rank := range rapid.IntRange(1, 3).Draw(t, "pins") {
			pin := matching(`(a|a|b|\+n[01]) slot=[01*](:(0|0-1|\*)(:[01*])?)?(;[0-2])?`)
			text += fmt.Sprintf("rank %d=%s\n", rank, pin)
		}
		var err error
		if c.Mapping.Pins, err = ParseRankfile("ranks", text); err != nil {
			t.Fatal(err)
		}
	case "pe-list":
		apply(c.MapBy, `pe-list=[0-2](,[0-3]){0,2}(:ordered)?`)
		apply(c.BindTo, `(core:overload-allowed)?`)
	case "Hydra":
		hosts.Style = hostlist.Hydra
		apply(c.MapBy, level+`?`)
		apply(c.BindTo, `rr|core:[1-3]|hwthread:2|numa|user:[0-3](\+[0-3])?(,[0-3])?`)
	}
	apply(c.MapBy, `(:(NO)?OVERSUBSCRIBE)?(:HWTCPUS)?`)
	for range oneOf(t, "apps", 1, 1, 1, 2) {
		c.Apps = append(c.Apps, App{
			Count:   rapid.IntRange(0, 20).Draw(t, "count"),
			PerHost: oneOf(t, "per host", 0, 0, 0, 0, 0, 1, 3),
			Hosts:   hosts,
			Lines:   lines,
		})
	}
	c.text += fmt.Sprintf(" %+v style %d", c.Apps, hosts.Style)
	return c
}

// check runs a property on several trials at a time, since most reach only a corner of the engine.
func check(t *testing.T, property func(c trial, plan *Plan, err error) (complaint string)) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			c := drawTrial(t)
			plan, err := Place(c.Request, c.Cluster)
			if complaint := property(c, plan, err); complaint != "" {
				t.Fatalf("%s\n%s\ngot %+v, %v", complaint, c.text, plan, err)
			}
		}
	})
}

// on returns the CPUs of each rank of a host.
func (p *Plan) on(host int) (bindings []idset.Set) {
	for rank, cpus := range p.CPUs {
		if p.Hosts[rank] == host {
			bindings = append(bindings, cpus)
		}
	}
	return bindings
}

// loads counts, for each object of a level, the bindings that touch it.
func loads(m *topo.Machine, level topo.Level, bindings []idset.Set) []int {
	counts := make([]int, m.Count(level)+1)
	for _, cpus := range bindings {
		for _, object := range m.Holding(cpus)[level] {
			counts[object]++
		}
	}
	return counts
}

func TestEveryRequestGetsAValidPlanOrAReason(t *testing.T) {
	check(t, func(c trial, plan *Plan, err error) string {
		again, errAgain := Place(c.Request, c.Cluster)
		repeats := reflect.DeepEqual(plan, again) && fmt.Sprint(err) == fmt.Sprint(errAgain)
		if !repeats || (plan == nil) == (err == nil) {
			return "want a plan or a reason, and the same again"
		}
		if err != nil {
			return ""
		}
		if sum(plan.AppSizes) != len(plan.Hosts) || len(plan.CPUs) != len(plan.Hosts) {
			return "the ranks do not add up"
		}
		for i, app := range c.Apps {
			if size := plan.AppSizes[i]; size < 1 || app.Count > 0 && size != app.Count {
				return "an app has the wrong size"
			}
		}
		list := c.Apps[0].Hosts
		// Outside a scheduler LAMA may make a second pass, and seq gives each line a slot.
		secondPass := c.LAMA != nil && c.MoreSlots == nil && !c.NoOversubscribe
		exceeds := c.Oversubscribe || list.Style == hostlist.Hydra || secondPass || c.Mapping.Pattern == InSequence
		for host, entry := range list.Entries {
			m, bindings := c.Hosts[host].Machine, plan.on(host)
			slots := entry.Slots
			if slots == hostlist.AllCores {
				slots = len(m.Holding(m.Granted)[topo.Core])
				if c.ThreadsAsCores || c.LAMA != nil {
					slots = m.Granted.Len()
				}
			}
			if entry.Max > 0 && len(bindings) > entry.Max || !exceeds && len(bindings) > slots {
				return entry.Name + " has too many ranks"
			}
			for _, cpus := range bindings {
				if cpus != nil && (len(cpus) == 0 || !slices.Equal(cpus.Intersect(m.Granted), cpus)) {
					return "a rank is outside the mask of " + entry.Name
				}
			}
			if c.LAMA != nil && !exceeds && c.LAMA.Bind != "" {
				lama, _ := c.LAMA.parse(c.Policy)
				for level, limit := range lama.limits {
					if limit > 0 && slices.Max(loads(m, topo.Level(level), bindings)) > limit {
						return "mppr is broken on " + entry.Name
					}
				}
			}
		}
		return ""
	})
}

func TestSharingIsNeverSilent(t *testing.T) {
	check(t, func(c trial, plan *Plan, err error) string {
		if err != nil || plan.Warnings != nil {
			return ""
		}
		unit := topo.Core
		byThread := c.Mapping.Level == topo.Thread || c.Binding.Level == topo.Thread
		if c.LAMA != nil {
			byThread = strings.HasSuffix(c.LAMA.Bind, "h") || c.LAMA.Bind == "" && c.Binding.Level == topo.Thread
		}
		if c.ThreadsAsCores || byThread {
			unit = topo.Thread
		}
		for host, h := range c.Hosts {
			bindings := plan.on(host)
			units := len(h.Machine.Holding(h.Machine.Granted)[unit])
			if len(bindings) > units || h.Machine.Quota > 0 && len(bindings) > h.Machine.Quota {
				return "ranks outnumber the CPUs of " + h.Name
			}
			for _, outer := range bindings {
				inside := slices.DeleteFunc(slices.Clone(bindings), func(cpus idset.Set) bool {
					return cpus == nil || cpus.Without(outer) != nil
				})
				if len(inside) > len(h.Machine.Holding(outer)[unit]) {
					return fmt.Sprintf("ranks outnumber CPUs %v of %s", outer, h.Name)
				}
			}
			wide := c.Mapping.Width > 1 || c.LAMA != nil && strings.HasSuffix(c.LAMA.Bind, "c") && unit == topo.Core
			if wide && slices.Max(loads(h.Machine, unit, bindings)) > 1 {
				return "wide ranks overlap on " + h.Name
			}
		}
		return ""
	})
}

func TestTheCountThatARefusalOffersFits(t *testing.T) {
	total := regexp.MustCompile(`[Aa]sk for at most (\d+)(,| rank)`)
	none := regexp.MustCompile(`(at most|PE to) 0|PE=1 is`)
	check(t, func(c trial, _ *Plan, err error) string {
		if none.MatchString(fmt.Sprint(err)) {
			return "the advice makes no sense"
		}
		if match := total.FindStringSubmatch(fmt.Sprint(err)); match != nil && len(c.Apps) == 1 {
			c.Apps[0].Count, _ = strconv.Atoi(match[1])
			if _, err := Place(c.Request, c.Cluster); err != nil {
				return "the advice leads to: " + err.Error()
			}
		}
		return ""
	})
}

func TestEvenShares(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := drawMachine(t)
		m := whole.Only(whole.Granted)
		cores := m.Count(topo.Core)
		n := rapid.IntRange(1, cores+1).Draw(t, "ranks")
		r := request(list(t, hostlist.File, "a:99"), "", App{Count: n})
		plan, err := Place(r, cluster(Host{Name: "a", Machine: whole}))
		if err != nil {
			t.Fatal(err)
		}
		must := func(holds bool, rule string) {
			if !holds {
				t.Fatalf("%s: got %+v on %+v", rule, plan, m)
			}
		}
		must((plan.Warnings != nil) == (n > cores), "only outnumbering draws a warning")
		if n == 1 || n > cores {
			must(!slices.ContainsFunc(plan.CPUs, func(cpus idset.Set) bool { return cpus != nil }), "no rank is bound")
			return
		}
		fast := cores - len(m.Holding(m.Slow)[topo.Core]) // The slow cores are the last.
		next := 0
		for _, cpus := range plan.CPUs {
			held := m.Holding(cpus)
			own := held[topo.Core]
			nextCores := m.Set(m.Objects[topo.Core][next : next+len(own)]...)
			must(len(own) > 0 && slices.Equal(cpus, nextCores), "a share is the next whole cores")
			must(next >= fast || next+len(own) <= fast, "a share has one kind of core")
			next += len(own)
			for _, level := range []topo.Level{topo.Socket, topo.NUMA} {
				for _, object := range held[level] {
					all := m.Set(m.Objects[level][object])
					must(len(held[level]) == 1 || m.Slow != nil || slices.Equal(all.Intersect(cpus), all),
						"a share is inside one "+level.String()+", or is whole ones")
				}
			}
		}
		must(next == fast && n <= fast || next == cores && n > fast,
			"all performance cores are used, and others only when they must")
	})
}

func TestResolveClaimsMovesOnlyToFreeCores(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawMachine(t)
		ranks := rapid.IntRange(1, len(m.Holding(m.Granted)[topo.Core])).Draw(t, "ranks")
		r := request(list(t, hostlist.File, "a:99"), "", App{Count: ranks})
		r.Binding = Binding{Given: true, Level: oneOf(t, "level", topo.Core, topo.Thread)}
		plan, err := Place(r, cluster(Host{Name: "a", Machine: m}))
		if err != nil {
			t.Fatal(err)
		}
		theirs := m.Set(rapid.SliceOf(rapid.SampledFrom(m.Objects[topo.Core])).Draw(t, "claimed")...)
		var ours, used idset.Set
		bindings := slices.Clone(plan.CPUs)
		shared := ResolveClaims(m, bindings, true, func(id int) bool {
			if !theirs.Has(id) {
				ours = ours.Union(idset.Of(id))
			}
			return !theirs.Has(id)
		})
		for rank, cpus := range bindings {
			isValid := len(cpus) > 0 && used.Intersect(cpus) == nil && cpus.Without(m.Granted) == nil
			movedWithoutNeed := theirs.Intersect(plan.CPUs[rank]) == nil && !slices.Equal(cpus, plan.CPUs[rank])
			if !isValid || movedWithoutNeed {
				t.Fatalf("%v became %v, with %v claimed on %+v", plan.CPUs, bindings, theirs, m)
			}
			used = used.Union(cpus)
		}
		if !slices.Equal(shared, used.Intersect(theirs)) {
			t.Fatalf("%v is said to be shared between %v and %v", shared, used, theirs)
		}
		for _, core := range m.Objects[topo.Core] {
			cpus := m.Set(core).Intersect(m.Granted)
			free := cpus != nil && cpus.Intersect(theirs) == nil
			isUsed := cpus.Intersect(used) != nil
			overlooked := free && !isUsed && shared != nil && r.Binding.Level == topo.Core
			if ours.Has(CoreID(m, core)) != (free && isUsed) || overlooked {
				t.Fatalf("CPUs %v: the job uses %v, claims %v and shares %v", cpus, used, ours, shared)
			}
		}
	})
}
